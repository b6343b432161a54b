"""Spectra made ready for measuring: the continuum, the noise, and the mean flux in any window.

Every function takes one row a spectrum and treats the rows independently. NaN is a bad pixel or an unknown value.
The noise is measured from the flux itself, since surveys differ in what their errors mean.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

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
MIN_WINDOW_COVERAGE = 0.4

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

    def means(self, *edges: Array) -> tuple[Floats, Floats]:
        """The mean between each edge and the next, along the first axis, and its good pixels; NaN if most are bad."""
        stacked = np.array(edges)
        inside = stacked.clip(0, N_USED)
        sums, counts = self.sums.take(inside, axis=1), self.counts.take(inside, axis=1)
        count = (counts[:, 1:] - counts[:, :-1]).astype(float)
        count[count < MIN_WINDOW_COVERAGE * (stacked[1:] - stacked[:-1])] = np.nan
        return ((sums[:, 1:] - sums[:, :-1]) / count).swapaxes(0, 1), count.swapaxes(0, 1)

    def mean(self, start: Array, stop: Array) -> Floats:
        only: Floats = self.means(start, stop)[0][0]
        return only

    def excess(self, centre: Array, half_width: Array) -> tuple[Floats, Floats]:
        """How far each window stands above its flanks: as a share of the continuum, and in sigmas."""
        flank = half_width + 4
        start, stop = centre - half_width, centre + half_width + 1
        (left, middle, right), (n_left, n_middle, n_right) = self.means(start - flank, start, stop, stop + flank)
        excess = middle - (np.fmin(left, right) + np.fmax(left, right)) / 2
        error = self.sigma.take(centre // BLOCK, axis=1) * np.sqrt(1 / n_middle + 0.5 / np.fmin(n_left, n_right))
        return excess / self.level.take(centre // BLOCK, axis=1), excess / error


def median(values: Array) -> Array:
    """Along the last axis, ignoring NaN; many times faster than numpy's own on short rows."""
    size = values.shape[-1]
    ordered = np.sort(values, axis=-1).reshape(-1, size)
    middle: Array = (ordered[:, (size - 1) // 2] + ordered[:, size // 2]) / 2
    holed = np.flatnonzero(np.isnan(ordered[:, -1]))  # NaN sorts last
    if holed.size:
        count = np.isnan(ordered[holed]).argmax(axis=1)
        middle[holed] = (ordered[holed, (count - 1) // 2] + ordered[holed, count // 2]) / 2
    return middle.reshape(values.shape[:-1])


def centre_of(wavelength_angstrom: float) -> int:
    return round(pixel_of(wavelength_angstrom)) - FIRST_PIXEL


@np.errstate(all="ignore")
def prepare(resampled: Floats, coarse: Bools) -> Prepared:
    """`coarse` marks the rows that were interpolated from samples far apart."""
    used = resampled[:, USED]
    typical = median(np.abs(used[:, ::7]))
    flux = np.divide(used, typical[:, None], out=np.empty(used.shape, np.float32))
    flux.clip(-FLUX_LIMIT, FLUX_LIMIT, out=flux)
    sums, counts = _running_totals(flux)
    blocks = median(flux.reshape(len(flux), -1, BLOCK))
    continuum = _running_median(blocks, CONTINUUM_BLOCKS)
    sigma, grain = _noise(flux, sums, counts, coarse)
    level = np.maximum(continuum, LEVEL_FLOOR_SIGMAS * sigma)
    return Prepared(flux, sums, counts, blocks, level, sigma, median(continuum / sigma), grain)


def _running_totals(flux: Floats32) -> tuple[Floats, Array]:
    """Worked in place, since fresh arrays of this size cost more than the arithmetic."""
    good = ~np.isnan(flux)
    sums, counts = np.zeros((len(flux), N_USED + 1)), np.zeros((len(flux), N_USED + 1), np.int16)
    np.copyto(sums[:, 1:], flux, where=good)
    counts[:, 1:] = good
    return sums.cumsum(axis=1, out=sums), counts.cumsum(axis=1, dtype=np.int16, out=counts)


def _running_median(values: Array, width: int) -> Array:
    padded = np.full((len(values), values.shape[1] + width - 1), np.nan, values.dtype)
    padded[:, width // 2 : -(width // 2)] = values
    return median(sliding_window_view(padded, width, axis=1))


def _noise(flux: Array, sums: Floats, counts: Array, coarse: Bools) -> tuple[Array, Array]:
    """Resampling and poor resolution hide noise from neighbouring pixels, so it is measured between bins as well."""

    def between_bins(width: int, lag: int) -> Array:
        binned = np.where(np.diff(counts[:, ::width]) == width, np.diff(sums[:, ::width]), np.nan).astype(np.float32)
        return _regional_noise(binned / np.float32(np.sqrt(width)), lag)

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
