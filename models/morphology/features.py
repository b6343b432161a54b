"""What the networks see of searches. Nothing here tells of band names, dates, apparent magnitude or quoted errors.

A whole batch is worked out at once, a row for each candidate of each search, since one search's arrays are tiny.
"""

from collections.abc import Sequence

import numpy as np

from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.candidates import CANDIDATE
from rochelobe.filters.search.folding import Folded
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.periods import MAX_PAIRS, Search
from rochelobe.schemas.arrays import Floats, Floats32, Ints

FEATURES_VERSION = 1  # raise it with any change to these numbers or the search's: stored models then no longer fit
CANDIDATES = 2 * MAX_PAIRS
FOLD_BINS = 96
QUANTILES = np.array([0.0, 0.03, 0.1, 0.25, 0.75, 0.9, 1.0])
TREND_EPOCHS = 9
MAX_EFFECTIVE_EPOCHS = 600  # the networks were shown no longer curves
MAX_EPOCHS_A_NIGHT = 4
MANY_ORBITS = 30
TINY = 1e-4

# A light curve as a whole. All after `spread` are in units of it.
CURVE = np.dtype(
    [
        *((name, "f8") for name in ("time_stretch", "period_given", "span_days", "count", "effective_count")),
        *((name, "f8") for name in ("limit_share", "brightened_share", "spread")),
        *((name, "f8") for name in ("skewness", "kurtosis", "trend_variance", "night_correlation", "clipped")),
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
        *_curve_columns(curves),
    ]
    present = np.arange(CANDIDATES) < counts[:, None]
    features = np.zeros((*present.shape, len(columns)), np.float32)
    features[present] = np.array(columns).T
    return [features, present.astype(np.float32)]


def smoothest(search: Search) -> int:
    """The candidate that would be the period if the star were pulsating or spotted."""
    return 2 * int(search.candidates["harmonic_variance"][::2].argmin())


def summary_features(search: Search, features: Floats32, row: int, probability: float) -> Floats32:
    """The chosen candidate, its half or double, the pulsating star's candidate, and how sure the choice is."""
    odds = np.log((probability + 0.01) / (1.01 - probability))
    return np.concatenate([features[row], features[row ^ 1], features[smoothest(search)], [odds]], dtype=np.float32)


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
    independent = count if search.period_given else MAX_EPOCHS_A_NIGHT * series.n_nights
    brightened = np.count_nonzero((series.flux > 0) & ~series.is_limit)
    spread, *moments = _moments(series.days, search.flux, series.weight)
    ordered = np.sort(search.flux)
    median, quantiles = float(ordered[count // 2]), ordered[np.rint(QUANTILES * (count - 1)).astype(int)].tolist()
    return [
        *(
            search.time_stretch,
            search.period_given,
            series.span_days,
            count,
            min(count, independent, MAX_EFFECTIVE_EPOCHS),
        ),
        *(series.n_limits / count, brightened / series.n_detections, spread),
        *moments,
        float(series.flux.max() - ordered[-1]) / spread,
        *[(flux - median) / spread for flux in quantiles],
    ]


@kernel
def _moments(days: Floats, flux: Floats32, weight: Floats32) -> tuple[float, float, float, float, float]:
    """The spread, and the four fields of `CURVE` after it."""
    count, mean = len(flux), 0.0
    for i in range(count):
        mean += weight[i] * np.float64(flux[i]) / count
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
        np.log(np.minimum(np.abs(frequency - np.round(frequency)), 0.05) + 0.002),  # near a daily alias
        np.log(np.minimum(np.abs(2 * frequency - np.round(2 * frequency)), 0.05) + 0.002),
        *np.sqrt(candidates["clumping"].T),
        candidates["coverage"],
    ]


def _shape_columns(candidates: np.ndarray, spread: Floats, time_stretch: Floats) -> list[Floats]:
    model, errors = candidates["model"], candidates["errors"]
    primary, secondary, maximum = candidates["extremes"].T
    depth = np.maximum(np.log(maximum / primary), 0) + 0.01
    return [
        np.log(depth),
        np.clip(np.log(maximum / secondary) / depth, -1, 2),
        np.arcsinh(np.log(maximum / secondary) / 0.03),
        np.arcsinh(np.log(secondary / primary) / 0.03),
        model[:, fit.LOG_WIDTH],
        model[:, fit.LOG_WIDTH] + np.log(time_stretch / np.abs(candidates["frequency"])),
        np.log(np.abs(model[:, fit.SEPARATION] - 0.5) + 0.005),
        np.arcsinh(model[:, fit.WAVE] / 0.01),
        *np.arcsinh(model[:, fit.PRIMARY : fit.WAVE + 1].T / spread),
        *np.arcsinh((model / (errors + TINY))[:, fit.PRIMARY : fit.WAVE + 1].T),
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


def _curve_columns(curves: np.ndarray) -> list[Floats]:
    return [
        np.log(curves["spread"]),
        np.log(curves["effective_count"]),
        curves["limit_share"],
        np.ceil(curves["limit_share"]),
        curves["brightened_share"],
        curves["period_given"],
        *np.arcsinh(curves["quantiles"].T),
        np.arcsinh(curves["skewness"]),
        np.log(curves["kurtosis"] + 1),
        np.arcsinh(curves["clipped"]),
        np.log(curves["trend_variance"] + 0.02),
        np.tanh(curves["night_correlation"]),
    ]
