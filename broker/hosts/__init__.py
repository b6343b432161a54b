"""Adapters that run the morphology classifier inside other brokers, with no Kafka or Redis of ours."""
