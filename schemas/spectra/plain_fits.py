"""FITS spectra from any telescope: an image with a spectral WCS, or a table of wavelengths and fluxes."""

import re
import warnings

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.fits import CARD_BYTES, KEYWORD_BYTES, FitsFile, Hdu, Header
from rochelobe.schemas.spectra.keywords import described, digest
from rochelobe.schemas.spectra.pixels import MIN_PIXELS, calibrated, roles, unit_in_title
from rochelobe.schemas.spectrum import Spectrum

SPECTRAL_AXIS = re.compile(r"$|LINEAR|A?WAV|LAMBDA|LOG|FREQ|ANGSTROM|MULTISPE", re.IGNORECASE)
NON_LINEAR_AXIS = re.compile(r"[A-Z]{4}-(?!WAV)[A-Z2]{3}$")
IRAF_UNIT = re.compile(r"units=(\w+)")
QUALITY_COLUMNS = ("QUAL", "DQ")  # ESO's and HST's, zero where a pixel is good


def spectral_image(file: FitsFile) -> Hdu | None:
    """Of one row, or of IRAF's several bands of one row, the first of which is the flux."""
    for hdu in file.units():
        is_one_row = not hdu.is_table and hdu.shape and hdu.shape[-2:-1] in ((), (1,)) and hdu.shape[-1] >= MIN_PIXELS
        axis = hdu.header.text("CTYPE1") or ""
        if is_one_row and SPECTRAL_AXIS.match(axis) and (axis or hdu.header.text("CRVAL1")):
            return hdu
    return None


def spectral_table(file: FitsFile) -> Hdu | None:
    """A table with a `spectrum_id` holds many, and is left to the reader of tables."""
    for hdu in file.units():
        titles = hdu.titles() if hdu.is_table and hdu.data else []
        if roles(titles).keys() >= {"wavelength", "flux"} and "SPECTRUM_ID" not in titles:
            return hdu
    return None


def image(file: FitsFile) -> list[Spectrum]:
    hdu = spectral_image(file) or file.primary
    flux = hdu.image().reshape(-1, hdu.shape[-1])[0].astype(float)
    wavelength, unit = _axis(hdu.header, flux.size)
    pixels = calibrated(wavelength, unit, flux, hdu.header.text("BUNIT") or "")
    return [described("fits", file.name, digest(wavelength, flux), pixels, file.keywords(hdu))]


def table(file: FitsFile) -> list[Spectrum]:
    """Rows of arrays are parts of one spectrum, unless they cover the same wavelengths."""
    hdu = spectral_table(file) or file.primary
    titles = hdu.titles()
    columns = {role: hdu.column(titles[position]).astype(float) for role, position in roles(titles).items()}
    units = {
        role: hdu.header.text(f"TUNIT{position + 1}") or unit_in_title(titles[position], role)
        for role, position in roles(titles).items()
    }
    wavelength, flux = columns["wavelength"], columns["flux"]
    if len({column.size for column in columns.values()}) > 1 or np.unique(wavelength).size < MIN_PIXELS:
        raise NoSpectrumError(f"its table does not give a flux for each of {MIN_PIXELS} or more wavelengths")
    if titles[roles(titles)["wavelength"]].startswith("LOG"):
        wavelength, units["wavelength"] = 10**wavelength, ""
    for name in set(QUALITY_COLUMNS) & set(titles):
        if (quality := hdu.column(name)).size == flux.size:
            flux = np.where(quality == 0, flux, np.nan)
    grids = wavelength.reshape(hdu.shape[0], -1)
    are_repeats = grids.shape[1] >= MIN_PIXELS and np.ptp(grids[:, 0]) < np.ptp(grids[0]) / 10
    spectra = []
    for row in np.arange(flux.size).reshape(len(grids) if are_repeats else 1, -1):
        ivar = columns["ivar"][row] if "ivar" in columns else None
        pixels = calibrated(wavelength[row], units["wavelength"], flux[row], units["flux"], ivar)
        spectra.append(described("fits", file.name, digest(wavelength[row], flux[row]), pixels, file.keywords(hdu)))
    return spectra


def _axis(header: Header, size: int) -> tuple[Floats, str]:
    """Each pixel's place, and its unit."""
    kind, iraf_unit = (header.text("CTYPE1") or "").upper(), IRAF_UNIT.search(header.text("WAT1_001") or "")
    unit = header.text("CUNIT1") or (iraf_unit[1] if iraf_unit else "Hz" if kind.startswith("FREQ") else "")
    if kind == "MULTISPE":
        raise UnreadableError("its wavelengths are in IRAF's multispec form: put it on a linear scale with dispcor")
    first, reference = header.number("CRVAL1"), header.number("CRPIX1")
    step = header.number("CD1_1") or (header.number("CDELT1") or 0) * (header.number("PC1_1") or 1)
    step = step or header.number("PC1_1") or 0
    if not first or not step:
        raise UnreadableError("it has no wavelength scale: CRVAL1, and CDELT1 or CD1_1, are needed")
    offsets: Floats = step * (np.arange(1.0, size + 1) - (1 if reference is None else reference))
    if header.number("DC-FLAG") == 1 or kind.startswith("LOG"):
        return 10 ** (first + offsets), "" if "log" in unit.lower() else unit
    return _non_linear_axis(header, size, unit) if NON_LINEAR_AXIS.match(kind) else (first + offsets, unit)


def _non_linear_axis(header: Header, size: int, unit: str) -> tuple[Floats, str]:
    from astropy.io import fits
    from astropy.wcs import WCS

    cards = header.data[header.start :][: len(header.keywords) // KEYWORD_BYTES * CARD_BYTES]
    try:
        with warnings.catch_warnings(action="ignore"):
            whole = fits.Header.fromstring(cards)
            first_axis = {
                key: whole[key] for key in whole if re.fullmatch(r"C[A-Z]{4}1|(CD|PC)1_1|PV1_\d|REST\w+", key)
            }
            axis = WCS(first_axis | {"CUNIT1": unit or "Angstrom"})
            return axis.wcs_pix2world(np.arange(size), 0)[0], str(axis.wcs.cunit[0])
    except Exception as error:  # wcslib raises every kind
        raise UnreadableError(f"its wavelength scale cannot be read: {str(error)[-200:]!a}") from error
