"""The FITS layouts of LAMOST, SDSS, BOSS and DESI."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.astro.positions import sky_position
from rochelobe.schemas.astro.spectral_grid import log_grid
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectra.fits import FitsFile, Hdu, Header, IrregularError
from rochelobe.schemas.spectra.keywords import digest, mjd_of
from rochelobe.schemas.spectra.pixels import masked
from rochelobe.schemas.spectrum import Spectrum

IMAGE_ROWS = 5
MAX_LOG_WAVELENGTH = 6
FIRST_BOSS_MJD = 55050  # the original SDSS spectrographs were retired in July 2009
DESI_ARMS = "BRZ"
DESI_WAVELENGTH_DECIMALS = 3  # the arms share one grid, to rounding error


def lamost(file: FitsFile) -> list[Spectrum]:
    primary, header = file.primary, file.primary.header
    if primary.shape:
        flux, ivar, _, and_mask, _ = primary.image()
        wavelength = _header_grid(header, flux.size)  # DR1's third row is not the wavelength
    else:
        table = file.first_extension
        if re.match(r"COADD_[BR]|[BR]-\d", table.header.text("EXTNAME") or ""):
            raise UnreadableError(
                "a LAMOST medium-resolution spectrum, which covers only 4950-5350 and 6300-6800 Angstrom; "
                "use the low-resolution one"
            )
        wavelength, flux, ivar, and_mask = _columns(table, "WAVELENGTH", "FLUX", "IVAR", "ANDMASK")
    spectrum = Spectrum(
        _lamost_id(header),
        np.asarray(wavelength, float),
        masked(flux, (ivar > 0) & (and_mask == 0)),
        "LAMOST",
        *sky_position(header.number("RA"), header.number("DEC")),
        mjd=mjd_of(header.text("DATE-OBS")),  # the MJD keyword is two days out in DR1 and DR2
    )
    return [spectrum]


def _lamost_id(header: Header) -> str:
    """Each release reduces the earlier nights again. DR1 and DR2 state neither their release nor an OBSID."""
    release = (header.text("DATA_V") or header.text("VERSPIPE") or "unknown").lower().removeprefix("lamost").strip()
    if header.text("OBSID"):
        return f"lamost:{release}:{header.integer('OBSID')}"
    fibre = f"sp{header.integer('SPID'):02}-{header.integer('FIBERID'):03}"
    return f"lamost:{release}:{header.integer('LMJD')}-{header.text('PLANID')}_{fibre}"


def sdss(file: FitsFile) -> list[Spectrum]:
    primary, header = file.primary, file.primary.header
    if primary.shape:
        flux, _, weight, _, _ = primary.image()  # the third row is an error, zero where the pixel is bad
        wavelength = _header_grid(header, flux.size)
        reduction, position = "spspec", (header.number("RAOBJ"), header.number("DECOBJ"))
    else:
        loglam, flux, weight = _columns(file.first_extension, "LOGLAM", "FLUX", "IVAR")
        wavelength = 10 ** loglam.astype(float)
        reduction = header.text("RUN2D") or header.text("VERS2D") or "unknown"
        position = header.number("PLUG_RA"), header.number("PLUG_DEC")  # RA and DEC are the centre of the plate
    night, seconds = header.integer("MJD"), header.number("TAI")
    if header.text("FIELDID") or reduction.startswith("v6"):
        survey, prefix, fibre = "SDSS-V", "sdss5", _sdss5_target(file) or digest(flux)
        field = header.text("FIELDID") or header.text("PLATEID") or "all"
    else:
        survey = "BOSS" if night >= FIRST_BOSS_MJD else "SDSS"
        prefix, field, fibre = survey.lower(), f"{header.integer('PLATEID'):04}", f"{header.integer('FIBERID'):04}"
    mjd = seconds / DAY_S if seconds and seconds > 0 else float(night)
    spectrum_id = f"{prefix}:{reduction}:{field}-{night}-{fibre}"
    return [Spectrum(spectrum_id, wavelength, masked(flux, weight > 0), survey, *sky_position(*position), mjd=mjd)]


def _sdss5_target(file: FitsFile) -> str | None:
    """Robots place the fibres, so a spectrum is named for its target's CATALOGID, which stands in a later table."""
    for table in islice(file.units(), 2, 3):
        if table.is_table and "CATALOGID" in table.titles():
            with suppress(IrregularError):
                return "".join(map(str, table.column("CATALOGID")[:1]))
    return None


def desi(file: FitsFile) -> list[Spectrum]:
    header, extensions = file.primary.header, {hdu.header.text("EXTNAME"): hdu for hdu in file.units()}
    targets, ra_deg, dec_deg = _columns(extensions["FIBERMAP"], "TARGETID", "TARGET_RA", "TARGET_DEC")
    wavelength, flux = _desi_arms_joined(extensions, targets.size)
    dependencies = {header.text(f"DEPNAM{n:02}"): header.text(f"DEPVER{n:02}") for n in range(100)}
    coadd = "-".join(filter(None, map(header.text, ("SURVEY", "PROGRAM", "SPGRP", "TILEID", "SPGRPVAL"))))
    prefix = f"desi:{dependencies.get('SPECPROD') or 'unknown'}:{coadd}"
    dates = _desi_dates(extensions.get("EXP_FIBERMAP"))
    return [
        Spectrum(f"{prefix}:{target}", wavelength, row, "DESI", *sky_position(ra, dec), mjd=dates.get(target))
        for target, row, ra, dec in zip(targets.tolist(), flux, ra_deg.tolist(), dec_deg.tolist(), strict=True)
    ]


def _desi_arms_joined(extensions: dict[str | None, Hdu], n_targets: int) -> tuple[Floats, Floats32]:
    """One row a target, weighted by inverse variance where the arms overlap."""
    arms = []
    for arm in DESI_ARMS:
        names = [f"{arm}_{part}" for part in ("WAVELENGTH", "FLUX", "IVAR", "MASK")]
        if missing := [name for name in names if name not in extensions]:
            raise UnreadableError(f"a DESI file with no {missing[0]}: truncated, or not a coadd")
        wavelength, *planes = (extensions[name].image() for name in names)
        if wavelength.ndim != 1 or any(plane.shape != (n_targets, wavelength.size) for plane in planes):
            raise UnreadableError(f"garbled DESI coadd: the shapes of arm {arm} do not match its FIBERMAP")
        arms.append((wavelength.astype(float).round(DESI_WAVELENGTH_DECIMALS), *planes))
    grid = np.unique(np.concatenate([arm[0] for arm in arms]))
    total, weight = np.zeros((2, n_targets, grid.size), np.float32)
    for wavelength, flux, ivar, mask in arms:
        good = (ivar > 0) & (mask == 0) & np.isfinite(flux)
        pixels = grid.searchsorted(wavelength)
        total[:, pixels] += np.where(good, flux * ivar, 0)
        weight[:, pixels] += np.where(good, ivar, 0)
    return grid, masked(total / weight, weight > 0)


def _desi_dates(exposures: Hdu | None) -> dict[int, float]:
    """The mean date of each target's exposures."""
    if exposures is None:
        return {}
    target, mjd = _columns(exposures, "TARGETID", "MJD")
    dated = np.isfinite(mjd) & (mjd > 0)
    targets, index, counts = np.unique(target[dated], return_inverse=True, return_counts=True)
    return dict(zip(targets.tolist(), np.bincount(index, mjd[dated] / counts[index]).tolist(), strict=True))


def _columns(table: Hdu, *names: str) -> list[NDArray[Any]]:
    columns = [table.column(name) for name in names]
    if len({column.size for column in columns}) > 1:
        raise UnreadableError(f"garbled FITS table: {', '.join(names)} differ in length")
    return columns


def _header_grid(header: Header, size: int) -> Floats:
    first, step = header.number("COEFF0"), header.number("COEFF1")
    if not first or not step or not all(0 < end < MAX_LOG_WAVELENGTH for end in (first, first + step * size)):
        raise UnreadableError("garbled FITS header: COEFF0 and COEFF1 do not give the wavelengths")
    return log_grid(first, step, size)
