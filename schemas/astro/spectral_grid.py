"""LAMOST's pixels, on which spectra are measured and simulated, and the lines that both refer to."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.spectrum import Spectrum

FIRST_LOG_WAVELENGTH = 3.5682
LOG_STEP = 1e-4
N_PIXELS = 3909
WAVELENGTH_ANGSTROM: Floats = 10 ** (FIRST_LOG_WAVELENGTH + LOG_STEP * np.arange(N_PIXELS, dtype=float))
WAVELENGTH_ANGSTROM.flags.writeable = False
PIXEL_KM_S = 299792.458 * math.log(10) * LOG_STEP
SAME_PIXEL_ANGSTROM = 0.02
MAX_CACHED_PIXELS = 20_000
GAP_STEPS = 4  # samples further apart than this many usual steps have a gap between them
WIDEST_STEP_PIXELS = 60  # 1.4% in wavelength: anything sparser is photometry
BINNED_FLUX_RANGE_ANGSTROM = (3900.0, 8900.0)  # of a tag's small copy, whose bins are equal in log wavelength
CYCLOTRON_ANGSTROM_MEGAGAUSS = 1.071e6  # the first harmonic's wavelength times the field

LINES_ANGSTROM = {  # in vacuum
    "H-alpha": 6564.6,
    "H-beta": 4862.7,
    "H-gamma": 4341.7,
    "H-delta": 4102.9,
    "H-epsilon": 3971.2,
    "H8": 3890.2,
    "He I 4026": 4027.3,
    "He I 4471": 4472.7,
    "He I 4922": 4923.3,
    "He I 5016": 5017.1,
    "He I 5876": 5877.3,
    "He I 6678": 6680.0,
    "He I 7065": 7067.2,
    "He II 4686": 4687.0,
    "He II 5411": 5413.0,
    "C III/N III 4645": 4646.0,
    "[O III] 4959": 4960.3,
    "[O III] 5007": 5008.2,
    "[O I] 6300": 6302.0,
    "[N II] 6548": 6549.9,
    "[N II] 6583": 6585.3,
    "[S II] 6716": 6718.3,
    "[S II] 6731": 6732.7,
    "Ca II K": 3934.8,
    "Ca II H": 3969.6,
    "Ca II 8498": 8500.4,
    "Ca II 8542": 8544.4,
    "Ca II 8662": 8664.5,
    "G band": 4305.0,
    "Mg b": 5176.7,
    "Fe 5270": 5271.0,
    "Na D": 5894.6,
    "Na I 8190": 8192.0,
    "O I 7774": 7776.0,
}


def log_grid(first_log_wavelength: float, step: float, pixels: int) -> Floats:
    if (first_log_wavelength, step, pixels) == (FIRST_LOG_WAVELENGTH, LOG_STEP, N_PIXELS):
        return WAVELENGTH_ANGSTROM  # which is then known at a glance
    return (_log_grid if pixels <= MAX_CACHED_PIXELS else _log_grid.__wrapped__)(first_log_wavelength, step, pixels)


@lru_cache(maxsize=64)
@np.errstate(all="ignore")
def _log_grid(first_log_wavelength: float, step: float, pixels: int) -> Floats:
    grid: Floats = 10 ** (first_log_wavelength + step * np.arange(pixels, dtype=float))
    grid.flags.writeable = False  # shared by every spectrum on this grid
    return grid


def pixel_of(wavelength_angstrom: float) -> float:
    return (math.log10(wavelength_angstrom) - FIRST_LOG_WAVELENGTH) / LOG_STEP


@np.errstate(all="ignore")
def resample(spectrum: Spectrum) -> tuple[Floats, float]:
    """The flux on LAMOST's pixels, NaN where unknown, and the spectrum's own step in those pixels.

    Finer spectra are averaged and coarser ones interpolated, but never across a bad pixel or a gap.
    """
    wavelength, flux = spectrum.wavelength_angstrom.ravel(), spectrum.flux.astype(float).ravel()
    if np.count_nonzero(zero := spectrum.flux.ravel() == 0):
        padding = zero[1:] & zero[:-1]  # runs of zeros are how many pipelines write missing data
        flux[1:][padding] = flux[:-1][padding] = np.nan
    if np.count_nonzero(is_infinite := np.isinf(spectrum.flux).ravel()):
        flux[is_infinite] = np.nan
    if spectrum.wavelength_angstrom is WAVELENGTH_ANGSTROM:
        return flux, 1.0
    shared = min(flux.size, N_PIXELS)
    if (np.abs(wavelength[:shared] - WAVELENGTH_ANGSTROM[:shared]) < SAME_PIXEL_ANGSTROM).all():
        return np.concatenate([flux[:shared], np.full(N_PIXELS - shared, np.nan)]), 1.0
    placed = np.isfinite(wavelength) & (wavelength > 0)
    return _rebin((np.log10(wavelength[placed], dtype=float) - FIRST_LOG_WAVELENGTH) / LOG_STEP, flux[placed])


def _rebin(position: Floats, flux: Floats) -> tuple[Floats, float]:
    if not (np.diff(position) > 0).all():
        position, index = np.unique(position, return_inverse=True)
        flux, _ = _means(index, flux, position.size)
    steps = np.diff(position)
    inside = (position[1:] > 0) & (position[:-1] < N_PIXELS)
    if not inside.any():
        return np.full(N_PIXELS, np.nan), 1.0
    step = float(np.median(steps[inside]))
    pixels = np.arange(N_PIXELS)
    resampled = np.interp(pixels, position.round(2), flux, left=np.nan, right=np.nan)
    gaps = steps > np.clip(GAP_STEPS * step, GAP_STEPS, WIDEST_STEP_PIXELS)
    resampled[gaps.take(position.searchsorted(pixels) - 1, mode="clip")] = np.nan
    nearest = position.round().clip(-1, N_PIXELS).astype(int) + 1  # a spare bin at each end takes the rest
    means, counts = _means(nearest, flux, N_PIXELS + 2)
    return np.where(counts[1:-1] > 1, means[1:-1], resampled), step


def _means(index: NDArray[np.intp], flux: Floats, size: int) -> tuple[Floats, NDArray[np.intp]]:
    good = ~np.isnan(flux)
    counts = np.bincount(index[good], minlength=size)
    return np.bincount(index[good], flux[good], size) / np.where(counts, counts, np.nan), counts
