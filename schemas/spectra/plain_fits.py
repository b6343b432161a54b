"""FITS spectra from any telescope: an image with a spectral WCS, or a table of wavelengths and fluxes."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.errors import NoSpectrumError
from rochelobe.schemas.spectra.fits import CARD_BYTES, KEYWORD_BYTES, FitsFile, Hdu, Header, IrregularError
from rochelobe.schemas.spectra.keywords import described, digest
from rochelobe.schemas.spectra.pixels import MIN_PIXELS, NOT_A_FLUX, calibrated, in_angstrom, roles, unit_of
from rochelobe.schemas.spectrum import Spectrum

SPECTRAL_AXIS = re.compile(r"$|LINEAR|A?WAV|LAMBDA|LOG|FREQ|ANGSTROM|MULTISPE", re.IGNORECASE)
NON_LINEAR_AXIS = re.compile(r"[A-Z]{4}-(?!WAV)[A-Z2]{3}$")
IRAF_UNIT = re.compile(r"units=(\w+)")
QUALITY_COLUMNS = ("QUAL", "DQ")  # ESO's and HST's, zero where a pixel is good
MIN_NEW_SHARE = 0.1  # of an arm's pixels, beyond the arms before it
MAX_ARMS = 200


class _Arm(NamedTuple):
    """Arrays have a row for each spectrum."""

    wavelength_angstrom: Floats
    flux: Floats
    flux_unit: str


def spectral_images(file: FitsFile) -> list[Hdu]:
    """Of one row, or of IRAF's several bands of one row, the first of which is the flux."""
    found: list[Hdu] = []
    for hdu in file.units():
        is_one_row = not hdu.is_table and hdu.shape and hdu.shape[-2:-1] in ((), (1,)) and hdu.shape[-1] >= MIN_PIXELS
        axis, start = hdu.header.text("CTYPE1") or "", hdu.header.number("CRVAL1")
        has_scale = start not in (None, 0, 1) or (not found and (axis or start is not None))
        is_flux = hdu is file.primary or not NOT_A_FLUX.search(hdu.header.text("EXTNAME") or "")
        if is_one_row and SPECTRAL_AXIS.match(axis) and has_scale and is_flux:
            found.append(hdu)
    return found


def spectral_tables(file: FitsFile) -> list[Hdu]:
    """A table with a `spectrum_id` holds many, and is left to the reader of tables."""
    tables = ((hdu, hdu.titles()) for hdu in file.units() if hdu.is_table and hdu.data)
    return [
        hdu for hdu, titles in tables if roles(titles).keys() >= {"wavelength", "flux"} and "SPECTRUM_ID" not in titles
    ]


def image(file: FitsFile) -> list[Spectrum]:
    hdus = spectral_images(file)
    return _joined(file, hdus[0], map(_image_arm, hdus))


def table(file: FitsFile) -> list[Spectrum]:
    first, *others = spectral_tables(file)
    arms = [_table_arm(first)]
    for hdu in others:
        with suppress(NoSpectrumError):
            arms.append(_table_arm(hdu))
    return _joined(file, first, arms)


def _joined(file: FitsFile, first: Hdu, found: Iterable[_Arm]) -> list[Spectrum]:
    """Units that reach other wavelengths are arms of one spectrum. The rest are its errors, sky or single exposures."""
    arms: list[_Arm] = []
    spans = np.empty((0, 2))
    for arm in found:
        grid = arm.wavelength_angstrom[0]
        is_covered = np.isnan(grid)
        for low, high in spans:
            is_covered |= (low <= grid) & (grid <= high)
        if not arms or is_covered.mean() < 1 - MIN_NEW_SHARE:
            arms.append(arm)
            spans = np.vstack([spans, [np.fmin.reduce(grid), np.fmax.reduce(grid)]])
        if len(arms) > MAX_ARMS:
            raise UnreadableError(f"it has more than {MAX_ARMS} arms or orders: merge them")
    if len({(arm.flux_unit.lower(), len(arm.flux)) for arm in arms}) > 1:
        raise UnreadableError("its arms differ in their flux's unit or their number of spectra: merge them")
    rows = zip(np.hstack([arm.wavelength_angstrom for arm in arms]), np.hstack([arm.flux for arm in arms]), strict=True)
    return [
        described(
            "fits", file.name, digest(grid, flux), calibrated(grid, "", flux, arms[0].flux_unit), file.keywords(first)
        )
        for grid, flux in rows
    ]


def _image_arm(hdu: Hdu) -> _Arm:
    flux = hdu.image().reshape(-1, hdu.shape[-1])[:1].astype(float)
    return _Arm(in_angstrom(*_axis(hdu.header, flux.size))[None], flux, hdu.header.text("BUNIT") or "")


def _table_arm(hdu: Hdu) -> _Arm:
    """Rows of arrays are parts of one spectrum, unless they cover the same wavelengths."""
    titles = hdu.titles()
    at = roles(titles)
    wavelength, flux = (hdu.column(titles[at[role]]).astype(float) for role in ("wavelength", "flux"))
    if wavelength.size != flux.size or np.unique(wavelength).size < MIN_PIXELS:
        raise NoSpectrumError(f"its table does not give a flux for each of {MIN_PIXELS} or more wavelengths")
    with suppress(KeyError, IrregularError):
        if (times := hdu.column(titles[at["time"]])).size == flux.size and np.unique(times).size >= MIN_PIXELS:
            raise NoSpectrumError("the rows of its table have different times")
    wavelength_unit, flux_unit = (
        unit_of(role, titles[at[role]], hdu.header.text(f"TUNIT{at[role] + 1}") or "")
        for role in ("wavelength", "flux")
    )
    for name in {*QUALITY_COLUMNS, "IVAR"} & set(titles):
        if (marks := hdu.column(name)).size == flux.size and not np.isnan(marks).all():
            flux = np.where(marks > 0 if name == "IVAR" else marks == 0, flux, np.nan)
    grids = wavelength.reshape(hdu.shape[0], -1)
    are_repeats = grids.shape[1] >= MIN_PIXELS and np.ptp(grids[:, 0]) < np.ptp(grids[0]) / 10
    shape = grids.shape if are_repeats else (1, -1)
    return _Arm(in_angstrom(wavelength, wavelength_unit).reshape(shape), flux.reshape(shape), flux_unit)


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
