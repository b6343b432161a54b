"""Files and downloads: classified on the spot, or replayed to the workers."""
