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
    return None if (is_true := true_differences(measured)) is None else measured.select(is_true)


def true_differences(measured: Measurements) -> Bools | None:
    """The rows to believe, of a history that lacks a reference. None if its reference image has light after all."""
    detected_njy = measured.difference_njy[measured.is_detection]
    if np.count_nonzero(detected_njy < 0) / len(detected_njy) > _MAX_NEGATIVE_SHARE:
        return None
    return ~_false_limits(measured)


def _false_limits(measured: Measurements) -> Bools:
    """ZTF gives a limit even where the source fell off the chip, so a supernova where fields overlap seems to flicker.

    Such a limit lies below a detection of the same night. A field that has one, and has seen nothing, is blind there.
    """
    (seen,) = measured.is_detection.nonzero()
    beside = seen[nearest(measured.mjd, measured.mjd[seen])]
    is_false: Bools = measured.is_limit & (np.abs(measured.mjd - measured.mjd[beside]) < _SAME_NIGHT_DAYS)
    is_false &= measured.error_njy < measured.difference_njy[beside]
    for field in set(measured.field[is_false].tolist()) - {0, *measured.field[seen].tolist()}:
        is_false |= measured.is_limit & (measured.field == field)
    return is_false
