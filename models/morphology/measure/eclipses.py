"""Where a fold's eclipses are, how deep and how long. What is not significant is None."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rochelobe.models.morphology.measure import profile_fit as pf
from rochelobe.models.morphology.measure import sums
from rochelobe.models.morphology.measure.profile_fit import Fit, fit_profiles
from rochelobe.schemas.arrays import Bools, Floats, Ints, Texts
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX

CLEAR_SIGMAS = 3.5
ELSEWHERE_SIGMAS = 4.5  # for a secondary found by trying every phase, with its best night left out
CIRCULAR_BELOW_DAYS = 0.7  # tides round nearly every shorter orbit, so there twice as much is asked
SPOT_SHIFT_WIDTHS = 0.25  # spots can move a minimum by this share of the eclipse's half-width
DEPTH_FLOOR = 0.02  # of a depth, in its error: no real eclipse has just our shape
FAINTEST_FLUX = 1e-3
UNSEEN_BOTTOM = 0.85  # of the faintest epoch
HIDDEN_LIGHT, HIDDEN_LIGHT_ERROR = 0.6, 0.35  # of the least change that is detected
NARROW_HALF_WIDTH = 0.06  # in turns


@dataclass(frozen=True)
class Epochs:
    """In order of time, with all bands on one scale."""

    days: Floats  # from the middle of the span
    phase: Floats
    flux: Floats
    weight: Floats
    is_limit: Bools
    band: Ints
    band_names: Texts
    is_corrected: bool  # times are barycentric or heliocentric

    @cached_property
    def span_share(self) -> Floats:
        return np.asarray(self.days / (self.days[-1] - self.days[0]))

    @cached_property
    def night(self) -> Ints:
        """Days from the first. Epochs of one night share their errors."""
        return np.asarray(self.days - self.days[0] + 0.5, int)


class Minimum(NamedTuple):
    depth_mag: float
    err_mag: float
    is_clear: bool
    maximum: float  # the flux from which the depth is counted


def fit_eclipses(epochs: Epochs, half_width: float, depth: float, period_days: float, is_detached: bool) -> Fit:
    """From a rough primary eclipse at phase zero. In the fit, the deeper eclipse comes first."""
    start = np.zeros(pf.PARAMETERS)
    start[[pf.LEVEL, pf.SEPARATION, pf.DEPTH, pf.SHAPE, pf.SHAPE + 1]] = 1, 0.5, depth, pf.USUAL_SHAPE, pf.USUAL_SHAPE
    start[pf.LOG_WIDTH] = math.log(min(max(half_width, pf.WIDTH_RANGE[0]), pf.WIDTH_RANGE[1]))
    arrays = (epochs.phase, epochs.span_share, epochs.flux, epochs.weight)
    fit, is_circular = fit_profiles(*arrays, start, True), True
    if _is_apart(fit, is_detached) and (place := _deepest_dip(epochs, fit)):
        start = fit.model.copy()
        start[pf.SEPARATION], start[pf.DEPTH + 1], start[pf.LOG_WIDTH_RATIO] = place
        other = fit_profiles(*arrays, start, False)
        if _is_elsewhere(epochs, other, fit, ELSEWHERE_SIGMAS * (2 if period_days < CIRCULAR_BELOW_DAYS else 1)):
            fit, is_circular = other, False
    primary, secondary = (_minimum(epochs, fit, eclipse, _is_apart(fit, is_detached)) for eclipse in (0, 1))
    if secondary.is_clear and secondary.depth_mag > primary.depth_mag:
        fit = fit_profiles(*arrays, _exchanged(fit.model), is_circular)
    if is_circular:
        fit.model[pf.SEPARATION] = 0.5
    return fit


def _is_apart(fit: Fit, is_detached: bool) -> bool:
    """Whether eclipses stand out from the waves, as they also do if one star is tiny beside a lobe-filling one."""
    return is_detached or fit.half_width(0) < NARROW_HALF_WIDTH


def phase_of(epochs: Epochs, fit: Fit) -> Floats:
    """From 0 to 1 on the fitted ephemeris."""
    return np.asarray((epochs.phase + fit.model[pf.DRIFT] * epochs.span_share - fit.model[pf.PHASE]) % 1)


def _deepest_dip(epochs: Epochs, fit: Fit) -> tuple[float, float, float] | None:
    """Its phase, depth and log width ratio, if it promises more than the secondary at one half gives."""
    width = fit.half_width(0)
    bins, dips = int(6 / width), fit.model[pf.DEPTH + 1] * fit.covered[1] - fit.residual
    dips = np.minimum(dips, CLEAR_SIGMAS * np.sqrt(fit.variance))  # or a few wild epochs would win
    index = (phase_of(epochs, fit) * bins).astype(int) % bins
    depths, weights = (np.bincount(index, values, bins).cumsum() for values in (epochs.weight * dips, epochs.weight))
    at, half, depth = sums.best_dip(depths, weights, ELSEWHERE_SIGMAS**2 * fit.variance)
    return ((at + 1) / bins, 1.2 * depth, math.log(half / 4)) if half else None


def _is_elsewhere(epochs: Epochs, fit: Fit, circular: Fit, sigmas: float) -> bool:
    """Whether this fit's secondary is real, and is not at one half."""
    offset = abs(fit.model[pf.SEPARATION] - 0.5)
    if offset < max(CLEAR_SIGMAS * fit.errors[pf.SEPARATION], SPOT_SHIFT_WIDTHS * fit.half_width(0)):
        return False
    if abs(fit.model[pf.LOG_WIDTH_RATIO]) > np.log(4) or not _is_deep(fit, 1):
        return False
    gains = np.bincount(epochs.night, epochs.weight * (circular.residual**2 - fit.residual**2))
    # Outliers count here, since a few of them are what a false secondary is made of.
    variance = np.average(np.square(fit.residual), weights=epochs.weight * (1.001 - fit.covered[0]))
    return bool(gains.sum() - gains.max() > sigmas**2 * min(variance, 4 * fit.variance))


def _is_deep(fit: Fit, eclipse: int) -> bool:
    error = math.hypot(fit.errors[pf.DEPTH + eclipse], DEPTH_FLOOR / 10 * fit.model[pf.DEPTH])
    return bool(fit.model[pf.DEPTH + eclipse] > CLEAR_SIGMAS * error)


def _exchanged(model: Floats) -> Floats:
    other = model.copy()
    other[pf.PHASE], other[pf.SEPARATION] = model[pf.PHASE] + model[pf.SEPARATION], 1 - model[pf.SEPARATION]
    other[pf.LOG_WIDTH] += model[pf.LOG_WIDTH_RATIO]
    other[[pf.HUMP, pf.SPOT, pf.LOG_WIDTH_RATIO]] *= -1
    for first in (pf.DEPTH, pf.SHAPE):
        other[first : first + 2] = model[first : first + 2][::-1]
    return other


def measure_eclipses(
    epochs: Epochs, fit: Fit, phase: Floats, period_days: float, is_detached: bool
) -> tuple[dict[str, Any], float]:
    """Fields of a verdict, and the flux from which the primary's depth is counted."""
    is_apart, (hidden, hidden_err) = _is_apart(fit, is_detached), _hidden_light(epochs, fit)
    primary, secondary = (_minimum(epochs, fit, eclipse, is_apart, hidden) for eclipse in (0, 1))
    fields: dict[str, Any] = {
        "primary_depth_mag": round(primary.depth_mag, 4),
        "primary_depth_err_mag": round(math.hypot(primary.err_mag, MAG_PER_RELATIVE_FLUX * hidden_err), 4),
        "primary_depth_by_band_mag": _depths_by_band(epochs, fit, primary),
        "primary_duration_days": _duration_days(fit, 0, period_days),
        "is_total_eclipse": _is_total(fit),
        "maxima_difference_mag": _maxima_difference_mag(fit, phase),
    }
    if not secondary.is_clear:
        return fields, primary.maximum
    difference_mag = abs(primary.depth_mag - secondary.depth_mag)
    return fields | {
        "secondary_depth_mag": round(secondary.depth_mag, 4),
        "secondary_depth_err_mag": round(math.hypot(secondary.err_mag, MAG_PER_RELATIVE_FLUX * hidden_err), 4),
        "secondary_duration_days": _duration_days(fit, 1, period_days),
        "secondary_phase": round(fit.centre(1), 4),
        "minima_are_alike": bool(difference_mag < 2 * math.hypot(primary.err_mag, secondary.err_mag)),
    }, primary.maximum


def _hidden_light(epochs: Epochs, fit: Fit) -> tuple[float, float]:
    """How much brighter than its limits the star may be out of eclipse, and the error of that.

    A limit says only that the star was within the least change that is ever detected. If some epochs out of eclipse
    are detected above the reference, the rest were probably just short of that.
    """
    outside = fit.covered[0] + fit.covered[1] == 0
    if not (n_limits := np.count_nonzero(outside & epochs.is_limit)):
        return 0.0, 0.0
    least, brighter = sums.against_limits(epochs.flux, epochs.is_limit, outside, np.empty(len(outside)))
    unseen = float(least * n_limits / np.count_nonzero(outside))
    return HIDDEN_LIGHT * unseen * math.tanh(max(brighter, 0) / 5), HIDDEN_LIGHT_ERROR * unseen


def _minimum(epochs: Epochs, fit: Fit, eclipse: int, is_apart: bool, hidden: float = 0) -> Minimum:
    """A wide pair's depth leaves out a reflection hump. In a closer pair the two cannot be told apart."""
    waves, (level, *_, tide) = fit.waves(fit.centre(eclipse)), fit.model[: pf.TIDE + 1].tolist()
    maximum = max(waves + 2 * max(tide, 0) if is_apart else level + tide, waves, 2 * FAINTEST_FLUX)
    information, excess, faintest = sums.at_bottom(fit.covered[eclipse], fit.residual, fit.trust, epochs.flux)
    error = math.sqrt(fit.variance / max(information, 0.1) + fit.variance / len(epochs.flux))
    if is_apart or information < 3:
        error = max(error, fit.errors[pf.DEPTH + eclipse])
    # A minimum that no epoch reached can be only a little deeper than the faintest, for all that we know.
    bottom = max(waves - fit.model[pf.DEPTH + eclipse] + excess, UNSEEN_BOTTOM * faintest)
    is_clear = _is_deep(fit, eclipse) if is_apart else maximum - bottom > CLEAR_SIGMAS * error
    maximum += hidden
    bottom = min(max(bottom, FAINTEST_FLUX), maximum)
    depth_mag = MAG_PER_RELATIVE_FLUX * math.log(maximum / bottom)
    err_mag = math.hypot(MAG_PER_RELATIVE_FLUX * math.log1p(error / bottom), DEPTH_FLOOR * depth_mag)
    return Minimum(depth_mag, err_mag, bool(is_clear and depth_mag > 0), maximum)


def _depths_by_band(epochs: Epochs, fit: Fit, primary: Minimum) -> dict[str, float]:
    covered, depths_mag = fit.covered[0], {}
    bottom = primary.maximum * math.exp(-primary.depth_mag / MAG_PER_RELATIVE_FLUX)
    for band in sorted(set(epochs.band[(covered > sums.CORE) & ~epochs.is_limit].tolist())):
        if name := str(epochs.band_names[band]):
            own = epochs.band == band
            offset, excess, faintest = sums.in_band(own, covered, fit.residual, fit.trust, epochs.weight, epochs.flux)
            own_bottom = max(bottom + excess, UNSEEN_BOTTOM * faintest, FAINTEST_FLUX)
            ratio = max(primary.maximum + offset, own_bottom) / own_bottom
            depths_mag[name] = round(MAG_PER_RELATIVE_FLUX * math.log(ratio), 3)
    return depths_mag


def _duration_days(fit: Fit, eclipse: int, period_days: float) -> float | None:
    if not _is_deep(fit, eclipse) or np.count_nonzero(fit.covered[eclipse]) < 2:
        return None
    return float(f"{2 * fit.half_width(eclipse) * period_days:.4g}")


def _is_total(fit: Fit) -> bool | None:
    """A flat bottom in either eclipse, or clearly none in both."""
    shapes = [
        (fit.model[pf.SHAPE + n], fit.errors[pf.SHAPE + n])
        for n in (0, 1)
        if _is_deep(fit, n) and np.count_nonzero(fit.covered[n] > sums.CORE) >= 4
    ]
    if any(shape - 2 * error > pf.FIRST_FLAT_SHAPE - 0.5 for shape, error in shapes):
        return True
    is_pointed = [shape + 2 * error < pf.FIRST_FLAT_SHAPE - 1.25 for shape, error in shapes]
    return False if is_pointed == [True, True] else None


def _maxima_difference_mag(fit: Fit, phase: Floats) -> float | None:
    """Positive if the one after the primary eclipse is the brighter. None unless both were seen."""
    (level, _, spot, tide), levels = fit.model[: pf.TIDE + 1].tolist(), []
    for centre in (fit.centre(1) / 2, fit.centre(1) / 2 + 0.5):
        count, excess = sums.at_maximum(phase, centre, fit.residual, fit.trust)
        if count < 2:
            return None
        levels.append(max(level + tide + spot * math.sin(2 * math.pi * centre) + excess, FAINTEST_FLUX))
    return round(MAG_PER_RELATIVE_FLUX * math.log(levels[0] / levels[1]), 4)
