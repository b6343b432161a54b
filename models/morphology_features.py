"""What the networks see of a search. Nothing here tells of band names, dates, apparent magnitude or quoted errors."""

import numpy as np

from rochelobe.filters import eclipse_fit as fit
from rochelobe.filters.folding import Folded, extremes
from rochelobe.filters.period_search import MAX_PAIRS, Search
from rochelobe.schemas.arrays import Floats, Floats32

FEATURES_VERSION = 1  # raise it with any change here or in the search: stored models then no longer fit
CANDIDATES = 2 * MAX_PAIRS
FOLD_BINS = 96
QUANTILES = np.array([0.0, 0.03, 0.1, 0.25, 0.75, 0.9, 1.0])
TREND_EPOCHS = 9
MAX_EFFECTIVE_EPOCHS = 600  # the networks were shown no longer curves
MAX_EPOCHS_A_NIGHT = 4
MANY_ORBITS = 30
TINY = 1e-4


def candidate_features(search: Search) -> Floats32:
    """A row for each candidate: its own fit, its standing among the others, and the curve as a whole."""
    candidates, weight = search.candidates, search.series.weight
    flux = search.flux.astype(float)
    flux -= np.dot(weight, flux) / len(flux)
    spread = float(np.sqrt(np.dot(weight, flux**2) / len(flux))) + TINY
    epochs = effective_epochs(search)
    columns = [
        *_period_columns(search),
        *_shape_columns(candidates, spread, search.haste),
        *_evidence_columns(candidates, epochs / len(flux)),
        *_merit_columns(candidates, spread, epochs),
        *_harmonic_columns(candidates, spread, epochs),
    ]
    whole = _curve_features(search, flux / spread, spread, epochs)
    features = np.empty((len(candidates), len(columns) + len(whole)), np.float32)
    features[:, : len(columns)], features[:, len(columns) :] = np.array(columns).T, whole
    return features


def effective_epochs(search: Search) -> int:
    """A night's hundredth epoch says little that is new about the period: one cloud can dim them all."""
    independent = len(search.series) if search.period_given else MAX_EPOCHS_A_NIGHT * search.series.n_nights
    return min(len(search.series), independent, MAX_EFFECTIVE_EPOCHS)


def smoothest(search: Search) -> int:
    """The candidate that would be the period if the star were pulsating or spotted."""
    return 2 * int(np.argmin(search.candidates["harmonic_variance"][::2]))


def summary_features(search: Search, features: Floats32, row: int, probability: float) -> Floats32:
    """The chosen candidate, its half or double, the pulsating star's candidate, and how sure the choice is."""
    odds = np.log((probability + 0.01) / (1.01 - probability))
    return np.append(features[[row, row ^ 1, smoothest(search)]], np.float32(odds))


def fold_features(folded: Folded) -> Floats32:
    """Two channels over one turn, primary minimum in the centre: flux with its gaps bridged, and the weight of data."""
    flux, weight = folded.binned(FOLD_BINS)
    filled = np.flatnonzero(weight)
    bridged = np.interp(np.arange(FOLD_BINS), filled, flux[filled], period=FOLD_BINS)
    channels = np.stack([np.minimum(bridged, 2), weight / (weight + 1)], axis=1)
    return np.roll(channels, FOLD_BINS // 2, axis=0).astype(np.float32)


def _period_columns(search: Search) -> list[Floats]:
    frequency = np.abs(search.candidates["frequency"])
    return [
        np.log(search.haste / frequency),
        np.resize([0.0, 1.0], len(frequency)),
        np.log(np.minimum(frequency * search.series.span_days, MANY_ORBITS)),
        np.log(np.minimum(np.abs(frequency - np.round(frequency)), 0.05) + 0.002),  # near a daily alias
        np.log(np.minimum(np.abs(2 * frequency - np.round(2 * frequency)), 0.05) + 0.002),
        *np.sqrt(search.candidates["clumping"].T),
        search.candidates["coverage"],
    ]


def _shape_columns(candidates: np.ndarray, spread: float, haste: float) -> list[Floats]:
    model, errors = candidates["model"], candidates["errors"]
    primary, secondary, maximum = extremes(model)
    depth = np.maximum(np.log(maximum / primary), 0) + 0.01
    return [
        np.log(depth),
        np.clip(np.log(maximum / secondary) / depth, -1, 2),
        np.arcsinh(np.log(maximum / secondary) / 0.03),
        np.arcsinh(np.log(secondary / primary) / 0.03),
        model[:, fit.LOG_WIDTH],
        model[:, fit.LOG_WIDTH] + np.log(haste / np.abs(candidates["frequency"])),
        np.log(np.abs(model[:, fit.SEPARATION] - 0.5) + 0.005),
        np.arcsinh(model[:, fit.WAVE] / 0.01),
        *np.arcsinh(model[:, fit.PRIMARY : fit.WAVE + 1].T / spread),
        *np.arcsinh((model / (errors + TINY))[:, fit.PRIMARY : fit.WAVE + 1].T),
        np.arcsinh(
            (model[:, fit.PRIMARY] - model[:, fit.SECONDARY])
            / (np.hypot(errors[:, fit.PRIMARY], errors[:, fit.SECONDARY]) + TINY)
        ),
    ]


def _evidence_columns(candidates: np.ndarray, effective_share: float) -> list[Floats]:
    counts = ("in_primary", "in_secondary", "eclipses_denied", "stray_dips", "stray_flares")
    return [
        *np.log1p(np.array([candidates[name] for name in counts]) * effective_share),
        np.log1p(np.minimum(candidates["eclipses_seen"], MANY_ORBITS)),
        np.log(candidates["primary_misfit"] / candidates["variance"] + 0.1),
        np.tanh(candidates["residual_correlation"]),
    ]


def _merit_columns(candidates: np.ndarray, spread: float, epochs: int) -> list[Floats]:
    """Each measure of misfit is in effect a log-likelihood an epoch."""
    variances = [candidates[name] for name in ("variance", "robust_variance", "harmonic_variance")]
    squares = [candidates[name] ** 2 for name in ("absolute_residual", "harmonic_absolute_residual")]
    misfit = np.log(np.array(variances + squares) / spread**2 + TINY)
    behind_best = misfit - misfit.min(axis=1, keepdims=True)
    behind_sibling = misfit - misfit[:, np.arange(len(candidates)) ^ 1]
    behind_harmonics = misfit[[0, 3]] - misfit[[2, 4]]
    return [
        *misfit,
        *np.arcsinh(np.concatenate([behind_best, behind_sibling, behind_harmonics]) * epochs / 4),
        np.arcsinh(misfit[0] * epochs / 40),
        *np.arcsinh(behind_harmonics * 10),
    ]


def _harmonic_columns(candidates: np.ndarray, spread: float, epochs: int) -> list[Floats]:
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


def _curve_features(search: Search, scaled: Floats, spread: float, epochs: int) -> list[float]:
    series, count = search.series, len(scaled)
    ordered = np.sort(scaled)
    quantiles = ordered[np.round(QUANTILES * (count - 1)).astype(int)] - ordered[count // 2]
    sums = np.cumsum(scaled)
    trend = (sums[TREND_EPOCHS:] - sums[:-TREND_EPOCHS]) / TREND_EPOCHS
    apart = np.diff(series.days) > 0.5
    brightened = np.count_nonzero((series.flux > 0) & ~series.is_limit)
    return [
        np.log(spread),
        np.log(epochs),
        series.n_limits / count,
        float(series.n_limits > 0),
        brightened / series.n_detections,
        float(search.period_given),
        *np.arcsinh(quantiles),
        np.arcsinh(np.dot(series.weight, scaled**3) / count),
        np.log(np.dot(series.weight, scaled**4) / count + 1),
        np.arcsinh((series.flux.max() - search.flux.max()) / spread),
        np.log(np.dot(trend, trend) / len(trend) + 0.02),
        np.tanh(np.dot(scaled[1:] * apart, scaled[:-1]) / (np.count_nonzero(apart) + 1)),
    ]
