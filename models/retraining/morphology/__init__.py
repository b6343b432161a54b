"""Training the morphology model."""
