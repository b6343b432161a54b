"""Spectra on the wire. No standard exists, so spectrum_alert.avsc is ours."""

import math
from typing import Any

import numpy as np

from rochelobe.schemas.alerts.alert import checked_id
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.astro.spectral_grid import log_grid
from rochelobe.schemas.avro.projection import Record, Wanted
from rochelobe.schemas.avro.writing import own_schema, own_writer
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.spectrum import Spectrum

FORMAT_VERSION = 1
MAX_PIXELS = 1_000_000
WANTED = Wanted(values=[field["name"] for field in own_schema("spectrum_alert")["fields"]])

_GRID_TOLERANCE_ANGSTROM = 1e-6


def encode_spectrum(spectrum: Spectrum) -> bytes:
    record = {
        "spectrum_id": spectrum.spectrum_id,
        "survey": spectrum.survey,
        "ra_deg": spectrum.ra_deg,
        "dec_deg": spectrum.dec_deg,
        "mjd": spectrum.mjd,
        "flux": spectrum.flux.astype("<f4").tobytes(),
    }
    return own_writer("spectrum_alert")(record | _grid_fields(spectrum.wavelength_angstrom))


def _grid_fields(wavelength_angstrom: Floats) -> dict[str, Any]:
    """Two numbers for a logarithmic grid, which cuts a LAMOST message to a third."""
    if len(wavelength_angstrom) > 1 and 0 < wavelength_angstrom[0] < wavelength_angstrom[-1] < np.inf:
        first, last = math.log10(wavelength_angstrom[0]), math.log10(wavelength_angstrom[-1])
        start, step = round(first, 12), round((last - first) / (len(wavelength_angstrom) - 1), 15)
        grid = log_grid(start, step, len(wavelength_angstrom))
        if grid is wavelength_angstrom or np.abs(grid - wavelength_angstrom).max() < _GRID_TOLERANCE_ANGSTROM:
            return {"loglam_start": start, "loglam_step": step}
    return {"wavelength_angstrom": wavelength_angstrom.astype("<f8").tobytes()}


def read_spectrum(record: Record) -> Spectrum:
    values = record.values
    if (version := values.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UnreadableError(f"the spectrum has format_version {version!r:.20}; this release reads {FORMAT_VERSION}")
    flux = _unpack(values, "flux", "<f4")
    if values.get("ivar") is not None:
        flux = np.where(_unpack(values, "ivar", "<f4", len(flux)) > 0, flux, np.nan)
    start, step = _number(values, "loglam_start"), _number(values, "loglam_step")
    if values.get("wavelength_angstrom") is None and start is not None and step is not None:
        wavelength_angstrom = log_grid(start, step, len(flux))
    else:
        wavelength_angstrom = _unpack(values, "wavelength_angstrom", "<f8", len(flux))
    ra_deg, dec_deg = _number(values, "ra_deg"), _number(values, "dec_deg")
    if not is_on_sky(ra_deg or 0, dec_deg or 0):
        raise UnreadableError(f"the spectrum's position, RA {ra_deg} and Dec {dec_deg}, is not on the sky")
    return Spectrum(
        spectrum_id=checked_id(values.get("spectrum_id"), "spectrum_id"),
        wavelength_angstrom=wavelength_angstrom,
        flux=flux,
        survey=checked_id(values["survey"], "survey") if values.get("survey") else None,
        ra_deg=ra_deg and ra_deg % 360,
        dec_deg=dec_deg,
        mjd=_number(values, "mjd"),
    )


def _number(values: dict[str, Any], name: str) -> float | None:
    value = values.get(name)
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _unpack(values: dict[str, Any], name: str, dtype: str, expected_pixels: int | None = None) -> Any:
    packed, item_bytes = values.get(name), np.dtype(dtype).itemsize
    if not isinstance(packed, bytes) or len(packed) % item_bytes:
        raise UnreadableError(f"the spectrum's {name} is missing, or is not packed {item_bytes}-byte floats")
    pixels = len(packed) // item_bytes
    if pixels > MAX_PIXELS:
        raise UnreadableError(f"the spectrum has {pixels:,} pixels, over the limit of {MAX_PIXELS:,}")
    if expected_pixels not in (None, pixels):
        raise UnreadableError(f"the spectrum has {expected_pixels} fluxes but {pixels} values of {name}")
    return np.frombuffer(packed, dtype)
