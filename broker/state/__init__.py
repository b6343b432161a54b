"""What is kept in Redis, and how it is changed safely."""
