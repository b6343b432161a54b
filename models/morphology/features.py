"""What the networks see of searches. Nothing here tells of dates, apparent magnitude or quoted errors.

A whole batch is worked out at once, a row for each candidate of each search, since one search's arrays are tiny.
"""

from collections.abc import Sequence

import numpy as np

from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.candidates import CANDIDATE
from rochelobe.filters.search.folding import Folded
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.least_squares import mean_of
from rochelobe.filters.search.periods import Search
from rochelobe.filters.search.proposals import MAX_PAIRS
from rochelobe.filters.search.shortlist import SAME_PEAK_TURNS
from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints
from rochelobe.schemas.loops import loop

FEATURES_VERSION = 3  # raise it with any change to these numbers or the search's: stored models then no longer fit
CANDIDATES = 2 * MAX_PAIRS
FOLD_BINS = 96
QUANTILES = np.array([0.0, 0.03, 0.1, 0.25, 0.75, 0.9, 1.0])
TREND_EPOCHS = 9
MAX_EFFECTIVE_EPOCHS = 600  # the networks were shown no longer curves
MAX_EPOCHS_A_NIGHT = 4
MANY_ORBITS = 30
WATCH_DAYS = 0.04  # in photometry without gaps, one epoch in each such stretch counts as independent
SHOULDER_PHASE = 0.13
# Amplitudes grow with blueness by about 0.1 in contact binaries and 0.5 in pulsating stars, with this scatter.
NEUTRAL_COLOUR, COLOUR_SPREAD, COLOUR_SCATTER = 0.3, 0.25, 0.08
TINY = 1e-4

# A light curve as a whole. All after `spread` are in units of it.
CURVE = np.dtype(
    [
        *((name, "f8") for name in ("time_stretch", "period_given", "span_days", "count", "effective_count")),
        *((name, "f8") for name in ("nights", "groups", "steps", "has_trend", "limit_share", "brightened_share")),
        *((name, "f8") for name in ("spread", "baseline_spread")),
        *((name, "f8") for name in ("skewness", "kurtosis", "trend_variance", "night_correlation", "clipped")),
        ("gap", "f8"),  # the widest, among middling fluxes: a table of detections alone lacks those of the reference
        ("quantiles", "f8", len(QUANTILES)),  # from the median
    ]
)


def candidate_features(searches: Sequence[Search]) -> list[Floats32]:
    """The ranker's inputs: `CANDIDATES` rows for each search, and which of them are filled.

    A row holds a candidate's own fit, its standing among the others, and the curve as a whole.
    """
    counts = np.array([len(search.candidates) for search in searches])
    candidates = np.concatenate([search.candidates.view(float) for search in searches]).view(CANDIDATE)
    curves = np.array([_measure_curve(search) for search in searches]).view(CURVE)[:, 0].repeat(counts)
    columns = [
        *_period_columns(candidates, curves),
        *_shape_columns(candidates, curves["spread"], curves["time_stretch"]),
        *_evidence_columns(candidates, curves["effective_count"] / curves["count"]),
        *_merit_columns(candidates, curves["spread"], curves["effective_count"], counts),
        *_harmonic_columns(candidates, curves["spread"], curves["effective_count"]),
        *_colour_columns(candidates),
        *_kinship_columns(candidates, curves["span_days"], counts),
        *_curve_columns(curves),
    ]
    present = np.arange(CANDIDATES) < counts[:, None]
    features = np.zeros((*present.shape, len(columns)), np.float32)
    features[present] = np.array(columns).T
    return [features, present.astype(np.float32)]


def summary_features(features: Floats32, row: int) -> Floats32:
    """The chosen candidate, and its half or double."""
    return np.concatenate([features[row], features[row ^ 1]])


def fold_features(folds: Sequence[Folded]) -> Floats32:
    """Two channels over one turn, primary minimum in the centre: flux with its gaps bridged, and the weight of data."""
    flux, weight = np.array([folded.binned(FOLD_BINS) for folded in folds]).swapaxes(0, 1)
    turn = np.arange(FOLD_BINS)
    bridged = [
        np.interp(FOLD_BINS + turn, filled.nonzero()[0], values[filled])
        for values, filled in zip(np.tile(flux, 3), np.tile(weight > 0, 3), strict=True)
    ]
    channels = np.stack([np.minimum(bridged, 2), weight / (weight + 1)], axis=2)
    return np.roll(channels, FOLD_BINS // 2, axis=1).astype(np.float32)


def _measure_curve(search: Search) -> list[float]:
    """The fields of `CURVE`."""
    series, count = search.series, len(search.series)
    # A night's hundredth epoch says little that is new about the period: one cloud can dim them all.
    watches, brightened = _count_epochs(series.days, series.flux, series.is_limit)
    independent = count if search.period_given else max(MAX_EPOCHS_A_NIGHT * series.n_nights, watches)
    spread, *moments = _moments(series.days, search.flux, series.weight)
    ranges = np.empty(3 + len(QUANTILES))
    _measure_ranges(np.sort(search.flux), series.flux, search.baseline.log_flux, ranges)
    baseline_spread, *others = (ranges / spread).tolist()
    return [
        *(
            search.time_stretch,
            search.period_given,
            series.span_days,
            count,
            min(count, independent, MAX_EFFECTIVE_EPOCHS),
        ),
        *(series.n_nights, series.n_groups, search.baseline.n_steps, search.baseline.has_trend),
        *(series.n_limits / count, brightened / series.n_detections),
        *(spread, baseline_spread, *moments, *others),
    ]


@loop
def _count_epochs(days: Floats, flux: Floats32, is_limit: Bools) -> tuple[int, int]:
    """The stretches of `WATCH_DAYS` that have one, and the detections above the level."""
    watches = brightened = 0
    for i in range(len(days)):
        watches += i == 0 or np.floor(days[i] / WATCH_DAYS) != np.floor(days[i - 1] / WATCH_DAYS)
        brightened += flux[i] > 0 and not is_limit[i]
    return watches, brightened


@loop
def _measure_ranges(ordered: Floats32, unclipped: Floats32, baseline: Floats32, ranges: Floats) -> None:
    """The fields `baseline_spread`, `clipped`, `gap` and `quantiles` of `CURVE`, in units of flux."""
    count = len(ordered)
    ranges[0], ranges[1], ranges[2] = baseline.max() - baseline.min(), unclipped.max() - ordered[-1], 0
    for i in range(count // 16 + 1, count + -count // 16):
        ranges[2] = max(ranges[2], ordered[i] - ordered[i - 1])
    for n, share in enumerate(QUANTILES):
        ranges[3 + n] = np.float64(ordered[round(share * (count - 1))]) - ordered[count // 2]


@kernel
def _moments(days: Floats, flux: Floats32, weight: Floats32) -> tuple[float, float, float, float, float]:
    """The spread, and the four fields of `CURVE` after it."""
    count, mean = len(flux), mean_of(flux, weight)
    second = third = fourth = window = trend = lagged = 0.0
    n_apart = 1
    for i in range(count):
        away = flux[i] - mean
        second += weight[i] * away**2 / count
        third += weight[i] * away**3 / count
        fourth += weight[i] * away**4 / count
        window += away
        if i >= TREND_EPOCHS:
            window -= flux[i - TREND_EPOCHS] - mean
            trend += (window / TREND_EPOCHS) ** 2 / (count - TREND_EPOCHS)
        if i and days[i] - days[i - 1] > 0.5:
            lagged += away * (flux[i - 1] - mean)
            n_apart += 1
    spread = np.sqrt(second) + TINY
    return spread, third / spread**3, fourth / spread**4, trend / spread**2, lagged / n_apart / spread**2


def _period_columns(candidates: np.ndarray, curves: np.ndarray) -> list[Floats]:
    frequency = np.abs(candidates["frequency"])
    return [
        np.log(curves["time_stretch"] / frequency),
        np.arange(len(frequency), dtype=float) % 2,
        np.log(np.minimum(frequency * curves["span_days"], MANY_ORBITS)),
        np.log(np.clip(frequency * curves["span_days"], MANY_ORBITS, 1e4)),
        np.log(np.minimum(np.abs(frequency - np.round(frequency)), 0.05) + 0.002),  # near a daily alias
        np.log(np.minimum(np.abs(2 * frequency - np.round(2 * frequency)), 0.05) + 0.002),
        *np.sqrt(candidates["clumping"].T),
        candidates["coverage"],
    ]


def _shape_columns(candidates: np.ndarray, spread: Floats, time_stretch: Floats) -> list[Floats]:
    model, errors = candidates["model"], candidates["errors"]
    primary, secondary, maximum = candidates["extremes"].T
    depth = np.maximum(np.log(maximum / primary), 0) + 0.01
    in_shoulder = np.maximum(1 - (SHOULDER_PHASE * np.exp(-model[:, fit.LOG_WIDTH])) ** 2, 0) ** 3
    shoulder = 1 + model[:, fit.LEVEL] - model[:, fit.PRIMARY] * in_shoulder
    shoulder -= model[:, fit.WAVE : fit.HUMP + 1] @ np.cos(np.array([4, 2]) * np.pi * SHOULDER_PHASE)
    _, twice_a_turn, _, four_times, *_ = candidates["harmonics"].T[::2] / maximum
    return [
        np.log(depth),
        2 - (primary + secondary) / maximum,
        np.arcsinh((1 - shoulder / maximum) / 0.03),
        np.arcsinh(twice_a_turn / 0.05),
        np.clip(four_times / np.minimum(twice_a_turn, -0.005), -0.5, 1.5),
        np.clip(np.log(maximum / secondary) / depth, -1, 2),
        np.arcsinh(np.log(maximum / secondary) / 0.03),
        np.arcsinh(np.log(secondary / primary) / 0.03),
        model[:, fit.LOG_WIDTH],
        model[:, fit.LOG_WIDTH] + np.log(time_stretch / np.abs(candidates["frequency"])),
        np.log(np.abs(model[:, fit.SEPARATION] - 0.5) + 0.005),
        np.arcsinh(model[:, fit.WAVE] / 0.01),
        *np.arcsinh(model[:, fit.PRIMARY : fit.HUMP + 1].T / spread),
        *np.arcsinh((model / (errors + TINY))[:, fit.PRIMARY : fit.HUMP + 1].T),
        np.arcsinh(
            (model[:, fit.PRIMARY] - model[:, fit.SECONDARY])
            / (np.hypot(errors[:, fit.PRIMARY], errors[:, fit.SECONDARY]) + TINY)
        ),
    ]


def _evidence_columns(candidates: np.ndarray, effective_share: Floats) -> list[Floats]:
    counts = ("in_primary", "in_secondary", "eclipses_denied", "stray_dips", "stray_flares")
    return [
        *np.log1p(np.array([candidates[name] for name in counts]) * effective_share),
        np.log1p(np.minimum(candidates["eclipses_seen"], MANY_ORBITS)),
        np.log(candidates["primary_misfit"] / candidates["variance"] + 0.1),
        np.tanh(candidates["residual_correlation"]),
        *np.arcsinh(candidates["flatness"].T * np.sqrt(effective_share)),
        np.log1p(candidates["amplitude_change"] * effective_share),
        np.log1p(candidates["phase_change"] * effective_share),
    ]


def _merit_columns(candidates: np.ndarray, spread: Floats, epochs: Floats, counts: Ints) -> list[Floats]:
    """Each measure of misfit is in effect a log-likelihood an epoch."""
    variances = [candidates[name] for name in ("variance", "robust_variance", "harmonic_variance")]
    squares = [candidates[name] ** 2 for name in ("absolute_residual", "harmonic_absolute_residual")]
    misfit = np.log(np.array(variances + squares) / spread**2 + TINY)
    behind_best = misfit - np.minimum.reduceat(misfit, counts.cumsum() - counts, axis=1).repeat(counts, axis=1)
    behind_sibling = misfit - misfit[:, np.arange(len(candidates)) ^ 1]
    behind_harmonics = misfit[[0, 3]] - misfit[[2, 4]]
    return [
        *misfit,
        *np.arcsinh(np.concatenate([behind_best, behind_sibling, behind_harmonics]) * epochs / 4),
        np.arcsinh(misfit[0] * epochs / 40),
        *np.arcsinh(behind_harmonics * 10),
    ]


def _harmonic_columns(candidates: np.ndarray, spread: Floats, epochs: Floats) -> list[Floats]:
    amplitudes = candidates["harmonics"].T
    sigmas = amplitudes[1::2] / np.sqrt(2 * candidates["harmonic_variance"] / epochs)
    waves = amplitudes[0::2] - 1j * amplitudes[1::2]
    # These phase differences do not depend on where the fold starts: they tell a sawtooth from a cusp.
    first, second, third, fourth = waves[:4] / spread
    skews = np.array([second * first.conj() ** 2, third * first.conj() ** 3, fourth * second.conj() ** 2])
    return [
        *np.arcsinh(4 * amplitudes / spread),
        np.log1p((sigmas**2).sum(axis=0)),
        *np.log(np.abs(waves[:3]) / spread + 0.03),
        *np.arcsinh(5 * skews.real),
        *np.arcsinh(5 * skews.imag),
    ]


def _colour_columns(candidates: np.ndarray) -> list[Floats]:
    """All zero unless two bands are known by name."""
    precision = candidates["colour_precision"] / (1 + candidates["colour_precision"] * COLOUR_SCATTER**2)
    share = precision / (precision + COLOUR_SPREAD**-2)
    excess = np.clip(candidates["colour"] - NEUTRAL_COLOUR, -2, 2)
    return [share, np.tanh(share * excess / 0.4), np.arcsinh(precision * excess * 0.4)]


def _kinship_columns(candidates: np.ndarray, span_days: Floats, counts: Ints) -> list[Floats]:
    """How often a period is listed, and whether it is a multiple or a fraction of the one that fits best."""
    present = np.arange(CANDIDATES) < counts[:, None]
    turns, variance = np.full((2, *present.shape), 1e12)
    turns[present], variance[present] = np.abs(candidates["frequency"]) * span_days, candidates["variance"]
    copies = np.count_nonzero(np.abs(turns[:, :, None] - turns[:, None]) < SAME_PEAK_TURNS, axis=2)[present]
    own, best = turns[present], np.take_along_axis(turns, variance.argmin(axis=1)[:, None], 1)[:, 0].repeat(counts)
    fast, slow = np.maximum(own, best), np.minimum(own, best) + TINY
    multiple = np.clip(np.rint(fast / slow), 1, 6)
    is_kin = np.abs(fast / multiple - slow) < SAME_PEAK_TURNS
    return [np.log(copies), is_kin * 1.0, is_kin * np.log(multiple) * np.sign(own - best)]


def _curve_columns(curves: np.ndarray) -> list[Floats]:
    return [
        np.log(curves["spread"]),
        np.log(curves["effective_count"]),
        np.log(np.clip(curves["nights"], 10, 300)),
        np.log((curves["groups"] + curves["steps"]) / curves["effective_count"] + 0.01),
        np.minimum(curves["steps"], 2),
        curves["has_trend"],
        np.arcsinh(curves["baseline_spread"]),
        curves["limit_share"],
        np.ceil(curves["limit_share"]),
        curves["brightened_share"],
        curves["period_given"],
        *np.arcsinh(curves["quantiles"].T),
        np.arcsinh(curves["skewness"]),
        np.log(curves["kurtosis"] + 1),
        np.arcsinh(curves["clipped"]),
        np.log(curves["gap"] + 0.05),
        np.log(curves["trend_variance"] + 0.02),
        np.tanh(curves["night_correlation"]),
    ]
