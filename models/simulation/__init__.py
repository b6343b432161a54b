"""A simulated sky and its observation as alerts, for the demo, training and tests."""
