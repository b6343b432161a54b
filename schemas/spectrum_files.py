"""Read a spectrum file of any known layout, which is chosen from its content and never from its name."""

import numpy as np

from rochelobe.schemas.alert import checked_id
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.fits import FITS_MAGIC
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.spectrum_fits import read_fits_spectra
from rochelobe.schemas.spectrum_text import read_text_spectrum


def read_spectra(name: str, data: bytes) -> list[Spectrum]:
    """The spectra in one inflated file. `name` serves only to name a text spectrum, which has no identity inside.

    Raises UnreadableError with the cause.
    """
    if not data:
        raise UnreadableError("the file is empty")
    with np.errstate(all="ignore"):  # bad pixels may hold any bit pattern; they become NaN
        if FITS_MAGIC.startswith(data[: len(FITS_MAGIC)]):
            spectra = read_fits_spectra(data)
        else:
            spectra = [read_text_spectrum(name, data)]
    for spectrum in spectra:
        checked_id(spectrum.spectrum_id, "the identity in its header")
    return spectra
