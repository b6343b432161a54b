"""Zero points that move without notice: steps and slow trends, and two sources of photometry under one band's name."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.least_squares import SOLUTION, STIFFNESS, new_system, solve
from rochelobe.filters.search.series import Series, relative_flux, usable_rows
from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints
from rochelobe.schemas.light_curve import LightCurve

MAX_CHANGES = 4
STEP_CHI_SQUARED = 13.0
TREND_CHI_SQUARED = (8.0, 2.5)  # and so much more for each term
ONE_GROUP_MARGIN = 1.2  # by which a step in one group must beat a step in all
LAGS = 4
DOUBT_NIGHTS = 12.0  # with so few, the noise is so poorly known that the bars are doubled
FAINTEST = 0.05  # of the level
# Until the orbit is known, a level must last longer than an eclipse can, and a trend be slower than any orbit.
BLIND_NIGHTS, BLIND_SHARE_OF_NIGHTS, BLIND_TREND_TERMS = 5, 0.06, 3
BLIND_GAIN = (0.02, 2.5)  # in the log of the scatter, and so much more over the number of nights
SIGHTED_NIGHTS, MAX_TREND_TERMS, NIGHTS_PER_TREND_TERM = 4, 8, 20
MIN_SOURCE_EPOCHS, MIN_SOURCE_SHARE = 8, 0.15
MIN_SOURCE_OFFSET = 0.05
# The share of the variance that lies between two halves. It is 0.64 for noise and 0.81 for a sine wave.
SPLIT_ERRORS, SPLIT_FLUXES = 0.78, 0.86

f4 = np.float32


class Baseline(NamedTuple):
    log_flux: Floats32  # at each epoch
    n_steps: int
    has_trend: bool

    @property
    def is_flat(self) -> bool:
        return not self.n_steps and not self.has_trend


def flat_baseline(series: Series) -> Baseline:
    return Baseline(np.zeros(len(series), f4), 0, False)


def blind_baseline(series: Series) -> Baseline:
    """Before the orbit is known. Flat unless it tightens the bulk of the epochs, which eating eclipses does not."""
    log_flux = _log(series.flux)
    nights = max(BLIND_NIGHTS, int(BLIND_SHARE_OF_NIGHTS * series.n_nights))
    baseline = _baseline(series, log_flux, nights, BLIND_TREND_TERMS)
    if baseline.is_flat:
        return baseline
    gained = _log_scatter(series) - _log_scatter(levelled(series, baseline))
    is_clear = gained > BLIND_GAIN[0] + BLIND_GAIN[1] / series.n_nights
    return baseline if is_clear else flat_baseline(series)


def sighted_baseline(series: Series, model: Floats32) -> Baseline:
    """Far more exact: from what a periodic `model` of the flux leaves."""
    terms = min(max(series.n_nights // NIGHTS_PER_TREND_TERM, BLIND_TREND_TERMS), MAX_TREND_TERMS)
    return _baseline(series, _log(series.flux) - _log(model), SIGHTED_NIGHTS, terms)


def levelled(series: Series, baseline: Baseline) -> Series:
    if baseline.is_flat:
        return series
    flux, _ = relative_flux((1 + series.flux) * np.exp(-baseline.log_flux.astype(float)), series.group)
    return replace(series, flux=flux.astype(f4))


def with_hidden_sources(curve: LightCurve) -> LightCurve | None:
    """The curve with a band split in two, if its errors or its fluxes fall into two clear heaps at different levels."""
    group = np.zeros(len(curve), np.int64)
    if curve.zero_point_group is not None:
        group += 2 * np.unique(curve.zero_point_group, return_inverse=True)[1]
    usable, is_split = usable_rows(curve), False
    usable = usable[(curve.flux_njy[usable] > 0) & ~curve.is_limit[usable]]
    for band in np.unique(curve.band[usable]):
        rows = usable[curve.band[usable] == band]
        log_flux = np.log(curve.flux_njy[rows])
        with np.errstate(divide="ignore", invalid="ignore"):
            log_error = np.log(curve.flux_err_njy[rows]) - log_flux
        for values, bar in ((log_error, SPLIT_ERRORS), (log_flux, SPLIT_FLUXES)):
            upper = _upper_heap(values, bar)
            if upper is not None and abs(np.median(log_flux[upper]) - np.median(log_flux[~upper])) > MIN_SOURCE_OFFSET:
                group[rows[upper]] += 1
                is_split = True
                break
    return replace(curve, zero_point_group=group) if is_split else None


def _log(flux: Floats32) -> Floats32:
    return np.log(np.maximum(1 + flux, f4(FAINTEST)))


def _log_scatter(series: Series) -> float:
    log_flux = _log(series.flux)
    return float(np.log(np.abs(log_flux - np.median(log_flux)) + series.typical_error / 3).mean())


def _baseline(series: Series, log_flux: Floats32, least_nights: int, trend_terms: int) -> Baseline:
    fitted, floor = np.zeros(len(series), f4), series.typical_error / 3
    found = _fit(series.days, log_flux, series.weight, series.group, floor, least_nights, trend_terms, fitted)
    return Baseline(fitted, *found)


def _upper_heap(values: Floats, bar: float) -> Bools | None:
    """Otsu's threshold, if it explains more than `bar` of the variance."""
    count = len(values)
    least = max(MIN_SOURCE_EPOCHS, int(MIN_SOURCE_SHARE * count))
    if count < 2 * least or not np.isfinite(values).all():
        return None
    ordered, below = np.sort(values), np.arange(least, count - least + 1)
    between = np.cumsum(ordered - ordered.mean())[below - 1] ** 2 / (below * (count - below))
    upper = values >= ordered[below[between.argmax()]]
    return upper if between.max() > bar * ordered.var() and not upper.all() else None


@kernel
def _fit(
    days: Floats,
    values: Floats32,
    weight: Floats32,
    group: Ints,
    floor: float,
    least_nights: int,
    trend_terms: int,
    baseline: Floats32,
) -> tuple[int, bool]:
    """Add the best step, or the trend, while one is significant. Eclipses weigh little: the loss is Huber's."""
    count, n_groups = len(days), 0
    night, closed = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        night[i] = (
            night[i - 1] + (np.floor(days[i] - days[0] + 0.5) > np.floor(days[i - 1] - days[0] + 0.5)) if i else 0
        )
        n_groups = max(n_groups, group[i] + 1)
    for i in range(count):
        closed[i] = night[i] < least_nights or night[i] > night[-1] + 1 - least_nights
    design, work = np.zeros((MAX_CHANGES + trend_terms, count), f4), np.zeros((4, count), f4)
    residual, trust, trial, shift = work[0], work[1], work[2], work[3]
    rows, n_steps, has_trend = 0, 0, False
    for i in range(count):
        residual[i], trust[i] = values[i], weight[i]
    _centre(residual, trust, group, n_groups)
    for _ in range(MAX_CHANGES):
        knee = 0.0
        for i in range(count):
            knee += weight[i] * abs(residual[i]) / count
        knee = max(knee, floor)
        before = _regress(design[:rows], values, weight, group, n_groups, knee, residual, trust, baseline)
        start, only = _best_step(residual, trust, group, n_groups, closed)
        best_margin, best_terms = 0.0, 0
        for terms in (1, trend_terms):
            if (terms == 1 and not start) or (terms > 1 and has_trend):
                continue
            _fill(design[rows : rows + terms], days, group, start, only)
            for i in range(count):
                trial[i] = residual[i]
            after = _regress(design[: rows + terms], values, weight, group, n_groups, knee, trial, trust, shift)
            bar = STEP_CHI_SQUARED if terms == 1 else TREND_CHI_SQUARED[0] + TREND_CHI_SQUARED[1] * terms
            margin = (
                (before - after) * _chi_squared_per_loss(trial, weight, knee) / bar - 1 - DOUBT_NIGHTS / (night[-1] + 1)
            )
            if margin > best_margin:
                best_margin, best_terms = margin, terms
        if not best_terms:
            break
        _fill(design[rows : rows + best_terms], days, group, start, only)
        rows += best_terms
        _regress(design[:rows], values, weight, group, n_groups, knee, residual, trust, baseline)
        has_trend |= best_terms > 1
        if best_terms == 1:
            n_steps += 1
            for i in range(count):
                closed[i] |= 0 < abs(night[i] - night[start]) < least_nights
    return n_steps, has_trend


@kernel
def _fill(rows: Floats32, days: Floats, group: Ints, start: int, only: int) -> None:
    """One row is a step, and several are the Chebyshev polynomials of a trend."""
    for i in range(len(days)):
        x = 2 * (days[i] - days[0]) / (days[-1] - days[0]) - 1
        last, this = 1.0, x
        for term in range(len(rows)):
            rows[term, i] = this
            last, this = this, 2 * x * this - last
        if len(rows) == 1:
            rows[0, i] = i >= start and (only < 0 or group[i] == only)


@kernel
def _centre(values: Floats32, trust: Floats32, group: Ints, n_groups: int) -> None:
    sums = np.zeros((2, n_groups))
    for i in range(len(values)):
        sums[0, group[i]] += trust[i] * values[i]
        sums[1, group[i]] += trust[i]
    for j in range(n_groups):
        sums[0, j] /= sums[1, j] + 1e-30
    for i in range(len(values)):
        values[i] -= sums[0, group[i]]


@kernel
def _regress(
    design: Floats32,
    values: Floats32,
    weight: Floats32,
    group: Ints,
    n_groups: int,
    knee: float,
    residual: Floats32,
    trust: Floats32,
    fitted: Floats32,
) -> float:
    """Refit from the weights that `residual` gives, with a free level for each group, and return the loss."""
    size, count, squared_knee = len(design), len(values), f4(knee * knee)
    system = new_system(size)
    for row in range(size):
        system[STIFFNESS, row] = 1e-2
    for _ in range(2):
        for i in range(count):
            trust[i] = weight[i] / np.sqrt(1 + residual[i] * residual[i] / squared_knee)
        for i in range(count):
            residual[i], fitted[i] = values[i], 0
        _centre(residual, trust, group, n_groups)
        for row in range(size):
            _centre(design[row], trust, group, n_groups)
        solve(design, residual, trust, system)
        for row in range(size):
            amplitude = f4(system[SOLUTION, row])
            for i in range(count):
                fitted[i] += amplitude * design[row, i]
        for i in range(count):
            residual[i] -= fitted[i]
    loss = f4(0)
    for i in range(count):
        loss += weight[i] * np.sqrt(squared_knee + residual[i] * residual[i])
    return float(loss)


@kernel
def _best_step(residual: Floats32, trust: Floats32, group: Ints, n_groups: int, closed: Ints) -> tuple[int, int]:
    """The first epoch after the step, or zero if none is allowed; and the one group that it moves, or -1 for all."""
    totals, so_far, excesses, leverages = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups)
    for i in range(len(trust)):
        totals[group[i]] += trust[i]
    best, start, only, excess, leverage = 0.0, 0, -1, 0.0, 0.0
    for i in range(len(trust) - 1):
        j = group[i]
        so_far[j] += trust[i]
        excesses[j] += trust[i] * residual[i]
        excess += trust[i] * residual[i]
        leverage -= leverages[j]
        leverages[j] = so_far[j] * (1 - so_far[j] / (totals[j] + 1e-30))
        leverage += leverages[j]
        shared, own = excess**2 / (leverage + 0.1), excesses[j] ** 2 / (leverages[j] + 0.1) / ONE_GROUP_MARGIN
        if not closed[i + 1] and max(shared, own) > best:
            best, start, only = max(shared, own), i + 1, j if own > shared else -1
    return start, only


@kernel
def _chi_squared_per_loss(residual: Floats32, weight: Floats32, knee: float) -> float:
    """Less where successive residuals are alike, as they are in one night's epochs and in a long orbit's."""
    count, pull = len(residual), np.zeros(len(residual), f4)
    curvature, variance, covariance = f4(0), f4(1e-9), f4(0)
    for i in range(count):
        inverse = 1 / np.sqrt(f4(knee * knee) + residual[i] * residual[i])
        pull[i] = weight[i] * residual[i] * inverse
        curvature += weight[i] * f4(knee * knee) * inverse * inverse * inverse
        variance += pull[i] * pull[i]
    for lag in range(1, LAGS + 1):
        later = pull[lag:]
        for i in range(count - lag):
            covariance += pull[i] * later[i]
    return float(2 * curvature / (variance + 2 * max(covariance, f4(0))))
