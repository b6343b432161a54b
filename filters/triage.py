"""Which alerts are worth storing.

There is no cut on real-bogus scores or on the sign of the difference: those are made for transients, and would
throw away a quarter of a binary's detections and nearly all of its eclipses.
"""

from collections.abc import Sequence
from enum import Enum

from rochelobe.schemas.alerts.alert import Alert, read_histories
from rochelobe.schemas.history import History


class Skip(Enum):
    no_total_flux = "this alert schema (Rubin 7.x) has no total flux; schemas from 8.0 on do"
    asteroid = "the alert is on a known asteroid"
    no_reference_source = "the reference image has no star at this position, so there is no total flux"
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
    return None if alert.has_reference_source else Skip.no_reference_source
