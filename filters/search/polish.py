"""A quick fit of two bells to each of many dips. A true period has its faintest epochs in the middle of an eclipse.

Chance often puts a few faint epochs into one box, but seldom in that order.
"""

import numpy as np

from rochelobe.filters.search.eclipse_fit import (
    MAX_WIDTH,
    MIN_VARIANCE,
    MIN_WIDTH,
    OUTLIER_FREEDOM,
    SHAPE_ERROR,
    WIDTH_PER_BOX,
    clip,
    f4,
)
from rochelobe.filters.search.kernel import kernel, part, work_rows
from rochelobe.filters.search.least_squares import eliminate, mean_of, variance_of
from rochelobe.schemas.arrays import Floats, Floats32

LEVEL, FIRST, SECOND, PHASE, DRIFT, LOG_WIDTH = range(6)
PARAMETERS = 6
ITERATIONS, FIRST_ROBUST_ITERATION = 5, 3


@kernel
def polish(days: Floats, flux: Floats32, weight: Floats32, dips: np.ndarray) -> Floats:
    """Improve the frequency, phase and width of each dip in place, and return the share of the variance left."""
    count, span = len(days), days[-1] - days[0]
    epochs = work_rows(4, count)
    mean, total = mean_of(flux, weight), variance_of(flux, weight) + MIN_VARIANCE
    for i in range(count):
        epochs[1, i], epochs[2, i], epochs[3, i] = days[i] / span, flux[i] - mean, weight[i]
    left, model, reach = np.zeros(len(dips)), np.zeros(PARAMETERS), np.zeros(PARAMETERS)
    system = np.zeros((PARAMETERS + 1, PARAMETERS))
    for row in range(len(dips)):
        dip, variance = dips[row], total
        times = 1 + dip["is_lone"]
        frequency = times * dip["frequency"]
        for i in range(count):
            epochs[0, i] = days[i] * frequency - np.floor(days[i] * frequency)
        model[LEVEL] = model[FIRST] = model[SECOND] = model[DRIFT] = 0
        model[PHASE], model[LOG_WIDTH] = times * dip["phase"], np.log(WIDTH_PER_BOX * times * dip["width"])
        for iteration in range(ITERATIONS):
            doubt = 1 / OUTLIER_FREEDOM if iteration >= FIRST_ROBUST_ITERATION else 0.0
            variance = _normal_equations(epochs, model, variance, doubt, system) / count + MIN_VARIANCE
            if iteration == ITERATIONS - 1:
                break
            width = np.exp(model[LOG_WIDTH])
            reach[LEVEL] = reach[FIRST] = reach[SECOND] = 10 * np.sqrt(total)
            reach[PHASE], reach[DRIFT], reach[LOG_WIDTH] = width / 5, width / 2, 0.25
            for p in range(PARAMETERS):
                system[p, p] += variance / (reach[p] * reach[p]) + 1e-5 * system[p, p]
            eliminate(system)
            for p in range(PARAMETERS):
                model[p] += clip(system[PARAMETERS, p], -2 * reach[p], 2 * reach[p])
            model[FIRST], model[SECOND] = max(model[FIRST], 0), max(model[SECOND], 0)
            model[LOG_WIDTH] = clip(model[LOG_WIDTH], np.log(MIN_WIDTH), np.log(MAX_WIDTH))
        left[row] = variance / total
        dip["frequency"] = max(frequency + model[DRIFT] / span, frequency / 2) / times
        dip["phase"], dip["width"] = model[PHASE] / times, np.exp(model[LOG_WIDTH]) / (WIDTH_PER_BOX * times)
    return left


@part
def _normal_equations(epochs: Floats32, model: Floats, variance: float, doubt: float, system: Floats) -> float:
    """Fill the lower triangle and the last row, and return the trusted squares. The sums stay in registers."""
    level, first, second = f4(model[LEVEL]), f4(model[FIRST]), f4(model[SECOND])
    start, drift, sharpness = f4(model[PHASE]), f4(model[DRIFT]), f4(np.exp(-model[LOG_WIDTH]))
    noise, freedom = f4(variance), f4(doubt)
    ll = al = aa = bl = ba = bb = pl = pa = pb = pp = dl = da = db = dp = dd = f4(0)
    wl = wa = wb = wp = wd = ww = rl = ra = rb = rp = rd = rw = rr = f4(0)
    for i in range(epochs.shape[1]):
        turns = epochs[0, i] + drift * epochs[1, i] - start
        u, v = (turns - np.floor(turns + f4(0.5))) * sharpness, (turns - np.floor(turns) - f4(0.5)) * sharpness
        in_u, in_v = f4(1) - u * u, f4(1) - v * v
        in_u, in_v = in_u if in_u > f4(0) else f4(0), in_v if in_v > f4(0) else f4(0)
        a, b = -in_u * in_u * in_u, -in_v * in_v * in_v
        flank_u, flank_v = f4(-6) * first * u * in_u * in_u, f4(-6) * second * v * in_v * in_v
        p, w = (flank_u + flank_v) * sharpness, flank_u * u + flank_v * v
        d, dip = -epochs[1, i] * p, first * a + second * b
        r, weight = epochs[2, i] - level - dip, epochs[3, i]
        allowed = noise + weight * f4(SHAPE_ERROR**2) * dip * dip
        t = weight * (f4(1) + freedom) * allowed / (allowed + freedom * weight * r * r)
        ta, tb, tp, td, tw, tr = t * a, t * b, t * p, t * d, t * w, t * r
        ll, al, aa, bl, ba, bb = ll + t, al + ta, aa + ta * a, bl + tb, ba + tb * a, bb + tb * b
        pl, pa, pb, pp = pl + tp, pa + tp * a, pb + tp * b, pp + tp * p
        dl, da, db, dp, dd = dl + td, da + td * a, db + td * b, dp + td * p, dd + td * d
        wl, wa, wb, wp, wd, ww = wl + tw, wa + tw * a, wb + tw * b, wp + tw * p, wd + tw * d, ww + tw * w
        rl, ra, rb, rp, rd, rw = rl + tr, ra + tr * a, rb + tr * b, rp + tr * p, rd + tr * d, rw + tr * w
        rr += tr * r
    sums = (ll, al, aa, bl, ba, bb, pl, pa, pb, pp, dl, da, db, dp, dd, wl, wa, wb, wp, wd, ww, rl, ra, rb, rp, rd, rw)
    place = 0
    for row in range(PARAMETERS + 1):
        for column in range(min(row + 1, PARAMETERS)):
            system[row, column] = sums[place]
            place += 1
    return float(rr)
