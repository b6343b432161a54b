"""Which alerts are worth storing, and for how long.

There is no cut on real-bogus scores or on the sign of the difference: those are made for transients, and would
throw away a quarter of a binary's detections and nearly all of its eclipses.
"""

import math
from collections.abc import Sequence
from enum import Enum

import numpy as np

from rochelobe.schemas.alerts.alert import LIMIT_BOUND_SIGMAS, Alert, read_histories
from rochelobe.schemas.alerts.differences import differences
from rochelobe.schemas.alerts.surveys import SURVEYS
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.history import History, Measurements

# For a source that the reference image lacks:
ONE_NIGHT_KEPT_DAYS = 60  # most are asteroids or artefacts
ONE_OUTBURST_KEPT_DAYS = 400  # most are supernovae; a dwarf nova has the next season to come back
FADED_SHARE = 0.4  # a magnitude below the outbursts before and after


class Skip(Enum):
    no_total_flux = "this alert schema (Rubin 7.x) has no total flux; schemas from 8.0 on do"
    asteroid = "the alert is on a known asteroid"
    no_reference_source = "the reference image has no known star there, and the difference is not positive"
    no_usable_epochs = "no epoch has a valid time, band and total flux"


def triage(alerts: Sequence[Alert]) -> list[History | Skip]:
    """Each alert's epochs, or why they are of no use."""
    skips = [_why_skipped(alert) for alert in alerts]
    histories = read_histories(alert for alert, skip in zip(alerts, skips, strict=True) if not skip)
    return [
        skip or (histories[alert] if len(histories[alert].epochs) else Skip.no_usable_epochs)
        for alert, skip in zip(alerts, skips, strict=True)
    ]


def _why_skipped(alert: Alert) -> Skip | None:
    if not alert.has_total_flux:
        return Skip.no_total_flux
    if alert.is_asteroid:
        return Skip.asteroid
    return None if alert.has_reference_source or alert.is_brighter else Skip.no_reference_source


def keep_days(history: History) -> float:
    """How long after its last alert a history is still of use. Infinite for a star, which is anything that repeats."""
    if not history.lacks_reference:
        return math.inf
    if np.ptp(history.detections["time_s"]) < DAY_S / 2:
        # Where the next alert would tell of this night again, there is no need to remember it.
        return 1 if SURVEYS[history.survey].history_days >= ONE_NIGHT_KEPT_DAYS else ONE_NIGHT_KEPT_DAYS
    if (measured := differences(history)) is None:  # most are bad subtractions
        return ONE_OUTBURST_KEPT_DAYS
    faint_mjd = np.concatenate([_between_outbursts(measured, band) for band in np.unique(measured.band)])
    # On two nights, since one bad night can miss a supernova.
    return math.inf if len(faint_mjd) and np.ptp(faint_mjd) > 0.5 else ONE_OUTBURST_KEPT_DAYS


def _between_outbursts(measured: Measurements, band: int) -> Floats:
    """When it was faint, over a day from either outburst. In one band: a supernova is always faint in some other."""
    rows = measured.band == band
    mjd, difference_njy = measured.mjd[rows], measured.difference_njy[rows]
    seen_njy = np.where(measured.is_detection[rows], np.fmax(difference_njy, 0), 0)
    sigmas = np.where(measured.is_limit[rows], 1, LIMIT_BOUND_SIGMAS)
    bound_njy = np.fmax(difference_njy, sigmas * measured.error_njy[rows])
    before_njy = np.append(0, np.maximum.accumulate(seen_njy))[mjd.searchsorted(mjd - 1)]
    after_njy = np.append(np.maximum.accumulate(seen_njy[::-1])[::-1], 0)[mjd.searchsorted(mjd + 1)]
    return np.compress((bound_njy > 0) & (bound_njy < FADED_SHARE * np.minimum(before_njy, after_njy)), mjd)
