"""Spectra made ready for measuring: the continuum, the noise, and the mean flux in any window.

Every function takes one row a spectrum and treats the rows independently. NaN is a bad pixel or an unknown value.
The noise is measured from the flux itself, since surveys differ in what their errors mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rochelobe.models.cv.spectra.totals import fill_bins, fill_excesses, fill_means, fill_middles, scale_and_sum
from rochelobe.schemas.arrays import Bools, Floats, Floats32
from rochelobe.schemas.astro.spectral_grid import pixel_of

Array = NDArray[Any]
Features = dict[str, Array]

FIRST_PIXEL = 229  # 3900 to 8900 Angstrom, which every survey covers
N_USED = 3584
USED = slice(FIRST_PIXEL, FIRST_PIXEL + N_USED)
BLOCK = 32
CONTINUUM_BLOCKS = 7
N_REGIONS = 14
SECOND_DIFFERENCE_TO_SIGMA = 1.4826 / np.sqrt(6)
LEVEL_FLOOR_SIGMAS = 0.3  # keeps ratios to the continuum finite where there is none
FLUX_LIMIT = 1e4  # times the typical flux

BALMER = ("H-alpha", "H-beta", "H-gamma", "H-delta")
HELIUM = ("He I 4471", "He I 5876", "He I 6678", "He II 4686")


@dataclass(frozen=True, slots=True)
class Prepared:
    """Spectra on the used pixels, in units of their typical flux."""

    flux: Floats32
    sums: Floats  # cumulative, so that the mean of any window costs two look-ups
    counts: Array
    blocks: Floats32  # the median of each block
    level: Floats32  # the continuum of each block, kept positive
    sigma: Floats32  # for each block, the white noise a pixel that would scatter a window's mean as much
    signal_to_noise: Floats32
    grain: Floats32  # one column a scale: noise there over noise between pixels, which tells the resolution

    def mean(self, start: Array, stop: Array) -> Floats:
        """Of each window's good pixels; NaN if most are bad."""
        means = np.empty((len(self.flux), start.size))
        fill_means(self.sums, self.counts, start.flatten(), stop.flatten(), means)
        return means.reshape(-1, *start.shape)

    def excess(self, centre: Array, half_width: Array) -> tuple[Floats, Floats]:
        """How far each window stands above its flanks: as a share of the continuum, and in sigmas."""
        windows, found = np.array([centre, half_width, centre // BLOCK]), np.empty((2, len(self.flux), centre.size))
        fill_excesses(self.sums, self.counts, self.level, self.sigma, windows, found)
        return found[0], found[1]


def median(values: Array) -> Array:
    """Along the last axis, ignoring NaN; many times faster than numpy's own on short rows."""
    ordered, middles = values.copy().reshape(-1, values.shape[-1]), np.empty(values.shape[:-1], values.dtype)
    ordered.sort()
    fill_middles(ordered, middles.reshape(-1))
    return middles


def binned(sums: Floats, counts: Array, width: int) -> tuple[Floats32, Floats32]:
    """From running totals, the sum of each bin and its number of good pixels."""
    totals, pixels = np.empty((2, len(sums), N_USED // width), np.float32)
    fill_bins(sums, counts, width, totals, pixels)
    return totals, pixels


def centre_of(wavelength_angstrom: float) -> int:
    return round(pixel_of(wavelength_angstrom)) - FIRST_PIXEL


@np.errstate(all="ignore")
def prepare(resampled: Floats, coarse: Bools) -> Prepared:
    """`coarse` marks the rows that were interpolated from samples far apart."""
    typical = median(np.abs(resampled[:, USED][:, ::7]))
    flux = np.empty((len(resampled), N_USED), np.float32)
    sums, counts = (np.empty((len(flux), N_USED + 1), kind) for kind in (np.float64, np.int16))
    scale_and_sum(
        np.ascontiguousarray(resampled, float), FIRST_PIXEL, typical.astype(float), FLUX_LIMIT, flux, sums, counts
    )
    blocks = median(flux.reshape(len(flux), -1, BLOCK))
    continuum = _running_median(blocks, CONTINUUM_BLOCKS)
    sigma, grain = _noise(flux, sums, counts, coarse)
    level = np.maximum(continuum, LEVEL_FLOOR_SIGMAS * sigma)
    return Prepared(flux, sums, counts, blocks, level, sigma, median(continuum / sigma), grain)


def _running_median(values: Array, width: int) -> Array:
    padded = np.full((len(values), values.shape[1] + width - 1), np.nan, values.dtype)
    padded[:, width // 2 : -(width // 2)] = values
    return median(sliding_window_view(padded, width, axis=1))


def _noise(flux: Array, sums: Floats, counts: Array, coarse: Bools) -> tuple[Array, Array]:
    """Resampling and poor resolution hide noise from neighbouring pixels, so it is measured between bins as well."""

    def between_bins(width: int, lag: int) -> Array:
        totals, pixels = binned(sums, counts, width)
        totals[pixels < width] = np.nan
        return _regional_noise(totals / np.float32(np.sqrt(width)), lag)

    pixel, fine, wide = _regional_noise(flux, lag=2), between_bins(4, lag=1), between_bins(16, lag=2)
    grain = np.stack([median(fine / pixel), median(wide / pixel)], axis=1)
    sigma = np.where(coarse[:, None], _running_median(wide, 3), pixel * np.fmax(grain[:, :1], 1))
    sigma = np.fmax(np.where(np.isnan(sigma), median(sigma)[:, None], sigma), np.float32(1 / FLUX_LIMIT))
    return sigma.repeat(N_USED // BLOCK // N_REGIONS, axis=1), grain


def _regional_noise(flux: Array, lag: int) -> Array:
    curvature = 2 * flux
    curvature[:, lag:] -= flux[:, :-lag]
    curvature[:, :-lag] -= flux[:, lag:]
    curvature[:, :lag] = curvature[:, -lag:] = np.nan
    np.abs(curvature, out=curvature)
    return median(curvature.reshape(len(flux), N_REGIONS, -1)) * np.float32(SECOND_DIFFERENCE_TO_SIGMA)
