"""Every FITS layout of a spectrum that we read."""

from collections.abc import Callable
from typing import NamedTuple

from rochelobe.schemas.spectra import plain_fits, surveys
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.fits import FitsFile, IrregularError, rewritten
from rochelobe.schemas.spectrum import Spectrum


class Layout(NamedTuple):
    fits: Callable[[FitsFile], object]  # true if the file is in this layout
    read: Callable[[FitsFile], list[Spectrum]]


def _is_survey_file(file: FitsFile, telescopes: tuple[str, ...], *titles: str) -> bool:
    """As the survey wrote it. A spectrum that was cut out and saved again keeps its telescope, but not its layout."""
    if not (file.primary.header.text("TELESCOP") or "").upper().startswith(telescopes):
        return False
    if file.primary.shape:
        return file.primary.shape[:-1] == (surveys.IMAGE_ROWS,)
    return file.first_extension.is_table and {*titles} <= {*file.first_extension.titles()}


LAYOUTS = (  # the first that fits is used
    Layout(lambda file: _is_survey_file(file, ("LAMOST",), "IVAR", "FLUX"), surveys.lamost),
    Layout(lambda file: _is_survey_file(file, ("SDSS", "LCO"), "LOGLAM", "IVAR"), surveys.sdss),
    Layout(lambda file: any(hdu.header.text("EXTNAME") == "FIBERMAP" for hdu in file.units()), surveys.desi),
    Layout(plain_fits.spectral_tables, plain_fits.table),
    Layout(plain_fits.spectral_images, plain_fits.image),
)


def read_fits_spectra(name: str, data: bytes) -> list[Spectrum]:
    try:
        return _read(FitsFile(name, data))
    except IrregularError:
        if (plain := rewritten(data)) is None:
            raise
    return _read(FitsFile(name, plain))


def _read(file: FitsFile) -> list[Spectrum]:
    for layout in LAYOUTS:
        if layout.fits(file):
            return layout.read(file)
    first = file.primary if file.primary.shape else file.first_extension
    holds = "a table with no columns of wavelength and flux" if first.is_table else f"an image of shape {first.shape}"
    raise NoSpectrumError(f"a FITS file that holds {holds}, and no spectrum of one row with a wavelength scale")
