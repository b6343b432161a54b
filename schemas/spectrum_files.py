"""Read a spectrum file of any known layout, which is chosen from its content and never from its name."""

import numpy as np

from rochelobe.schemas.alerts.alert import checked_id
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.fits import FITS_MAGIC
from rochelobe.schemas.spectra.fits_layouts import read_fits_spectra
from rochelobe.schemas.spectrum import Spectrum


def read_spectra(name: str, data: bytes) -> list[Spectrum]:
    """The spectra in one inflated file. `name` serves only to name a spectrum that has no identity inside.

    Raises UnreadableError with the cause, or its kind NoSpectrumError if the file may hold a light curve.
    """
    if not data:
        raise UnreadableError("the file is empty")
    with np.errstate(all="ignore"):  # bad pixels may hold any bit pattern; they become NaN
        if FITS_MAGIC.startswith(data[: len(FITS_MAGIC)]):
            spectra = read_fits_spectra(name, data)
        else:
            from rochelobe.schemas.spectra.text_layouts import read_text_spectrum  # FITS need not wait for pandas

            spectra = [read_text_spectrum(name, data)]
    for spectrum in spectra:
        checked_id(spectrum.spectrum_id, "the identity in its header")
    return spectra
