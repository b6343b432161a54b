"""From a table's headings, units and rows to stars, spectra and catalogues."""
