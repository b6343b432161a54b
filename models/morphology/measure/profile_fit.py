"""Fit a fold with two eclipses, each shaped like the overlap of two discs, on the waves of tides, heating and spots.

The search's bells are enough to choose a period, but neither reach a flat bottom nor end at a contact.
"""

import math
from typing import NamedTuple

import numpy as np

from rochelobe.filters.search.kernel import kernel, part
from rochelobe.filters.search.least_squares import PULL, SOLUTION, STIFFNESS, dot, inverse_diagonal, new_system, solve
from rochelobe.schemas.arrays import Floats, Floats32

LEVEL, HUMP, SPOT, TIDE, PHASE, DRIFT, SEPARATION, LOG_WIDTH, LOG_WIDTH_RATIO = range(9)
DEPTH, SHAPE = 9, 11  # of the primary eclipse; the secondary's follow each
PARAMETERS = 13
ITERATIONS = 9
WIDTH_RANGE = (0.001, 0.22)  # from mid-eclipse to last contact, in turns
OUTLIER_FREEDOM = 4.0  # of the Student's t distribution of the residuals
SHAPE_ERROR = 0.07  # of the depth, which differs from band to band
USUAL_SHAPE, SHAPE_SPREAD = 1.5, 1.3
MIN_VARIANCE = 1e-8

# Ratios of radii and least separations, in the larger radius: from a pointed eclipse, by a round one, to a box.
_DISCS = ((1, 0.15), (1, 0.6), (1, 1.4), (0.54, 0), (0.33, 0), (0.18, 0), (0.05, 0))
FIRST_FLAT_SHAPE = 3
_STEPS = 96


def _profile(ratio: float, least: float) -> Floats:
    apart = np.hypot(least, np.linspace(0, 1, _STEPS + 1) * np.sqrt((1 + ratio) ** 2 - least**2)) + 1e-9
    large = np.arccos(np.clip((apart**2 + 1 - ratio**2) / (2 * apart), -1, 1))
    small = np.arccos(np.clip((apart**2 - 1 + ratio**2) / (2 * apart * ratio), -1, 1))
    area = large + ratio**2 * small - apart * np.sin(large)
    return np.asarray(area / area[0])


PROFILES = np.array([_profile(*discs) for discs in _DISCS])


class Fit(NamedTuple):
    """Arrays have an element for each epoch. Flux is a share of about the maximum."""

    model: Floats
    errors: Floats
    variance: float  # of an epoch of weight one, outliers discounted
    residual: Floats32
    trust: Floats32  # the weight, lowered for outliers
    slopes: Floats32  # of the model, a row for each parameter
    covered: Floats32  # how far into the primary (row 0) and the secondary eclipse each epoch is, from 0 to 1

    def centre(self, eclipse: int) -> float:
        return float(eclipse * self.model[SEPARATION])

    def half_width(self, eclipse: int) -> float:
        return math.exp(self.model[LOG_WIDTH] + eclipse * self.model[LOG_WIDTH_RATIO])

    def waves(self, phase: float) -> float:
        """The flux at this phase if there were no eclipses."""
        level, hump, spot, tide = self.model[: TIDE + 1].tolist()
        angle = 2 * np.pi * phase
        return float(level - hump * math.cos(angle) + spot * math.sin(angle) - tide * math.cos(2 * angle))


def fit_profiles(
    phase: Floats, span_share: Floats, flux: Floats, weight: Floats, start: Floats, is_circular: bool
) -> Fit:
    """`span_share` is each epoch's time as a share of the span, from its middle."""
    model, errors = start.copy(), np.zeros(PARAMETERS)
    residual, trust = np.zeros((2, len(phase)), np.float32)
    slopes = np.zeros((PARAMETERS, len(phase)), np.float32)
    variance = _fit(phase, span_share, flux, weight, is_circular, model, errors, residual, trust, slopes)
    return Fit(model, errors, variance, residual, trust, slopes, -slopes[DEPTH : DEPTH + 2])


@kernel
def _fit(
    phase: Floats,
    span_share: Floats,
    flux: Floats,
    weight: Floats,
    is_circular: bool,
    model: Floats,
    errors: Floats,
    residual: Floats32,
    trust: Floats32,
    slopes: Floats32,
) -> float:
    system, reach, variance = new_system(PARAMETERS), np.ones(PARAMETERS), 1.0
    stiffness, pull = system[STIFFNESS], system[PULL]
    usual_separation, size = model[SEPARATION], max(model[DEPTH], 0.02)
    _evaluate(phase, span_share, flux, model, residual, slopes, True)
    for iteration in range(ITERATIONS):
        for i in range(len(phase)):
            allowance = SHAPE_ERROR * (model[DEPTH] * slopes[DEPTH, i] + model[DEPTH + 1] * slopes[DEPTH + 1, i])
            surprise = weight[i] * residual[i] ** 2 / (variance + weight[i] * allowance**2)
            trust[i] = weight[i] * (OUTLIER_FREEDOM + 1) / (OUTLIER_FREEDOM + (surprise if iteration > 1 else 1.0))
        variance = dot(residual, residual, trust) / max(len(phase) - PARAMETERS / 2, 1) + MIN_VARIANCE
        # The first steps move only what is linear. Phase, drift and width are never pulled, only held to small steps.
        width, free = np.exp(model[LOG_WIDTH]), 1.0 if iteration else 1e-3
        reach[HUMP], reach[SPOT], reach[TIDE] = size / 2, size / 8, size / 4
        reach[PHASE], reach[DRIFT], reach[LOG_WIDTH] = free * width / 4, free * width / 2, free / 4
        reach[SEPARATION] = free * width / (20 if is_circular else 3)
        reach[LOG_WIDTH_RATIO] = free * (0.01 if is_circular else 0.3)
        reach[SHAPE] = reach[SHAPE + 1] = free * SHAPE_SPREAD
        for p in range(PARAMETERS):
            stiffness[p] = variance / reach[p] ** 2
            pull[p] = -model[p] if HUMP <= p <= TIDE or p == LOG_WIDTH_RATIO else 0.0
        pull[SEPARATION] = usual_separation - model[SEPARATION] if is_circular else 0.0
        pull[SHAPE], pull[SHAPE + 1] = USUAL_SHAPE - model[SHAPE], USUAL_SHAPE - model[SHAPE + 1]
        solve(slopes, residual, trust, system)
        for p in range(PARAMETERS):
            model[p] += min(max(system[SOLUTION, p], -reach[p] - (p <= TIDE)), reach[p] + (p <= TIDE))
        model[LOG_WIDTH] = min(max(model[LOG_WIDTH], np.log(WIDTH_RANGE[0])), np.log(WIDTH_RANGE[1]))
        for eclipse in range(2):
            model[SHAPE + eclipse] = min(max(model[SHAPE + eclipse], 0.0), len(PROFILES) - 1.001)
        _evaluate(phase, span_share, flux, model, residual, slopes, iteration in (2, 5, ITERATIONS - 1))
    for p in range(PARAMETERS):
        errors[p] = np.sqrt(abs(variance * inverse_diagonal(system, p)))
    return variance


@part
def _evaluate(
    phase: Floats,
    span_share: Floats,
    flux: Floats,
    model: Floats,
    residual: Floats32,
    slopes: Floats32,
    renew_waves: bool,
) -> None:
    """The waves hardly follow a small change of phase, and their sines are most of the cost."""
    widths = (np.exp(model[LOG_WIDTH]), np.exp(model[LOG_WIDTH] + model[LOG_WIDTH_RATIO]))
    for i in range(len(phase)):
        turns = phase[i] + model[DRIFT] * span_share[i] - model[PHASE]
        if renew_waves:
            slopes[HUMP, i], slopes[SPOT, i] = -np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
        cosine, sine = -slopes[HUMP, i], slopes[SPOT, i]
        slopes[LEVEL, i], slopes[TIDE, i] = 1, 1 - 2 * cosine**2
        value = model[LEVEL] - model[HUMP] * cosine + model[SPOT] * sine + model[TIDE] * slopes[TIDE, i]
        by_phase, by_width = -8 * np.pi * model[TIDE] * sine * cosine, 0.0
        for eclipse in range(2):
            away = turns - eclipse * model[SEPARATION]
            away = (away - np.floor(away + 0.5)) / widths[eclipse]
            covered, flank, by_shape = _profile_at(abs(away), model[SHAPE + eclipse])
            depth = model[DEPTH + eclipse]
            value -= depth * covered
            slopes[DEPTH + eclipse, i], slopes[SHAPE + eclipse, i] = -covered, -depth * by_shape
            slopes[SEPARATION, i] = depth * flank * np.sign(away) / widths[eclipse]
            slopes[LOG_WIDTH_RATIO, i] = depth * flank * abs(away)
            by_phase += slopes[SEPARATION, i]
            by_width += slopes[LOG_WIDTH_RATIO, i]
        slopes[PHASE, i], slopes[DRIFT, i], slopes[LOG_WIDTH, i] = by_phase, -span_share[i] * by_phase, by_width
        residual[i] = flux[i] - value


@part
def _profile_at(away: float, shape: float) -> tuple[float, float, float]:
    """Its value, and its slopes against the distance from the centre and against the shape."""
    if away >= 1:
        return 0.0, 0.0, 0.0
    row, step = int(shape), int(away * _STEPS)
    mix, along = shape - row, away * _STEPS - step
    rises = PROFILES[row, step + 1] - PROFILES[row, step], PROFILES[row + 1, step + 1] - PROFILES[row + 1, step]
    first, second = PROFILES[row, step] + along * rises[0], PROFILES[row + 1, step] + along * rises[1]
    return first + mix * (second - first), _STEPS * (rises[0] + mix * (rises[1] - rises[0])), second - first
