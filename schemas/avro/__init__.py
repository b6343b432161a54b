"""Avro containers, and the walk that picks fields out of their records."""
