"""Kafka: clients, the worker's consumers and publisher, dead letters, and reading tags back."""
