"""What things are and how they are written: light curves, spectra, tags, and the surveys' formats."""
