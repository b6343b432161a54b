"""Training the CV model for spectra."""
