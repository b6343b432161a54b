"""What the geometry network reads off a fold: both eclipses on the scale of their own width, and a Fourier series.

It finds its own level, centre and secondary eclipse, so the caller's need only be roughly right.
"""

from math import cos, exp, log, log1p, pi, sin, sqrt

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.loops import inner, loop, ranked

FEATURES_VERSION = 1
KNOTS = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.2, 1.5, 2.0])  # in half-widths of the eclipse
HALF_WIDTHS = np.geomspace(0.002, 0.25, 36)  # in turns
COSINES, SINES = 14, 3
LOG_PERIOD, SECONDARY_SHIFT, SECONDARY_SIGMAS = range(3)  # the columns that others read
N_SCALARS = 19
_N_TERMS = 1 + COSINES + SINES
N_FEATURES = N_SCALARS + 2 * 3 * len(KNOTS) + _N_TERMS
MIN_NOISE = 0.001
OUTLIER_SIGMAS = 3.0
ECCENTRIC_BELOW_HALF_WIDTH = 0.1
ECCENTRIC_SIGMAS = 4.5  # by which a secondary away from phase 0.5 must beat one there


@inner
def _from(phase: float, centre: float) -> float:
    return phase - centre - float(np.rint(phase - centre))


@inner
def _bell(x: float) -> float:
    return max(1 - x * x, 0.0) ** 2


@inner
def _noise(flux: Floats, weight: Floats, is_limit: Bools, steps: Floats) -> float:
    """Of an epoch of weight 1, from how far the detections lie from their neighbours in phase."""
    count = 0
    for i in range(len(flux)):
        if not is_limit[i - 1]:
            variance = 1 / weight[i - 1] + (1 / weight[i - 2] + 1 / weight[i]) / 4
            steps[count] = abs(flux[i - 1] - (flux[i - 2] + flux[i]) / 2) / sqrt(variance)
            count += 1
    return max(1.48 * ranked(steps[:count], count // 2), MIN_NOISE) if count else 1.0


@inner
def _distrust_outliers(phase: Floats, flux: Floats, weight: Floats, half_width: float) -> None:
    """An epoch far outside its neighbours' range. In a thinly sampled eclipse a faint one may well be right."""
    for i in range(-1, len(flux) - 1):
        excess = flux[i] - max(flux[i - 1], flux[i + 1])
        near_eclipse = min(abs(_from(phase[i], 0.0)), abs(_from(phase[i], 0.5))) < half_width
        if not near_eclipse or (phase[i + 1] - phase[i - 1]) % 1 < 0.3 * half_width:
            excess = max(excess, min(flux[i - 1], flux[i + 1]) - flux[i])
        weight[i] /= max(excess * sqrt(weight[i]) / OUTLIER_SIGMAS, 1.0) ** 3


@inner
def _dip(
    phase: Floats, flux: Floats, weight: Floats, centre: float, half_width: float, reach: float
) -> tuple[float, float, float]:
    """The fall in chi-square, depth and level of a bell fitted to the epochs within `reach` of its centre."""
    total = bells = squares = fluxes = product = 0.0
    start, low, end = 0, (centre - reach) % 1, len(phase)
    while start < end:
        middle = (start + end) // 2
        start, end = (middle + 1, end) if phase[middle] < low else (start, middle)
    for i in range(start - len(phase), start):
        x = _from(phase[i], centre)
        if abs(x) > reach + 1e-9:
            break
        bell = _bell(x * (1 / half_width))
        total, bells, squares = total + weight[i], bells + weight[i] * bell, squares + weight[i] * bell * bell
        fluxes, product = fluxes + weight[i] * flux[i], product + weight[i] * bell * flux[i]
    return _fitted_bell(total, bells, squares, fluxes, product)


@inner
def _fitted_bell(
    total: float, bells: float, squares: float, fluxes: float, product: float
) -> tuple[float, float, float]:
    """From weighted sums. Weak priors keep the fit finite in an eclipse that has no epochs."""
    total, squares, fluxes = total + 1e-3, squares + 10, fluxes + 1e-3
    spread = squares - bells * bells / total
    depth = (bells * fluxes / total - product) / spread
    return max(depth, 0.0) ** 2 * spread, depth, (fluxes + depth * bells) / total


@inner
def _half_width(phase: Floats, flux: Floats, weight: Floats, centre: float, sums: Floats) -> tuple[float, float]:
    """The mean of the half-widths that fit, and the spread of their logarithm. `sums` is room for three rows."""
    gains, best, weights, fluxes = sums[0], 0.0, 0.0, 0.0
    for k in range(len(gains)):
        sums[0, k] = sums[1, k] = sums[2, k] = 0
    for i in range(len(phase)):
        weights, fluxes, x = weights + weight[i], fluxes + weight[i] * flux[i], abs(_from(phase[i], centre))
        for k in range(len(gains) - 1, -1, -1):
            if x >= HALF_WIDTHS[k]:
                break
            bell = _bell(x / HALF_WIDTHS[k])
            sums[0, k] += weight[i] * bell
            sums[1, k] += weight[i] * bell * bell
            sums[2, k] += weight[i] * bell * flux[i]
    for k in range(len(gains)):
        gains[k] = _fitted_bell(weights, sums[0, k], sums[1, k], fluxes, sums[2, k])[0]
        best = max(best, gains[k])
    total, first, second = 0.0, 0.0, 0.0
    for k in range(len(gains)):
        chance, x = exp((gains[k] - best) / (2 + 0.01 * best)), log(HALF_WIDTHS[k])
        total, first, second = total + chance, first + chance * x, second + chance * x * x
    return exp(first / total), sqrt(max(second / total - (first / total) ** 2, 0.0))


@inner
def _centre(phase: Floats, flux: Floats, weight: Floats, guess: float, half_width: float, doubt: float) -> float:
    """`doubt` is how far off the guess may be, in half-widths."""
    best, centre = -np.inf, guess
    for step in (doubt, doubt / 4, doubt / 16):
        middle = centre
        for k in range(-3, 4):
            trial = middle + k * step * half_width
            gain = _dip(phase, flux, weight, trial, half_width, min(2.5 * half_width, 0.25))[0]
            gain -= ((trial - guess) / (doubt * half_width)) ** 2
            if gain > best:
                best, centre = gain, trial
    return centre


@inner
def _secondary_guess(phase: Floats, flux: Floats, weight: Floats, primary: float, half_width: float) -> float:
    guess, reach = primary + 0.5, 2.5 * half_width
    if half_width < ECCENTRIC_BELOW_HALF_WIDTH:
        best = 1.3 * _dip(phase, flux, weight, guess, half_width, reach)[0] + ECCENTRIC_SIGMAS**2
        for k in range(int((1 - 2 * reach) / half_width * 3)):
            trial = primary + reach + k * half_width / 3
            gain = _dip(phase, flux, weight, trial, half_width, reach)[0]
            if gain > best:
                best, guess = gain, trial
    return guess


@inner
def _solve(matrix: Floats, vector: Floats) -> None:
    """In place. The matrix is positive definite, and only its upper triangle is read."""
    size = len(vector)
    for i in range(size):
        for j in range(i + 1, size):
            factor = matrix[i, j] / matrix[i, i]
            for k in range(j, size):
                matrix[j, k] -= factor * matrix[i, k]
            vector[j] -= factor * vector[i]
    for i in range(size - 1, -1, -1):
        for j in range(i + 1, size):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]


@inner
def _profile(
    phase: Floats,
    flux: Floats,
    weight: Floats,
    is_limit: Bools,
    centre: float,
    half_width: float,
    zeros: Floats,
    out: Floats,
) -> float:
    """Gives the depth. Rows of `out`: the dimming at each knot, how well it is known, and the share of limits."""
    _, depth, level = _dip(phase, flux, weight, centre, half_width, min(2 * half_width, 0.25))
    size, stiffness = len(KNOTS), 1 / (0.15 * abs(depth) + 0.005) ** 2
    matrix, vector, known, limits = zeros, zeros[-1][:size], zeros[-2], zeros[-3]
    for k in range(size):  # where there are no epochs, the profile returns smoothly to the bell
        matrix[k, k] += 0.3 * stiffness
        if k:
            matrix[k, k] += 2 * stiffness
            matrix[k - 1, k - 1] += 2 * stiffness
            matrix[k - 1, k] -= 2 * stiffness
    for i in range(len(phase)):
        x = abs(_from(phase[i], centre)) / half_width
        if x < KNOTS[-1]:
            k = 0
            while KNOTS[k + 1] < x:
                k += 1
            upper = (x - KNOTS[k]) / (KNOTS[k + 1] - KNOTS[k])
            matrix[k, k + 1] += weight[i] * upper * (1 - upper)
            for knot, share in ((k, 1 - upper), (k + 1, upper)):
                matrix[knot, knot] += weight[i] * share * share
                vector[knot] += weight[i] * share * (flux[i] - level + depth * _bell(x))
                known[knot] += weight[i] * share
                limits[knot] += weight[i] * share * is_limit[i]
    _solve(matrix, vector)
    for k in range(size):
        out[0, k] = 1 - level + depth * _bell(KNOTS[k]) - vector[k]
        out[1, k], out[2, k] = log1p(known[k] * 0.05**2), limits[k] / (known[k] + 1e-9)
    return depth


@inner
def _fourier(
    phase: Floats, flux: Floats, weight: Floats, centre: float, amplitude: float, zeros: Floats, out: Floats
) -> float:
    """Fills `out` with the terms, over `amplitude`, and gives the mean square of the weighted residuals."""
    size = len(out)
    matrix, vector, terms, squares = zeros, zeros[-1], zeros[-2], 0.0
    for k in range(size):
        order = max(k, 1) if k <= COSINES else 4 * (k - COSINES)
        matrix[k, k] = order**3 / amplitude**2
    for i in range(len(phase)):
        angle = 2 * pi * (phase[i] - centre)
        terms[0], terms[1], terms[COSINES + 1] = 1, cos(angle), sin(angle)
        for k in range(2, COSINES + 1):
            terms[k] = 2 * terms[1] * terms[k - 1] - terms[k - 2]
        for k in range(COSINES + 2, size):
            terms[k] = 2 * terms[1] * terms[k - 1] - (terms[k - 2] if k > COSINES + 2 else 0.0)
        squares += weight[i] * (flux[i] - 1) ** 2
        for j in range(size):
            weighted = weight[i] * terms[j]
            vector[j] += weighted * (flux[i] - 1)
            for k in range(j, size):
                matrix[j, np.uint64(k)] += weighted * terms[np.uint64(k)]
    for k in range(size):
        out[k] = vector[k]
    _solve(matrix, out)
    for k in range(size):
        squares -= out[k] * vector[k]
        out[k] /= amplitude
    return max(squares, 0.0) / len(phase)


def describe(
    phase: Floats, flux: Floats, weight: Floats, is_limit: Bools, colour: Floats, period_days: float
) -> Floats:
    """The features of three or more epochs, which are in order of phase from 0 to 1. `colour` is their blueness."""
    features, flux = np.zeros(N_FEATURES), flux / max(flux.sum() / len(flux), 1e-9)
    profiles, terms = features[N_SCALARS:-_N_TERMS].reshape(2, 3, len(KNOTS)), features[-_N_TERMS:]
    room = (np.empty(len(flux)), np.empty((3, len(HALF_WIDTHS))), np.zeros((3, _N_TERMS + 3, _N_TERMS)))
    features[:N_SCALARS] = _describe(phase, flux, weight.copy(), is_limit, colour, period_days, *room, profiles, terms)
    return features


@loop
def _describe(
    phase: Floats,
    flux: Floats,
    weight: Floats,
    is_limit: Bools,
    colour: Floats,
    period_days: float,
    outside: Floats,
    sums: Floats,
    systems: Floats,
    profiles: Floats,
    terms: Floats,
) -> tuple[float, ...]:
    """Fills `profiles` and `terms`, and returns the other features. Each of `systems` is zeros for one fit."""
    count, noise = len(phase), _noise(flux, weight, is_limit, outside)
    for i in range(count):
        weight[i] /= noise**2
    _distrust_outliers(phase, flux, weight, _half_width(phase, flux, weight, 0.0, sums)[0] + 0.01)
    primary = _centre(phase, flux, weight, 0.0, _half_width(phase, flux, weight, 0.0, sums)[0], 0.06)
    half_width, width_spread = _half_width(phase, flux, weight, primary, sums)
    for i in range(count):
        outside[i] = weight[i] * (abs(_from(phase[i], primary)) > min(1.2 * half_width, 0.25))
    guess = _secondary_guess(phase, flux, outside, primary, half_width)
    secondary = _centre(phase, flux, outside, guess, half_width, 0.12 if half_width < 0.1 else 0.02)
    secondary_gain = _dip(phase, flux, outside, secondary, half_width, min(2.5 * half_width, 0.25))[0]
    secondary_half_width, secondary_spread = _half_width(phase, flux, outside, secondary, sums)

    bright, total = 1e-3, 1e-3
    for i in range(count):
        if min(abs(_from(phase[i], primary)), abs(_from(phase[i], secondary))) > min(1.2 * half_width, 0.17):
            bright, total = bright + weight[i] * flux[i], total + weight[i]
    level = max(bright / total, 0.5)
    for i in range(count):
        flux[i], weight[i] = flux[i] / level, weight[i] * level**2

    first = _profile(phase, flux, weight, is_limit, primary, half_width, systems[0], profiles[0])
    second = _profile(phase, flux, weight, is_limit, secondary, half_width, systems[1], profiles[1])
    amplitude = max(first, second, 0.02)
    misfit = _fourier(phase, flux, weight, primary, amplitude, systems[2], terms)
    for k in range(len(KNOTS)):
        profiles[0, 0, k] /= amplitude
        profiles[1, 0, k] /= amplitude
    total, limits, limit_flux, colours, colour_squares = 1e-9, 1e-9, 0.0, 0.0, 0.0
    for i in range(count):
        total, limits = total + weight[i], limits + weight[i] * is_limit[i]
        limit_flux += weight[i] * is_limit[i] * (1 - flux[i])
        colours, colour_squares = colours + weight[i] * colour[i], colour_squares + weight[i] * colour[i] ** 2
    return (
        log(period_days),
        secondary - primary - 0.5,
        sqrt(secondary_gain),
        log(half_width),
        half_width,
        width_spread,
        log(secondary_half_width / half_width),
        secondary_spread,
        log(amplitude),
        amplitude,
        log(max(second, 0.0) / max(first, 0.01) + 0.02),
        log(noise / level / amplitude),
        log(total * amplitude**2),
        log(misfit + 0.01),
        log(count),
        limits / total,
        limit_flux / limits / amplitude,
        colours / total,
        sqrt(max(colour_squares / total - (colours / total) ** 2, 0.0)),
    )
