"""Features, batched inference and the shipped weights."""
