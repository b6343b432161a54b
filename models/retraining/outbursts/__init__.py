"""Training the CV model for light curves."""
