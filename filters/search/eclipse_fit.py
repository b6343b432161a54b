"""Fit a fold with two bell-shaped eclipses, a tidal wave and a reflection hump, refining its frequency and levels.

flux = level - primary * bell(phase) - secondary * bell(phase - separation) - wave * cos(4 pi phase)
       - hump * cos(2 pi phase)
"""

from typing import NamedTuple

import numpy as np

from rochelobe.filters.search.kernel import kernel, part, work_rows
from rochelobe.filters.search.least_squares import (
    PULL,
    SOLUTION,
    STIFFNESS,
    dot,
    inverse_diagonal,
    new_system,
    solve,
)
from rochelobe.schemas.arrays import Floats, Floats32, Ints

LEVEL, PRIMARY, SECONDARY, WAVE, HUMP, PHASE, DRIFT, SEPARATION, LOG_WIDTH = range(9)
PARAMETERS = 9
ITERATIONS = 8
SECONDARY_SEARCH_ITERATION = 2
ALIGNING_ITERATIONS = (1, 3, 5)
MIN_WIDTH, MAX_WIDTH = 0.0015, 0.5  # from mid-eclipse to last contact, in turns
WIDTH_PER_BOX = 1.1  # a bell's half-width for the box that it resembles
OUTLIER_FREEDOM = 5.0  # of the Student's t distribution of the residuals
SHAPE_ERROR = 0.1  # of the depth: no real eclipse is exactly a bell
SEPARATION_SPREAD = 0.01
HUMP_WIDTH = 0.08
ECCENTRIC_MARGIN = 14.0  # in chi-squared, by which a secondary eclipse must prefer another phase to one half
SECONDARY_BINS = 256
MAX_GAIN_STEP = 0.3
MIN_VARIANCE = 1e-8
FAINTEST_FLUX = 0.01  # of the maximum: depths are reported to 5 magnitudes

f4 = np.float32


class Fold(NamedTuple):
    """The epochs, and the working arrays that a fit leaves filled. These are padded with epochs of no trust."""

    turns: Floats32  # phase at the starting frequency
    span_share: Floats32  # time as a share of the span, from its middle
    flux: Floats32  # with the fitted gains applied
    weight: Floats32
    group: Ints
    gains: Floats32  # one a group
    phase: Floats32  # from the primary minimum, -0.5 to 0.5
    residual: Floats32
    trust: Floats32  # the weight, lowered for outliers
    slopes: Floats32  # of the model, one row a parameter
    system: Floats
    sums: Floats  # two rows, each with room for the groups or the bins of the phase


@kernel
def new_fold(weight: Floats32, group: Ints, n_groups: int) -> Fold:
    work, slopes = work_rows(6, len(weight)), work_rows(PARAMETERS, len(weight))
    gains, system, sums = np.zeros(n_groups, f4), new_system(PARAMETERS), np.zeros((2, SECONDARY_BINS + n_groups))
    return Fold(work[0], work[1], work[2], weight, group, gains, work[3], work[4], work[5], slopes, system, sums)


@part
def sine(turns: np.float32) -> np.float32:
    """sin(2 pi turns) to 0.001, in a form that the compiler vectorises."""
    x = turns - np.floor(turns + f4(0.5))
    parabola = f4(8) * x - f4(16) * x * abs(x)
    return parabola * (f4(0.775) + f4(0.225) * abs(parabola))  # type: ignore[no-any-return]


@part
def model_flux(model: Floats, phase: float) -> float:
    """The fitted flux, in units of the levels, at a phase from the primary minimum."""
    flux = 1 + model[LEVEL] - model[WAVE] * np.cos(4 * np.pi * phase) - model[HUMP] * np.cos(2 * np.pi * phase)
    for depth, away in ((model[PRIMARY], phase), (model[SECONDARY], phase - model[SEPARATION])):
        flux -= depth * max(1 - ((away - np.rint(away)) * np.exp(-model[LOG_WIDTH])) ** 2, 0.0) ** 3
    return float(flux)


@part
def fit_eclipses(fold: Fold, model: Floats, errors: Floats, max_drift: float) -> float:
    """Improve `model` in place from a rough phase and width, fill its `errors`, and return the residual variance."""
    spread = np.sqrt(dot(fold.flux, fold.flux, fold.weight) / len(fold.weight) + MIN_VARIANCE)
    stiffness, pull = fold.system[STIFFNESS], fold.system[PULL]
    usual_separation, variance = 0.5, spread * spread
    for iteration in range(ITERATIONS):
        if iteration == SECONDARY_SEARCH_ITERATION:
            _put_deeper_first(model, errors)
            _evaluate(fold, model)
            usual_separation = _place_secondary(fold, model, variance)
        _evaluate(fold, model)
        variance = _weigh(fold, model, variance, iteration > SECONDARY_SEARCH_ITERATION)
        if iteration in ALIGNING_ITERATIONS:
            _align_groups(fold)
        # Depths are drawn towards zero. Phase, drift and width are only held to steps over which the model is linear.
        width = np.exp(model[LOG_WIDTH])
        hump = spread * min(1.0, (HUMP_WIDTH / width) ** 2)  # a wide eclipse and a hump are much the same thing
        drift = min(width / 2, max_drift + 1e-6)
        reach = (10 * spread, 10 * spread, 6 * spread, spread / 2, hump, width / 5, drift, SEPARATION_SPREAD, 0.25)
        for p in range(PARAMETERS):
            stiffness[p] = variance / (reach[p] * reach[p])
            pull[p] = -model[p] if p <= HUMP else 0.0
        pull[SEPARATION] = usual_separation - model[SEPARATION]
        solve(fold.slopes, fold.residual, fold.trust, fold.system)
        for p in range(PARAMETERS):
            model[p] += clip(fold.system[SOLUTION, p], -2 * reach[p], 2 * reach[p])
        model[LOG_WIDTH] = clip(model[LOG_WIDTH], np.log(MIN_WIDTH), np.log(MAX_WIDTH))
        model[DRIFT] = clip(model[DRIFT], -max_drift, max_drift)
    for p in range(PARAMETERS):
        errors[p] = np.sqrt(abs(variance * inverse_diagonal(fold.system, p)))
    _put_deeper_first(model, errors)
    _evaluate(fold, model)
    return _weigh(fold, model, variance, iteration > SECONDARY_SEARCH_ITERATION)


@part
def _put_deeper_first(model: Floats, errors: Floats) -> None:
    # A hump is dimmest at the primary, so it can only change places between eclipses half a turn apart.
    hump = model[HUMP] if abs(model[SEPARATION] - 0.5) < 0.1 else 0.0
    if model[SECONDARY] - hump > model[PRIMARY] + hump:
        model[HUMP] = -hump
        model[PRIMARY], model[SECONDARY] = model[SECONDARY], model[PRIMARY]
        errors[PRIMARY], errors[SECONDARY] = errors[SECONDARY], errors[PRIMARY]
        model[PHASE] += model[SEPARATION]
        model[SEPARATION] = 1 - model[SEPARATION]


@part
def clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@part
def _evaluate(fold: Fold, model: Floats) -> None:
    """Fill the phases, residuals and slopes. Short loops over few arrays are the ones that vectorise."""
    level, primary, secondary, wave = f4(model[LEVEL]), f4(model[PRIMARY]), f4(model[SECONDARY]), f4(model[WAVE])
    hump, start, drift, sharpness = f4(model[HUMP]), f4(model[PHASE]), f4(model[DRIFT]), f4(np.exp(-model[LOG_WIDTH]))
    phase, slopes, span_share, residual = fold.phase, fold.slopes, fold.span_share, fold.residual
    for i in range(len(phase)):
        turns = fold.turns[i] + drift * span_share[i] - start
        phase[i] = turns - np.floor(turns + f4(0.5))
    for i in range(len(phase)):
        slopes[WAVE, i] = -sine(f4(2) * phase[i] + f4(0.25))
        slopes[LEVEL, i] = 1
    for i in range(len(phase)):
        slopes[HUMP, i] = -sine(phase[i] + f4(0.25))
    # The rows for phase and drift hold each bell's slope against its width until they are needed themselves.
    _bell(phase, f4(0), sharpness, primary, slopes[PRIMARY], slopes[PHASE], slopes[LOG_WIDTH])
    _bell(phase, f4(model[SEPARATION]), sharpness, secondary, slopes[SECONDARY], slopes[SEPARATION], slopes[DRIFT])
    for i in range(len(phase)):
        slopes[LOG_WIDTH, i] += slopes[DRIFT, i]
    for i in range(len(phase)):
        smooth = f4(2) * wave * sine(f4(2) * phase[i]) + hump * sine(phase[i])
        slopes[PHASE, i] += slopes[SEPARATION, i] - f4(2 * np.pi) * smooth
    for i in range(len(phase)):
        slopes[DRIFT, i] = -span_share[i] * slopes[PHASE, i]
    for i in range(len(phase)):
        shape = primary * slopes[PRIMARY, i] + secondary * slopes[SECONDARY, i] + wave * slopes[WAVE, i]
        residual[i] = fold.flux[i] - level - shape - hump * slopes[HUMP, i]


@part
def _bell(
    phase: Floats32,
    centre: np.float32,
    sharpness: np.float32,
    depth: np.float32,
    by_depth: Floats32,
    by_centre: Floats32,
    by_log_width: Floats32,
) -> None:
    """The slopes of -depth * (1 - u^2)^3, where u is the distance from the centre in widths."""
    for i in range(len(phase)):
        away = phase[i] - centre
        u = (away - np.floor(away + f4(0.5))) * sharpness
        inside = f4(1) - u * u
        inside = inside if inside > f4(0) else f4(0)
        flank = f4(-6) * depth * u * inside * inside
        by_depth[i], by_centre[i], by_log_width[i] = -inside * inside * inside, flank * sharpness, flank * u


@part
def _weigh(fold: Fold, model: Floats, variance: float, doubt_outliers: bool) -> float:
    """Fill `trust`, and return the variance of the trusted residuals."""
    doubt = f4(1 / OUTLIER_FREEDOM if doubt_outliers else 0.0)
    misfit, noise = f4(SHAPE_ERROR * model[PRIMARY]), f4(variance)
    for i in range(len(fold.weight)):
        weight, residual, allowance = fold.weight[i], fold.residual[i], misfit * fold.slopes[PRIMARY, i]
        surprise = weight * residual * residual / (noise + weight * allowance * allowance)
        fold.trust[i] = weight * (f4(1) + doubt) / (f4(1) + doubt * surprise)
    return dot(fold.residual, fold.residual, fold.trust) / len(fold.weight) + MIN_VARIANCE


@part
def _align_groups(fold: Fold) -> None:
    excess, total = fold.sums[0], fold.sums[1]
    for j in range(len(fold.gains)):
        excess[j] = total[j] = 0
    for i in range(len(fold.group)):
        excess[fold.group[i]] += fold.trust[i] * fold.residual[i]
        total[fold.group[i]] += fold.trust[i] * (1 + fold.flux[i])
    for j in range(len(fold.gains)):
        excess[j] = clip(excess[j] / (total[j] + 1), -MAX_GAIN_STEP, MAX_GAIN_STEP)
        fold.gains[j] *= 1 - excess[j]
    for i in range(len(fold.group)):
        change = excess[fold.group[i]] * (1 + fold.flux[i])
        fold.flux[i] -= change
        fold.residual[i] -= change


@part
def _place_secondary(fold: Fold, model: Floats, variance: float) -> float:
    """Move the secondary eclipse away from phase one half if the residuals have a clear dip elsewhere."""
    half = int(np.exp(model[LOG_WIDTH]) * SECONDARY_BINS / 2) + 1
    if 8 * half > SECONDARY_BINS:
        return 0.5
    depths, weights = fold.sums[0], fold.sums[1]
    for j in range(SECONDARY_BINS + 1):
        depths[j] = weights[j] = 0
    for i in range(len(fold.weight)):
        j = int((fold.phase[i] + 1) * SECONDARY_BINS) % SECONDARY_BINS
        depths[j + 1] -= fold.weight[i] * (fold.residual[i] + model[SECONDARY] * fold.slopes[SECONDARY, i])
        weights[j + 1] += fold.weight[i]
    depth = weight = 0.0
    for j in range(SECONDARY_BINS + 1):
        depth, weight = depth + depths[j], weight + weights[j]
        depths[j], weights[j] = depth, weight
    best_gain, best_depth, separation = 0.0, 0.0, 0.5
    for j in range(4 * half, SECONDARY_BINS - 4 * half + 1):
        depth, weight = depths[j + half] - depths[j - half], weights[j + half] - weights[j - half] + 1
        gain = depth * abs(depth) / weight / variance - (ECCENTRIC_MARGIN if 2 * j != SECONDARY_BINS else 0.0)
        if gain > best_gain:
            best_gain, best_depth, separation = gain, depth / weight, j / SECONDARY_BINS
    if separation != 0.5:
        model[SECONDARY], model[SEPARATION] = best_depth, separation
    return separation
