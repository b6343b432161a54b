"""From a series to a short list of candidate orbits, each beside its half.

Which of them is the orbit depends on what binaries are like, so that choice is left to a trained model.
"""

from dataclasses import dataclass

import numpy as np

from rochelobe.filters.search.candidates import describe, fitted_flux
from rochelobe.filters.search.least_squares import variance_of
from rochelobe.filters.search.levels import Baseline, blind_baseline, flat_baseline, levelled, sighted_baseline
from rochelobe.filters.search.proposals import WAVE_WIDTH, Signal, propose, signal_of
from rochelobe.filters.search.series import Series
from rochelobe.filters.search.shortlist import shortlist
from rochelobe.schemas.arrays import Floats32

PERIOD_RANGE_DAYS = (0.04, 1000.0)
BRIGHT_OUTLIER_SHARE = 0.02
RELEVELLING_SHARE = 0.1  # of the residual variance: a smaller change of the baseline is not worth new fits
PERIODIC_SHARE = 0.75  # a fit that leaves more of the variance says nothing of the baseline
FEW_NIGHTS, POOR_FIT_SHARE, STEP_LOG_LIKELIHOOD = 100, 0.15, 3.0
GIVEN_PERIOD_TOLERANCE = 0.002
GIVEN_PERIOD_STEP_TURNS = 0.02
GIVEN_PERIOD_MAX_STEPS = 400  # to each side, unless the steps would then be coarser than the next
GIVEN_PERIOD_COARSEST_TURNS = 0.1
GIVEN_PERIOD_LOG_LIKELIHOOD = 6.0  # and the log of the number of trials: by this a neighbour must beat a given period
HUMP_SHARE = 0.5  # of the variance
HUMP_ECLIPSE_WIDTH = 0.05
HUMP_LOG_LIKELIHOOD = 5.0


@dataclass(frozen=True, slots=True)
class Search:
    series: Series  # with the baseline divided out
    flux: Floats32  # as fitted: bright outliers clipped
    candidates: np.ndarray  # of `CANDIDATE`, in pairs: a period, then its double
    gains: Floats32  # a row for each candidate: the factors that best align the groups on its fold
    baseline: Baseline
    period_given: bool  # if so there is one pair, and its second member is the given period
    time_stretch: float  # times are multiplied by it, so that a quicker kind of orbit looks like an ordinary one
    period_range_days: tuple[float, float] | None  # if asked for; a pair and the strongest wave may lie outside it

    @property
    def variance(self) -> float:
        return variance_of(self.flux, self.series.weight)

    @property
    def variances_left(self) -> np.ndarray:
        """By the better model of each candidate."""
        return np.minimum(self.candidates["variance"], self.candidates["harmonic_variance"])  # type: ignore[no-any-return]


def search_periods(
    series: Series,
    period_days: float | None = None,
    time_stretch: float = 1.0,
    period_range_days: tuple[float, float] | None = None,
) -> Search:
    """The series must have passed the gate. A given orbital period is refined, and no other is tried.

    The baseline is found twice: roughly before the search, and then from what the best candidate leaves. Among few
    epochs, eclipses can pass for a step, which then hides the orbit: so a poor fit is also tried without it.
    """
    searched_days = period_range_days or PERIOD_RANGE_DAYS

    def search_with(baseline: Baseline, dips: np.ndarray | None = None) -> tuple[Search, np.ndarray | None]:
        level = levelled(series, baseline)
        brightest = -2 - int(BRIGHT_OUTLIER_SHARE * len(level))
        flux = np.minimum(level.flux, np.partition(level.flux, brightest)[brightest])
        signal = signal_of(level, flux, time_stretch)
        if period_days is not None:
            described = _describe_given(signal, flux, 1 / period_days)
        else:
            if dips is None:
                dips = shortlist(signal, flux, propose(signal, flux, searched_days), searched_days)
            described = _described(signal, flux, dips)
        return Search(level, flux, *described, baseline, period_days is not None, time_stretch, period_range_days), dips

    search, dips = search_with(blind_baseline(series))
    left = search.variances_left.min()
    if search.baseline.n_steps and series.n_nights < FEW_NIGHTS and left > POOR_FIT_SHARE * search.variance:
        flat, flat_dips = search_with(flat_baseline(series))
        if len(series) / 2 * np.log(flat.variances_left.min() / left) < STEP_LOG_LIKELIHOOD * search.baseline.n_steps:
            search, dips = flat, flat_dips
    row = int(search.variances_left.argmin())
    if search.variances_left[row] > PERIODIC_SHARE * search.variance:
        return search
    baseline = sighted_baseline(series, fitted_flux(series.days, search.candidates, row))
    change = variance_of(baseline.log_flux - search.baseline.log_flux, np.ones(len(series), np.float32))
    is_worth_it = change > RELEVELLING_SHARE * search.candidates["robust_variance"][row]
    return search_with(baseline, dips)[0] if is_worth_it else search


def _describe_given(signal: Signal, flux: Floats32, frequency: float) -> tuple[np.ndarray, Floats32]:
    """At the given frequency itself, unless the data clearly prefer a near one."""
    series, reach = signal.series, GIVEN_PERIOD_TOLERANCE * frequency
    turns = reach * series.span_days
    most = max(GIVEN_PERIOD_MAX_STEPS, int(turns / GIVEN_PERIOD_COARSEST_TURNS))
    steps = min(int(turns / GIVEN_PERIOD_STEP_TURNS) + 1, most)
    dips = signal.dips(frequency + reach * np.arange(-steps, steps + 1) / steps, twinned=False)
    best = int(np.argmax(dips["gain"]))
    held = _described(signal, flux, dips[[steps]], 0.0)
    if turns < GIVEN_PERIOD_STEP_TURNS:  # no neighbour folds differently, and its fit could only win by luck
        return held
    moved = _described(signal, flux, dips[[best]], min(1.0, turns * (1 - abs(best - steps) / (steps + 1))))
    gained = len(series) / 2 * np.log(held[0]["variance"][1] / moved[0]["variance"][1])
    return moved if gained > GIVEN_PERIOD_LOG_LIKELIHOOD + np.log1p(2 * turns / GIVEN_PERIOD_COARSEST_TURNS) else held


def _described(signal: Signal, flux: Floats32, dips: np.ndarray, max_drift: float = 1.0) -> tuple[np.ndarray, Floats32]:
    """A strong wave is fitted a second time, from a narrow start: it may be a reflection hump with an eclipse in it."""
    series = signal.series
    candidates, gains = describe(series, flux, dips, max_drift)
    if dips[0]["gain"] < HUMP_SHARE * signal.total or dips[0]["width"] < WAVE_WIDTH:
        return candidates, gains
    wave = dips[:1].copy()
    for row, times in enumerate((2, 1)):
        turns = times * wave["frequency"][0] * series.days
        trough = -np.dot(signal.values, np.exp(2j * np.pi * turns))
        if abs(trough) ** 2 * 2 / len(series) > HUMP_SHARE * signal.total:
            wave["phase"], wave["width"] = np.angle(trough) / (2 * np.pi * times), HUMP_ECLIPSE_WIDTH / times
            narrow, narrow_gains = describe(series, flux, wave, max_drift)
            share = max(narrow[name][row] / candidates[name][row] for name in ("variance", "robust_variance"))
            if -len(series) / 2 * np.log(share) > HUMP_LOG_LIKELIHOOD:
                candidates[row], gains[row] = narrow[row], narrow_gains[row]
    return candidates, gains
