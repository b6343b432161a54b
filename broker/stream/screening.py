"""Tests that spare most of a night's stars a verdict: they are a few detections among many limits."""

from collections.abc import Sequence

import numpy as np

from rochelobe.filters import gate
from rochelobe.models.cv.outbursts import screen
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.history import History, unpack_together
from rochelobe.schemas.light_curve import LightCurve

# Fluxes within this share of the reference, on either side, cannot differ by an early outburst's rise.
_RATIO = 10 ** (0.4 * screen.EARLY_RISE_MAG)
_STEADY_SHARE = (_RATIO - 1) / (_RATIO + 1)


def has_enough(history: History) -> bool:
    """For any verdict at all."""
    return len(history.epochs) >= screen.MIN_EPOCHS and history.n_measurements >= screen.MIN_DETECTIONS


def may_show_anything(histories: Sequence[History]) -> list[bool]:
    """False for one that is too short for a period, and too short and steady for an outburst. No curve is made."""
    may_show = np.array([_is_long(history) for history in histories], bool)
    (short,) = (~may_show).nonzero()
    measured, star = unpack_together([histories[index] for index in short.tolist()])
    is_steady = measured.is_limit | (np.abs(measured.difference_njy) < _STEADY_SHARE * measured.reference_njy)
    may_show[short[star[~is_steady]]] = True
    return may_show.tolist()  # type: ignore[no-any-return]


def _is_long(history: History) -> bool:
    times_s = history.epochs["time_s"]
    if len(times_s) >= gate.MIN_EPOCHS and history.n_measurements >= gate.MIN_DETECTIONS:
        return True
    return len(times_s) >= screen.LONG_EPOCHS and int(times_s[-1] - times_s[0]) / DAY_S >= screen.LONG_DAYS - 1


def may_have_period(curve: LightCurve) -> bool:
    is_seen = np.count_nonzero(~curve.is_limit) >= gate.MIN_DETECTIONS
    return bool(is_seen and len(curve) >= gate.MIN_EPOCHS and not curve.is_difference)
