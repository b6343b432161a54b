"""A module for each survey or broker, and the table that lists them."""
