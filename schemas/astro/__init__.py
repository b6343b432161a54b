"""Times, positions and the spectral grid."""
