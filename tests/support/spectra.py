"""Spectrum files for tests, written by astropy."""

import io

import numpy as np
from astropy.io import fits

LAMOST_KEYWORDS = {
    "TELESCOP": "LAMOST",
    "DATA_V": "LAMOST DR7",
    "OBSID": 101001,
    "RA": 30.5,
    "DEC": -2.25,
    "DATE-OBS": "2019-04-01T12:00:00",
    "COEFF0": 3.5682,
    "COEFF1": 0.0001,
}


def fits_bytes(*hdus):
    stream = io.BytesIO()
    fits.HDUList(list(hdus)).writeto(stream)
    return stream.getvalue()


def lamost_file(flux, **keywords):
    """The DR7 image layout. NaN fluxes are written as masked pixels."""
    rows = np.zeros((5, len(flux)), np.float32)
    rows[0], rows[1] = np.nan_to_num(flux), np.isfinite(flux)
    return fits_bytes(fits.PrimaryHDU(rows, fits.Header(LAMOST_KEYWORDS | keywords)))
