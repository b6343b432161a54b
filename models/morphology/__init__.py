"""From a light curve's candidate orbits to its period and label."""
