"""The passes over a fitted fold's epochs, from which its eclipses are read. `covered` is a row of `Fit.covered`."""

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints
from rochelobe.schemas.loops import loop, quantile

CORE = 0.75  # of the depth
MAXIMUM_HALF_WIDTH = 0.1  # in turns
LEAST_CHANGE_QUANTILE = 0.1


@loop
def at_bottom(covered: Floats32, residual: Floats32, trust: Floats32, flux: Floats) -> tuple[float, float, float]:
    """How well the depth is known, the residual in the core (or zero), and the faintest flux within (or -inf)."""
    information, excess, core_weight, faintest = 0.0, 0.0, 0.0, np.inf
    for i in range(len(flux)):
        if covered[i] > 0:
            information, faintest = information + trust[i] * covered[i] ** 2, min(faintest, flux[i])
        if covered[i] > CORE:
            weight = trust[i] * covered[i] ** 4
            excess, core_weight = excess + weight * residual[i], core_weight + weight
    return information, excess / core_weight if core_weight else 0.0, faintest if faintest < np.inf else -np.inf


@loop
def in_band(
    own: Bools, covered: Floats32, residual: Floats32, trust: Floats32, weight: Floats, flux: Floats
) -> tuple[float, float, float]:
    """The band's residual out of eclipse, that in eclipse beyond all bands', and its faintest flux."""
    offset = offset_weight = excess = excess_weight = usual = usual_weight = 0.0
    faintest = np.inf
    for i in range(len(flux)):
        inside = weight[i] * covered[i] ** 4
        usual, usual_weight = usual + inside * residual[i], usual_weight + inside
        if own[i]:
            outside = trust[i] * (1.001 - covered[i]) ** 4
            offset, offset_weight = offset + outside * residual[i], offset_weight + outside
            excess, excess_weight = excess + inside * residual[i], excess_weight + inside * covered[i]
            faintest = min(faintest, flux[i])
    return offset / offset_weight, excess / excess_weight - usual / max(usual_weight, 1e-9), faintest


@loop
def at_maximum(phase: Floats, centre: float, residual: Floats32, trust: Floats32) -> tuple[int, float]:
    """How many epochs are near `centre`, and their residual."""
    count, excess, weight = 0, 0.0, 0.0
    for i in range(len(phase)):
        if abs(phase[i] - centre) < MAXIMUM_HALF_WIDTH:
            count, excess, weight = count + 1, excess + trust[i] * residual[i], weight + trust[i]
    return count, excess / weight


@loop
def against_limits(flux: Floats, is_limit: Bools, outside: Bools, work: Floats) -> tuple[float, float]:
    """The least change from the limits that is ever detected, and how many more `outside` are above than below."""
    count, brighter = 0, 0.0
    for i in range(len(flux)):
        work[count] = flux[i]
        count += outside[i] and is_limit[i]
    level, count = quantile(work[:count], 0.5), 0
    for i in range(len(flux)):
        if not is_limit[i]:
            work[count] = abs(flux[i] - level)
            count, brighter = count + 1, brighter + outside[i] * np.sign(flux[i] - level)
    return quantile(work[:count], LEAST_CHANGE_QUANTILE), brighter


@loop
def binned(
    phase: Floats, flux: Floats, weight: Floats, is_limit: Bools, variance: float, count: int
) -> tuple[Floats, Bools]:
    """Each bin's flux and its error, or NaN; and whether it has only limits. One with a detection leaves them out."""
    weights, fluxes = np.zeros((2, count)), np.zeros((2, count))
    for i in range(len(phase)):
        cell = int(is_limit[i]), int(phase[i] * count) % count
        weights[cell] += weight[i]
        fluxes[cell] += weight[i] * flux[i]
    bins, has_only_limits = np.full((2, count), np.nan), np.zeros(count, np.bool_)
    for j in range(count):
        kind = 0 if weights[0, j] > 0 else 1
        if weights[kind, j] > 0:
            bins[0, j], bins[1, j] = fluxes[kind, j] / weights[kind, j], np.sqrt(variance / weights[kind, j])
            has_only_limits[j] = kind
    return bins, has_only_limits


@loop
def best_dip(depths: Floats, weights: Floats, least_gain: float) -> tuple[int, int, float]:
    """From running sums over bins: the bin, the half-width in bins (zero if none gains enough) and the depth."""
    best_bin, best_half, best_depth = 0, 0, 0.0
    for half in (2, 4, 8):
        first = 6 + half  # clear of the primary
        for at in range(first, len(depths) - first):
            depth, weight = depths[at + half] - depths[at - half], weights[at + half] - weights[at - half] + 1
            if depth * abs(depth) / weight > least_gain:
                least_gain, best_bin, best_half, best_depth = depth * abs(depth) / weight, at, half, depth / weight
    return best_bin, best_half, best_depth


@loop
def timing_terms(share: Floats, slope: Floats32, trust: Floats32, terms: Floats) -> tuple[float, float]:
    """Fills `terms` with 1, a line and a parabola in time, which the epochs' timing tells apart.

    Returns where the line is zero, as a share of the span, and the number of epochs that the timing rests on.
    """
    total = squares = first = second = third = 0.0
    for i in range(len(share)):
        information = terms[0, i] = trust[i] * np.float64(slope[i]) ** 2 + 1e-12
        total, squares, first = total + information, squares + information**2, first + information * share[i]
    for i in range(len(share)):
        line = terms[1, i] = share[i] - first / total
        second, third = second + terms[0, i] * line**2, third + terms[0, i] * line**3
    for i in range(len(share)):
        terms[0, i], terms[2, i] = 1, terms[1, i] ** 2 - second / total - terms[1, i] * third / second
    return first / total, total**2 / squares


@loop
def timing(
    term: Floats, slope: Floats32, residual: Floats32, trust: Floats32, variance: float, groups: Ints
) -> tuple[float, float]:
    """The shift that the residuals ask for along `term`, and its error.

    That is the largest of the formal error and, for each row of `groups`, that from leaving out each group in turn.
    """
    information, asked = 1e-12, 0.0
    for i in range(len(term)):
        along = slope[i] * term[i]
        information, asked = information + trust[i] * along**2, asked + trust[i] * along * residual[i]
    shift, variance = asked / information, variance / information
    for row in range(len(groups)):
        spread = own = pull = 0.0
        for i in range(len(term)):
            along = slope[i] * term[i]
            own, pull = own + trust[i] * along**2, pull + trust[i] * along * (residual[i] - along * shift)
            if i + 1 == len(term) or groups[row, i + 1] != groups[row, i]:
                spread, own, pull = spread + (pull / max(information - own, information / 4)) ** 2, 0.0, 0.0
        variance = max(variance, spread)
    return shift, np.sqrt(variance)
