"""The many ways in which an alert stream might have shown one star: short, sparse, split into bands, censored."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rochelobe.filters.gate import MIN_DETECTIONS, MIN_EPOCHS
from rochelobe.models.simulation.observing import DETECTION_SIGMAS, REFERENCE_SCATTER, ZTF_MAG_RANGE, censor
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.astro.passbands import blueness_of
from rochelobe.schemas.light_curve import LightCurve

MATURE_SPAN_DAYS = 1500.0
MATURE_EPOCHS = 150
# Ranges of span and of epochs: a mature history, a thin one, any other, and the whole of an archive's curve.
WINDOWS = (((900, 1800), (105, 195)), ((700, 1800), (28, 100)), ((120, 3000), (25, 500)), ((3500, 7000), (400, 1500)))
WINDOW_EDGES = (0.35, 0.62, 0.82)
NEUTRAL_BANDS = np.array([f"band {number}" for number in range(6)])
BAND_SETS = ("gr", "gr", "gr", "gri", "VI", "co", "ri", "ugrizy")
ONE_BAND_SHARE = 0.3
UNNAMED_SHARE = 0.15
COLOURED_SHARE = 0.25
STEP_SHARE = 0.17
STEP_RANGE_MAG = (0.03, 0.45)
ONE_BAND_STEP_SHARE = 0.25
KNOWN_STEP_SHARE = 0.15
DRIFT_SHARE = 0.03
AMPLITUDE_SCATTER = 0.1  # between bands
STAR_AMPLITUDE_SCATTER = 0.05
PERIOD_SCATTER = 0.04
CENSORED_SHARE = 0.48
PLAIN_ALERT_SHARE = 0.55
PLAIN_ALERT_FLOOR = 0.03
# Some alert only near their extremes, where a wave's troughs look like eclipses unless its crests are noticed.
SELDOM_SHARE, SELDOM_RANGE, EXTREME_QUANTILE = 0.2, (0.45, 0.9), 0.97
ERROR_SCALE_RANGE = (0.15, 1.5)  # the surveys that we train on quote larger errors than ZTF's
LIMITS_LOST_SHARE = 0.3  # as in a table of detections alone
MISSED_SHARE = (0.3, 0.35)  # of histories, and at most of their detections
OUTLIER_SHARE = (0.3, 0.05)  # of histories, and at most of their epochs
OUTLIER_SIZE = 0.25
HISTORY_DAYS = 30.0
STACKED_EPOCHS = 15


def thin(rng: Generator, curve: LightCurve, span_days: float, epochs: int) -> LightCurve:
    """At most `epochs` from a window of `span_days`, which is likelier to lie where the epochs are dense."""
    order = np.argsort(curve.mjd, kind="stable")
    mjd = curve.mjd[order]
    ends = np.searchsorted(mjd, mjd + span_days, side="right")
    counts = ends - np.arange(len(mjd))
    start = rng.choice(np.flatnonzero(counts >= 0.7 * counts.max()))
    return curve.select(np.sort(rng.permutation(order[start : ends[start]])[:epochs]))


def best_band(curve: LightCurve) -> LightCurve:
    names, counts = np.unique(curve.band, return_counts=True)
    return curve.select(curve.band == names[counts.argmax()])


def deal_into_bands(rng: Generator, curve: LightCurve, bands: int, amplitude_scatter: float = 0.0) -> LightCurve:
    """Their names imply no colour."""
    band = rng.integers(bands, size=len(curve))
    return replace(_stretched(curve, rng.normal(0, amplitude_scatter, bands)[band]), band=NEUTRAL_BANDS[band])


def deal_into_colours(rng: Generator, curve: LightCurve, chromaticity: float) -> LightCurve:
    """Into named bands, with an amplitude that grows by a factor of e ** `chromaticity` from i to g."""
    names = np.array(list(BAND_SETS[rng.integers(len(BAND_SETS))]))
    band, blueness = rng.integers(len(names), size=len(curve)), np.array([blueness_of(name) for name in names])
    return replace(_stretched(curve, np.expm1(chromaticity * (blueness - blueness.mean()))[band]), band=names[band])


def _stretched(curve: LightCurve, excess: Floats) -> LightCurve:
    stretch = np.abs(curve.flux_njy / np.nanmedian(curve.flux_njy)) ** excess
    return replace(curve, flux_njy=curve.flux_njy * stretch)


def varied(rng: Generator, curve: LightCurve, is_binary: bool) -> LightCurve:
    """Another star much like this one. An orbit may also run backwards, which a pulsation cannot."""
    if is_binary and rng.random() < 0.5:
        curve = replace(curve, mjd=np.ceil(curve.mjd.min() + curve.mjd.max()) - curve.mjd)
    return _stretched(curve, np.full(len(curve), rng.normal(0, STAR_AMPLITUDE_SCATTER)))


def sparse_view(rng: Generator, curve: LightCurve) -> LightCurve:
    """What a few years of a survey give, in two bands."""
    return deal_into_bands(rng, thin(rng, best_band(curve), MATURE_SPAN_DAYS, MATURE_EPOCHS), 2)


def random_window(rng: Generator, curve: LightCurve, chromaticity: float | None = None) -> LightCurve:
    """A curve of one band may be dealt into named ones, if its class has a known `chromaticity`."""
    spans, counts = WINDOWS[int(np.searchsorted(WINDOW_EDGES, rng.random()))]
    span_days, epochs = log_uniform(rng, *spans), round(log_uniform(rng, *counts))
    if (curve.band != curve.band[:1]).any() and rng.random() > ONE_BAND_SHARE:
        window = thin(rng, curve, span_days, epochs)
        return replace(window, band=np.char.add("band ", window.band)) if rng.random() < UNNAMED_SHARE else window
    window = thin(rng, best_band(curve), span_days, epochs)
    if chromaticity is not None and rng.random() < COLOURED_SHARE:
        return deal_into_colours(rng, window, chromaticity)
    return deal_into_bands(rng, window, rng.choice([1, 1, 2, 2, 2, 3]), AMPLITUDE_SCATTER * (rng.random() < 0.3))


def with_step(rng: Generator, curve: LightCurve, quantiles: tuple[float, float] = (0.03, 0.97)) -> LightCurve:
    """A new zero point from some date on, in all bands or in one. The curve may name it as a new group."""
    later = curve.mjd > np.quantile(curve.mjd, rng.uniform(*quantiles))
    if rng.random() < ONE_BAND_STEP_SHARE:
        later &= curve.band == rng.choice(curve.band)
    stepped = _dimmed(curve, later * rng.choice([-1, 1]) * rng.uniform(*STEP_RANGE_MAG))
    return replace(stepped, zero_point_group=later.astype(np.int64)) if rng.random() < KNOWN_STEP_SHARE else stepped


def maybe_moving(rng: Generator, curve: LightCurve) -> LightCurve:
    """Now and then with a step, with two, or with a slow drift."""
    dice = rng.random()
    if dice < DRIFT_SHARE:
        turns = (curve.mjd - curve.mjd.min()) / (np.ptp(curve.mjd) + 1) * rng.uniform(0.2, 1.2) + rng.random()
        return _dimmed(curve, log_uniform(rng, 0.01, 0.2) * np.sin(2 * np.pi * turns))
    for _ in range((dice < DRIFT_SHARE + STEP_SHARE) + (dice < DRIFT_SHARE + STEP_SHARE / 8)):
        curve = with_step(rng, curve)
    return curve


def _dimmed(curve: LightCurve, mag: Floats) -> LightCurve:
    factor = 10 ** (-0.4 * mag)
    return replace(curve, flux_njy=curve.flux_njy * factor, flux_err_njy=curve.flux_err_njy * factor)


def slowed(rng: Generator, curve: LightCurve, period_days: float, new_period: float, mjd: Floats) -> LightCurve:
    """At each of some of the times, the star's own measurement that is nearest in phase, for a far longer period."""
    curve = best_band(curve)
    mjd, own_phase = rng.permutation(mjd)[: len(curve) * 2 // 3], curve.mjd / period_days % 1
    by_phase = np.argsort(own_phase)
    nearest = own_phase[by_phase].searchsorted((mjd / new_period + rng.random()) % 1) + rng.integers(-2, 2, len(mjd))
    return replace(curve.select(by_phase[nearest % len(curve)]), mjd=mjd)


def on_other_cadence(
    rng: Generator, curve: LightCurve, period_days: float, mjd: Floats, new_period: float | None = None
) -> tuple[LightCurve, float]:
    """The star's own measurements moved to the times nearest in phase, by default at a slightly different period.

    Classes go with surveys, so a network that saw each star only on its own cadence could learn the cadence.
    """
    curve = best_band(curve)
    new_period = new_period or period_days * rng.lognormal(0, PERIOD_SCATTER)
    curve = curve.select(rng.permutation(len(curve))[: len(mjd)])
    mjd = rng.permutation(mjd)[: len(curve)]
    own_phase, new_phase = curve.mjd / period_days % 1, mjd / new_period % 1
    by_phase = np.argsort(new_phase)
    curve = curve.select(np.argsort(own_phase))
    return replace(curve, mjd=mjd[by_phase] + (np.sort(own_phase) - new_phase[by_phase]) * new_period), new_period


def plain_alerts(rng: Generator, curve: LightCurve) -> LightCurve:
    """Detections where the star is five sigma from a stack of its epochs, and limits that may be too hopeful."""
    reference = np.empty(len(curve))
    for band in np.unique(curve.band):
        stack = rng.choice(curve.flux_njy[curve.band == band], STACKED_EPOCHS)
        reference[curve.band == band] = stack.mean() * rng.normal(1, REFERENCE_SCATTER)
    if rng.random() < SELDOM_SHARE:
        extreme = np.quantile(np.abs(curve.flux_njy / reference - 1), EXTREME_QUANTILE)
        curve = replace(curve, flux_err_njy=reference * extreme * rng.uniform(*SELDOM_RANGE) / DETECTION_SIGMAS)
    threshold = np.fmax(DETECTION_SIGMAS * curve.flux_err_njy, PLAIN_ALERT_FLOOR * reference)
    missed = rng.random(len(curve)) < rng.uniform(0, 0.08)
    hidden = curve.is_limit | missed | (np.abs(curve.flux_njy - reference) <= threshold)
    limit = threshold * 10 ** rng.uniform(-1.0 * (rng.random() < 0.75), 0, len(curve))
    flux, error = np.where(hidden, reference, curve.flux_njy), np.where(hidden, limit, curve.flux_err_njy)
    alerts = replace(curve, flux_njy=flux, flux_err_njy=error, is_limit=hidden)
    return _only_reported(alerts) if rng.random() < 0.75 else alerts


def messy_alerts(rng: Generator, curve: LightCurve) -> LightCurve:
    """Alerts as they really come: an imperfect reference, bad subtractions and missed detections."""
    precise = replace(curve, flux_err_njy=curve.flux_err_njy * log_uniform(rng, *ERROR_SCALE_RANGE))
    spoilt = np.where(_sometimes(rng, len(curve), *OUTLIER_SHARE), rng.normal(0, OUTLIER_SIZE, len(curve)), 0)
    alerts = censor(rng, replace(precise, flux_njy=curve.flux_njy * np.exp(spoilt)), rng.uniform(*ZTF_MAG_RANGE))
    if alerts.is_limit.all() or not alerts.is_limit.any():
        return alerts
    # A missed detection is a copy of one of its band's limits.
    source = np.arange(len(alerts))
    missed = _sometimes(rng, len(alerts), *MISSED_SHARE)
    for band in np.unique(alerts.band[alerts.is_limit]):
        rows = missed & (alerts.band == band)
        source[rows] = rng.choice(np.flatnonzero(alerts.is_limit & (alerts.band == band)), rows.sum())
    alerts = replace(alerts.select(source), mjd=alerts.mjd)
    return alerts if rng.random() < 0.5 else _only_reported(alerts)


def maybe_censored(rng: Generator, curve: LightCurve) -> LightCurve:
    if rng.random() > CENSORED_SHARE:
        return curve
    alerts = plain_alerts(rng, curve) if rng.random() < PLAIN_ALERT_SHARE else messy_alerts(rng, curve)
    if np.count_nonzero(~alerts.is_limit) < MIN_DETECTIONS:
        alerts = messy_alerts(rng, curve)
    detections = np.count_nonzero(~alerts.is_limit)
    if detections >= MIN_EPOCHS and rng.random() < LIMITS_LOST_SHARE:
        return alerts.select(~alerts.is_limit)
    return alerts if detections >= MIN_DETECTIONS and len(alerts) >= MIN_EPOCHS else curve


def _sometimes(rng: Generator, count: int, share_of_curves: float, most_epochs: float) -> Bools:
    return rng.random(count) < (rng.uniform(0, most_epochs) if rng.random() < share_of_curves else 0)


def _only_reported(alerts: LightCurve) -> LightCurve:
    """A limit is told only by an alert within the next month."""
    detected = np.append(np.sort(alerts.mjd[~alerts.is_limit]), np.inf)
    return alerts.select(detected[np.searchsorted(detected, alerts.mjd)] - alerts.mjd <= HISTORY_DAYS)
