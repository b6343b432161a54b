"""From a series to candidate orbits."""
