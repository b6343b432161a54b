"""The epochs of a source that the reference image lacks, whose differences are all the light that is known of it."""

import numpy as np

from rochelobe.schemas.alerts.alert import nearest
from rochelobe.schemas.arrays import Bools
from rochelobe.schemas.history import History, Measurements, unpack_epochs

_MAX_NEGATIVE_SHARE = 0.1  # of the detections; more show that the reference image does have light there
_SAME_NIGHT_DAYS = 0.5


def differences(history: History) -> Measurements | None:
    """None if the reference image has a star there."""
    if not history.lacks_reference:
        return None
    measured = unpack_epochs(history.epochs)
    if np.mean(measured.difference_njy[measured.is_detection] < 0) > _MAX_NEGATIVE_SHARE:
        return None
    is_true = ~_false_limits(measured)
    return Measurements._make(column[is_true] for column in measured)


def _false_limits(measured: Measurements) -> Bools:
    """ZTF gives a limit even where the source fell off the chip, so a supernova where fields overlap seems to flicker.

    Such a limit lies below a detection of the same night. A field that has one, and has seen nothing, is blind there.
    """
    seen = np.flatnonzero(measured.is_detection)
    beside = seen[nearest(measured.mjd, measured.mjd[seen])]
    is_false: Bools = measured.is_limit & (np.abs(measured.mjd - measured.mjd[beside]) < _SAME_NIGHT_DAYS)
    is_false &= measured.error_njy < measured.difference_njy[beside]
    blind_fields = np.setdiff1d(measured.field[is_false], np.append(0, measured.field[seen]))
    return is_false | (measured.is_limit & np.isin(measured.field, blind_fields))
