"""The many ways in which an alert stream might have shown one star: short, sparse, split into bands, censored."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from rochelobe.filters.gate import MIN_DETECTIONS, MIN_EPOCHS
from rochelobe.models.simulation.observing import DETECTION_SIGMAS, ZTF_MAG_RANGE, censor
from rochelobe.models.simulation.star import log_uniform
from rochelobe.schemas.arrays import Bools, Ints
from rochelobe.schemas.light_curve import LightCurve

SPAN_RANGE_DAYS = (150.0, 3000.0)
EPOCHS_RANGE = (MIN_EPOCHS, 500)
MATURE_SPAN_DAYS = 1500.0
MATURE_EPOCHS = 150
MATURE_SHARE = 0.5
ONE_BAND_SHARE = 0.6
AMPLITUDE_SCATTER = 0.1  # between bands
PERIOD_SCATTER = 0.04
CENSORED_SHARE = 0.45
IDEAL_ALERT_SHARE = 0.35
IDEAL_ALERT_FLOOR = 0.03
ERROR_SCALE_RANGE = (0.15, 1.5)  # the surveys that we train on quote larger errors than ZTF's
LIMITS_LOST_SHARE = 0.25
MISSED_SHARE = (0.3, 0.35)  # of histories, and at most of their detections
OUTLIER_SHARE = (0.3, 0.05)  # of histories, and at most of their epochs
OUTLIER_SIZE = 0.25
HISTORY_DAYS = 30.0


def select(curve: LightCurve, rows: Ints | Bools) -> LightCurve:
    columns = ("mjd", "band", "flux_njy", "flux_err_njy", "is_limit")
    return replace(curve, **{name: getattr(curve, name)[rows] for name in columns})


def thin(rng: Generator, curve: LightCurve, span_days: float, epochs: int) -> LightCurve:
    """At most `epochs` from a window of `span_days`, which is likelier to lie where the epochs are dense."""
    order = np.argsort(curve.mjd, kind="stable")
    mjd = curve.mjd[order]
    ends = np.searchsorted(mjd, mjd + span_days, side="right")
    counts = ends - np.arange(len(mjd))
    start = rng.choice(np.flatnonzero(counts >= 0.7 * counts.max()))
    return select(curve, np.sort(rng.permutation(order[start : ends[start]])[:epochs]))


def best_band(curve: LightCurve) -> LightCurve:
    names, counts = np.unique(curve.band, return_counts=True)
    return select(curve, curve.band == names[counts.argmax()])


def deal_into_bands(rng: Generator, curve: LightCurve, bands: int, amplitude_scatter: float = 0.0) -> LightCurve:
    band = rng.integers(bands, size=len(curve))
    level = np.abs(np.nanmedian(curve.flux_njy))
    stretch = np.abs(curve.flux_njy / level) ** rng.normal(0, amplitude_scatter, bands)[band]
    return replace(curve, band=np.array(list("grizyu"))[band], flux_njy=curve.flux_njy * stretch)


def sparse_view(rng: Generator, curve: LightCurve) -> LightCurve:
    """What a few years of a survey give, in two bands."""
    return deal_into_bands(rng, thin(rng, best_band(curve), MATURE_SPAN_DAYS, MATURE_EPOCHS), 2)


def random_window(rng: Generator, curve: LightCurve) -> LightCurve:
    mature = rng.random() < MATURE_SHARE
    span_days = MATURE_SPAN_DAYS * rng.uniform(0.6, 1.2) if mature else log_uniform(rng, *SPAN_RANGE_DAYS)
    epochs = MATURE_EPOCHS * rng.uniform(0.7, 1.3) if mature else log_uniform(rng, *EPOCHS_RANGE)
    if len(np.unique(curve.band)) > 1 and rng.random() > ONE_BAND_SHARE:
        return thin(rng, curve, span_days, round(epochs))
    window = thin(rng, best_band(curve), span_days, round(epochs))
    return deal_into_bands(rng, window, rng.choice([1, 2, 2, 2, 3]), AMPLITUDE_SCATTER * rng.integers(2))


def on_other_cadence(
    rng: Generator, curve: LightCurve, period_days: float, mjd: np.ndarray
) -> tuple[LightCurve, float]:
    """The star's own measurements moved to the times nearest in phase, at a slightly different period.

    Classes go with surveys, so a network that saw each star only on its own cadence could learn the cadence.
    """
    curve = best_band(curve)
    new_period = period_days * rng.lognormal(0, PERIOD_SCATTER)
    curve = select(curve, rng.permutation(len(curve))[: len(mjd)])
    mjd = rng.permutation(mjd)[: len(curve)]
    own_phase, new_phase = curve.mjd / period_days % 1, mjd / new_period % 1
    by_phase = np.argsort(new_phase)
    curve = select(curve, np.argsort(own_phase))
    return replace(curve, mjd=mjd[by_phase] + (np.sort(own_phase) - new_phase[by_phase]) * new_period), new_period


def ideal_alerts(curve: LightCurve) -> LightCurve:
    """Detections wherever the star is five sigma from its median, and true limits everywhere else."""
    reference = np.empty(len(curve))
    for band in np.unique(curve.band):
        reference[curve.band == band] = np.nanmedian(curve.flux_njy[curve.band == band])
    threshold = np.fmax(DETECTION_SIGMAS * curve.flux_err_njy, IDEAL_ALERT_FLOOR * reference)
    hidden = curve.is_limit | (np.abs(curve.flux_njy - reference) <= threshold)
    flux, error = np.where(hidden, reference, curve.flux_njy), np.where(hidden, threshold, curve.flux_err_njy)
    return replace(curve, flux_njy=flux, flux_err_njy=error, is_limit=hidden)


def messy_alerts(rng: Generator, curve: LightCurve) -> LightCurve:
    """Alerts as they really come: an imperfect reference, bad subtractions, missed detections and lost limits."""
    precise = replace(curve, flux_err_njy=curve.flux_err_njy * log_uniform(rng, *ERROR_SCALE_RANGE))
    spoilt = np.where(_sometimes(rng, len(curve), *OUTLIER_SHARE), rng.normal(0, OUTLIER_SIZE, len(curve)), 0)
    alerts = censor(rng, replace(precise, flux_njy=curve.flux_njy * np.exp(spoilt)), rng.uniform(*ZTF_MAG_RANGE))
    if alerts.is_limit.all() or not alerts.is_limit.any():
        return alerts
    if rng.random() < LIMITS_LOST_SHARE:
        return select(alerts, ~alerts.is_limit)
    # A missed detection is a copy of one of its band's limits.
    source = np.arange(len(alerts))
    missed = _sometimes(rng, len(alerts), *MISSED_SHARE)
    for band in np.unique(alerts.band[alerts.is_limit]):
        rows = missed & (alerts.band == band)
        source[rows] = rng.choice(np.flatnonzero(alerts.is_limit & (alerts.band == band)), rows.sum())
    alerts = replace(select(alerts, source), mjd=alerts.mjd)
    return alerts if rng.random() < 0.5 else _only_reported(alerts)


def maybe_censored(rng: Generator, curve: LightCurve) -> LightCurve:
    if rng.random() > CENSORED_SHARE:
        return curve
    alerts = ideal_alerts(curve) if rng.random() < IDEAL_ALERT_SHARE else messy_alerts(rng, curve)
    if np.count_nonzero(~alerts.is_limit) < MIN_DETECTIONS:
        alerts = messy_alerts(rng, curve)
    return alerts if np.count_nonzero(~alerts.is_limit) >= MIN_DETECTIONS and len(alerts) >= MIN_EPOCHS else curve


def _sometimes(rng: Generator, count: int, share_of_curves: float, most_epochs: float) -> Bools:
    return rng.random(count) < (rng.uniform(0, most_epochs) if rng.random() < share_of_curves else 0)


def _only_reported(alerts: LightCurve) -> LightCurve:
    """A limit is told only by an alert within the next month."""
    detected = np.append(np.sort(alerts.mjd[~alerts.is_limit]), np.inf)
    return select(alerts, detected[np.searchsorted(detected, alerts.mjd)] - alerts.mjd <= HISTORY_DAYS)
