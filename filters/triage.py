"""Which alerts are worth storing.

There is no cut on real-bogus scores or on the sign of the difference: those are made for transients, and would
throw away a quarter of a binary's detections and nearly all of its eclipses.
"""

from enum import Enum

from rochelobe.schemas.alert import Alert
from rochelobe.schemas.history import History


class Skip(Enum):
    no_total_flux = "this alert schema (Rubin 7.x) has no total flux; schemas from 8.0 on do"
    asteroid = "the alert is on a known asteroid"
    no_reference_source = "the reference image has no star at this position, so there is no total flux"
    no_usable_epochs = "no epoch has a valid time, band and total flux"


def triage(alert: Alert) -> History | Skip:
    """The alert's epochs, or why they are of no use."""
    if not alert.has_total_flux:
        return Skip.no_total_flux
    if alert.is_asteroid:
        return Skip.asteroid
    if not alert.has_reference_source:
        return Skip.no_reference_source
    history = alert.history()
    return history if len(history.epochs) else Skip.no_usable_epochs
