"""When a history is worth a search, and when its fold is complete enough to be tagged."""

import numpy as np

from rochelobe.filters.search.eclipse_fit import PRIMARY
from rochelobe.filters.search.series import Series, prepare
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.loops import loop

MIN_DETECTIONS = 12
MIN_EPOCHS = 25
MIN_NIGHTS = 10
MIN_SPAN_DAYS = 20.0
WATCHED_GAP_DAYS = 0.045  # epochs closer than this leave no room for an alias between them
MIN_WATCHED_DAYS = 1.5  # of such photometry stand in for the nights and the span
MIN_CHANGE = 1e-4  # of the flux; no survey measures less
POSSIBLE_PERIODS_DAYS = (0.01, 10_000.0)
MIN_ORBITS = 3.0  # within the span, unless the period is given
MIN_WATCHED_ORBITS, WATCHED_SHARE = 2.0, 0.7  # will do if this share of the span has no gaps
SKY_CYCLES_DAYS = {"Moon": 29.5306, "seasons": 365.2422}
SKY_TURNS = 0.15
MIN_ECLIPSES = 3
PLAIN_SHARE_OF_DEPTH = 0.25
MIN_TURNS_APART = 0.15
MIN_COVERAGE = 0.6
CLEAR_ECLIPSE_SIGMAS = 3.0  # shallower ones are not seen one by one, but only in the fold
COARSE_TIME_DAYS = 0.25  # the step of a Julian date in 32 bits; whole and half days are on the same grid
ON_GRID = 0.95  # leaves room for the barycentric correction


def why_not_searchable(curve: LightCurve) -> str | None:
    """Why the curve cannot be searched as it stands, or None if it can."""
    series = searchable_series(curve)
    return series if isinstance(series, str) else None


def searchable_series(curve: LightCurve) -> Series | str:
    """The curve, ready to search, or the reason why it is not."""
    if curve.is_difference:
        return "the reference image has no star here, so the total flux that eclipses need is unknown"
    series = prepare(curve)
    if series is None or series.n_detections < MIN_DETECTIONS:
        if np.count_nonzero(curve.flux_njy <= 0) >= MIN_DETECTIONS:
            return "the flux is zero or negative; give the star's total flux, not its difference from a reference"
        detections = 0 if series is None else series.n_detections
        return f"only {detections} usable detections among {len(curve)} epochs; {MIN_DETECTIONS} are needed"
    if len(series) < MIN_EPOCHS:
        return f"only {len(series)} usable epochs, limits included; {MIN_EPOCHS} are needed"
    if series.flux.max() - series.flux.min() < MIN_CHANGE:
        return "the brightness is the same at every epoch; check that the right column was read"
    reason = _why_ambiguous(series) if curve.period_days is None else _why_not_foldable(series, curve.period_days)
    return reason or series


def check_period_range(period_range_days: tuple[float, float]) -> None:
    (low, high), (shortest, longest) = period_range_days, POSSIBLE_PERIODS_DAYS
    if not shortest <= low < high <= longest:
        raise RochelobeError(
            f"cannot search periods from {low:g} to {high:g} days: "
            f"give the shorter first, and both between {shortest:g} and {longest:g}"
        )


def why_not_covered(series: Series, candidate: np.void, period_given: bool) -> str | None:
    """The reason why a fold that looks like a binary's cannot be trusted yet, or None if it can."""
    period = f"{1 / candidate['frequency']:.6g} days"
    if candidate["coverage"] < MIN_COVERAGE - 1e-6:
        return f"epochs cover {candidate['coverage']:.0%} of the phase at {period}; {MIN_COVERAGE:.0%} is needed"
    orbits = candidate["frequency"] * series.span_days
    is_watched = _watched_days(series.days) > WATCHED_SHARE * series.span_days
    if not period_given and orbits < (MIN_WATCHED_ORBITS if is_watched else MIN_ORBITS):
        return f"the epochs span {orbits:.1f} orbits of {period}; {MIN_ORBITS:.0f} are needed"
    for name, cycle_days in SKY_CYCLES_DAYS.items():
        if not period_given and min(abs(orbits - series.span_days / cycle_days / n) for n in (1, 2)) < SKY_TURNS:
            return f"the dips keep step with the {name}, so they may be the sky's; give the period if it is the star's"
    is_clear = candidate["model"][PRIMARY] > CLEAR_ECLIPSE_SIGMAS * np.sqrt(candidate["robust_variance"])
    n_faint, n_dips = _faint_epochs(series, candidate)
    is_traced = period_given and is_watched and n_faint >= MIN_ECLIPSES
    needed = min(MIN_ECLIPSES, int(orbits)) if is_traced else MIN_ECLIPSES
    # Noise on the flank of a fitted eclipse can pass for one, so each must also have a plainly faint epoch.
    if is_clear and min(candidate["eclipses_seen"], n_dips) < needed:
        doubt = "they may be bad epochs" if period_given else "many periods would fit them"
        return f"fewer than {needed} eclipses were seen, and {doubt}"
    return None


def _faint_epochs(series: Series, candidate: np.void) -> tuple[int, int]:
    """How many are plainly faint, and in how many separate dips."""
    primary, _, maximum = candidate["extremes"].tolist()
    faint_flux = maximum - PLAIN_SHARE_OF_DEPTH * (maximum - primary)
    return _count_below(series.days, series.flux, faint_flux, candidate["frequency"])


@loop
def _count_below(days: Floats, flux: Floats32, faint_flux: float, frequency: float) -> tuple[int, int]:
    n_faint, n_dips, last_day = 0, 1, np.inf
    for i in range(len(days)):
        if np.float32(1) + flux[i] < faint_flux:
            n_dips += (days[i] - last_day) * frequency > MIN_TURNS_APART
            n_faint, last_day = n_faint + 1, days[i]
    return n_faint, n_dips


@loop
def _watched_days(days: Floats) -> float:
    total = 0.0
    for i in range(1, len(days)):
        gap = days[i] - days[i - 1]
        total += gap if gap < WATCHED_GAP_DAYS else 0.0
    return total


@loop
def _is_on_grid(days: Floats) -> bool:
    allowed = (1 - ON_GRID) * len(days)
    for day in days:
        allowed -= 1 - np.cos((day - days[0]) * (2 * np.pi / COARSE_TIME_DAYS))
        if allowed <= 0:
            return False
    return True


def _why_ambiguous(series: Series) -> str | None:
    if _watched_days(series.days) >= MIN_WATCHED_DAYS:
        return None
    if series.n_nights < MIN_NIGHTS:
        return f"observed on only {series.n_nights} nights; {MIN_NIGHTS} are needed to rule out aliases, or a period"
    if series.span_days < MIN_SPAN_DAYS:
        return f"the epochs span only {series.span_days:.1f} days; {MIN_SPAN_DAYS:.0f} are needed, or a period"
    if _is_on_grid(series.days):
        return (
            "the times are all whole quarters of a day apart, which aliases fit equally; give exact ones, or a period"
        )
    return None


def _why_not_foldable(series: Series, period_days: float) -> str | None:
    shortest, longest = POSSIBLE_PERIODS_DAYS
    if not shortest <= period_days <= longest:
        return f"the given period, {period_days} days, is not between {shortest} and {longest:.0f} days"
    if series.span_days < period_days:
        return f"the epochs span {series.span_days:.2f} days, less than the given period"
    return None
