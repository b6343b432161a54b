"""The layouts of spectrum files, FITS and text."""
