"""Everything that talks: Kafka, Redis, the worker and the command line."""
