"""One spectrum's lines as a person would measure them: equivalent width, full width, and double peaks."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rochelobe.models.cv.spectra.windows import BALMER, BLOCK, HELIUM, N_USED, Prepared, centre_of
from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, LOG_STEP, PIXEL_KM_S

CV_LINES = (*BALMER, *HELIUM, "He I 4922", "He I 7065")
NEIGHBOURS = ("H-epsilon", "He I 4026", "He I 5016", "C III/N III 4645")
HALF_WIDTHS = {line: 36 if line in BALMER or line == "H-epsilon" else 20 for line in CV_LINES + NEIGHBOURS}
CONTINUUM_REACH = 110  # in pixels of 69 km/s, like the half-widths
WIDENINGS = (1, 1.5, 2)  # of a line's window, tried in turn while its wings reach the edges
MIN_WING_SHARE = 0.12  # of the window's mean height, in its outer quarters
PROFILE_REACH = 54
MAX_SHIFT = 8
MIN_CONTINUUM_PIXELS = 20
MIN_GOOD_SHARE = 0.8
MIN_SIGMAS = 3
MIN_WING_SIGMAS = 1.5  # on each side
MIN_PROFILE_SIGMAS = 6
MAX_RELATIVE_ERROR = 0.2
MIN_DIP = 0.05  # between two peaks, as a share of the lower
MAX_SINGLE_PEAK_CHANCE = 0.003

_PIXELS = np.arange(N_USED)
_NEAR = {line: np.abs(_PIXELS - centre_of(LINES_ANGSTROM[line])) <= half for line, half in HALF_WIDTHS.items()}
_IS_CONTINUUM: Bools = ~np.logical_or.reduce(list(_NEAR.values()))


@dataclass(frozen=True, slots=True, eq=False)
class Line:
    equivalent_width_angstrom: float  # negative in emission
    err_angstrom: float | None  # None if the continuum itself is lost in noise
    sigmas: float  # positive in emission
    overflows: bool  # its window
    excess: Floats  # over the continuum in units of the noise, around the line; NaN at other lines

    @property
    def is_in_emission(self) -> bool:
        return self.sigmas > MIN_SIGMAS


def measure_lines(spectra: Prepared, row: int) -> dict[str, Line]:
    """Those of CV_LINES that the spectrum covers."""
    measured = {}
    for name in CV_LINES:
        for widening in WIDENINGS:
            if line := _measure(spectra, row, name, round(widening * HALF_WIDTHS[name])):
                measured[name] = line
            if not (line and line.overflows):
                break
    return measured


def _measure(spectra: Prepared, row: int, name: str, half_width: int) -> Line | None:
    centre, reach = centre_of(LINES_ANGSTROM[name]), CONTINUUM_REACH + half_width - HALF_WIDTHS[name]
    near = slice(centre - reach, centre + reach + 1)
    flux, offset = spectra.flux[row, near].astype(float), _PIXELS[near] - centre
    sigma, good = float(spectra.sigma[row, centre // BLOCK]), np.isfinite(flux)
    inside, is_own = np.abs(offset) <= half_width, _NEAR[name][near] | _IS_CONTINUUM[near]
    beside = good & is_own & ~inside
    if beside.sum() < MIN_CONTINUUM_PIXELS or good[inside].mean() < MIN_GOOD_SHARE or not np.isfinite(sigma):
        return None
    misses = np.abs(flux - np.median(flux[beside]))
    beside &= misses <= 6 * np.median(misses[beside])  # cosmic rays and narrow lines
    (slope, level), covariance = np.polyfit(offset[beside], flux[beside], 1, cov="unscaled")
    level_err = sigma * float(np.sqrt(covariance[1, 1]))
    excess = np.where(is_own, flux - level - slope * offset, np.nan)
    mirrored = np.where(is_own, excess, excess[::-1])  # a wing that lies under another line is like the other wing
    known = np.isfinite(mirrored)
    heights = np.interp(offset[inside], offset[known], mirrored[known])
    mean, quarter = float(heights.mean()), half_width // 4
    wing = min(np.sign(mean) * side.mean() for side in (heights[:quarter], heights[-quarter:]))
    pixels_err = sigma * np.sqrt(1 + 2 * (~is_own[inside]).mean()) / np.sqrt(good[inside].sum())
    has_continuum = level > MIN_SIGMAS * level_err
    level = max(level, MIN_SIGMAS * level_err)
    window_angstrom = inside.sum() * np.log(10) * LOG_STEP * LINES_ANGSTROM[name]
    err = np.hypot(pixels_err, level_err * (1 + mean / level))
    return Line(
        float(-mean / level * window_angstrom),
        float(err / level * window_angstrom) if has_continuum else None,
        float(mean / np.hypot(pixels_err, level_err)),
        bool(wing > max(MIN_WING_SHARE * abs(mean), MIN_WING_SIGMAS * sigma / np.sqrt(quarter))),
        (excess / sigma)[np.abs(offset) <= PROFILE_REACH + MAX_SHIFT],
    )


@cache
def _profiles() -> tuple[Floats, Floats, Floats]:
    """Shapes of one or two peaks, with or without wings; each one's width, and separation or else NaN, in pixels."""
    fine = np.linspace(-PROFILE_REACH, PROFILE_REACH, 2 * PROFILE_REACH * 8 + 1)
    pairs = [(0.0, 1.0), *product((0.7, 1.0, 1.2, 1.45, 1.8, 2.3), (0.75, 1.0, 1.33))]
    shapes, widths, separations = [], [], []
    for sigma, (offset, ratio), wings in product(np.geomspace(1, 26, 34), pairs, (0, 0.5)):
        x = fine / sigma
        shape = np.exp(-0.5 * (x - offset) ** 2) + ratio * np.exp(-0.5 * (x + offset) ** 2)
        shape += wings * np.exp(-0.5 * (x / (2.3 + offset)) ** 2)
        peaks = np.flatnonzero((shape[1:-1] > shape[:-2]) & (shape[1:-1] >= shape[2:])) + 1
        is_double = peaks.size > 1 and shape[peaks[0] : peaks[-1]].min() < (1 - MIN_DIP) * shape[peaks].min()
        shapes.append(shape[::8])
        widths.append(np.ptp(fine[shape >= shape.max() / 2]))
        separations.append(np.ptp(fine[peaks]) if is_double else np.nan)
    return np.array(shapes), np.array(widths), np.array(separations)


def shape_km_s(line: Line) -> tuple[float | None, float | None]:
    """The full width at half maximum and the separation of two emission peaks, each None unless it is well measured.

    Every shape is fitted at every velocity, and weighted by its likelihood.
    """
    if abs(line.sigmas) < MIN_SIGMAS:
        return None, None
    shapes, widths, separations = _profiles()
    shifted = sliding_window_view(np.sign(line.sigmas) * line.excess, shapes.shape[1]).T
    good, values = np.isfinite(shifted), np.nan_to_num(shifted)
    gain = np.maximum(shapes @ values, 0) ** 2 / (shapes**2 @ good + 1e-9)
    best = gain.max()
    # No line has exactly one of these shapes, so the misfit widens the errors.
    misfit = max((np.nansum(line.excess**2) - best) / np.isfinite(line.excess).sum(), 1)
    if best < MIN_PROFILE_SIGMAS**2 * misfit:
        return None, None
    likelihood = np.exp((gain - best) / (2 * misfit)).sum(axis=1)
    is_double = np.isfinite(separations)
    has_two_peaks = line.is_in_emission and likelihood[~is_double].sum() < MAX_SINGLE_PEAK_CHANCE * likelihood.sum()
    separation = _if_precise(separations[is_double], likelihood[is_double]) if has_two_peaks else None
    return _if_precise(widths, likelihood), separation


def _if_precise(pixels: Floats, likelihood: Floats) -> float | None:
    mean = np.average(pixels, weights=likelihood)
    spread = np.sqrt(np.average((pixels - mean) ** 2, weights=likelihood))
    return round(float(mean * PIXEL_KM_S), -1) if spread < MAX_RELATIVE_ERROR * mean else None
