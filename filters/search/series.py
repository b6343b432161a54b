"""A light curve made ready for searching: clean, in order, and with all its bands on one scale."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints, Texts
from rochelobe.schemas.light_curve import LightCurve

MAX_SPAN_DAYS = 7305.0  # the search grows with the span, and few binaries keep their phase for over 20 years
MIN_EPOCHS_PER_GROUP = 3  # with fewer, the group's own level absorbs all that they say
LEVEL_QUANTILES = (0.25, 0.9)  # a group's level is its mean between these: above eclipses, below flares
DEFAULT_ERROR = 0.03
MIN_ERROR = 0.003
MAX_DEVIATION = 20.0  # of flux or error, in units of the level
LIMIT_OVER_SCATTER = 3.0  # a star under a 5-sigma limit scatters by about a third of it
BURST_DAYS = 0.02  # epochs closer than this share their systematic errors
MAX_PRECISION_RATIO = 3.0  # of a group's typical error to the whole curve's


@dataclass(frozen=True, slots=True)
class Series:
    """Epochs in order of time. Flux is the deviation from the level of the epoch's group, as a share of that level."""

    middle_mjd: float
    days: Floats  # from `middle_mjd`
    flux: Floats32
    weight: Floats32  # averages 1
    band: Ints
    group: Ints  # epochs with one zero point: those of one band, and of one field or reference if that is known
    is_limit: Bools
    typical_error: float
    band_names: Texts  # indexed by `band`
    n_nights: int

    def __len__(self) -> int:
        return len(self.days)

    @property
    def n_groups(self) -> int:
        return int(self.group.max()) + 1

    @property
    def span_days(self) -> float:
        return float(self.days[-1] - self.days[0])

    @property
    def n_limits(self) -> int:
        return int(np.count_nonzero(self.is_limit))

    @property
    def n_detections(self) -> int:
        return len(self) - self.n_limits


def prepare(curve: LightCurve) -> Series | None:
    """None if no band has enough usable epochs."""
    rows = usable_rows(curve)
    names = np.unique(curve.band[rows])
    band = names.searchsorted(curve.band[rows])
    group = band if curve.zero_point_group is None else _groups(band, curve.zero_point_group[rows])
    flux, level = relative_flux(curve.flux_njy[rows], group)
    kept = level > 0
    if not kept.any():
        return None
    rows, flux, band, group = rows[kept], flux[kept], band[kept], group[kept]
    mjd, is_limit = curve.mjd[rows], curve.is_limit[rows]
    with np.errstate(over="ignore"):
        error, typical_error = _errors(flux, curve.flux_err_njy[rows] / level[kept], is_limit)
    middle, weight = float(mjd[0] / 2 + mjd[-1] / 2), _weights(mjd, error, typical_error, group, is_limit)
    days = mjd - middle
    return Series(middle, days, flux.astype("f4"), weight, band, group, is_limit, typical_error, names, _nights(days))


def relative_flux(flux: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Each epoch's deviation from its group's level, and that level. One that is not positive is no level."""
    ordered, ends = flux[np.lexsort([flux, group])], np.bincount(group).cumsum().tolist()
    level = np.array([_level(ordered[start:end]) for start, end in pairwise([0, *ends])])[group]
    with np.errstate(over="ignore"):
        return np.clip(flux / np.where(level > 0, level, np.inf) - 1, -1, MAX_DEVIATION), level


def usable_rows(curve: LightCurve) -> Ints:
    """The finite epochs of the best-filled `MAX_SPAN_DAYS`, in an order that does not depend on the given one."""
    rows = np.flatnonzero(np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy))
    rows = rows[np.argsort(curve.mjd[rows])]
    mjd = curve.mjd[rows]
    if (mjd[1:] == mjd[:-1]).any():
        ties = (curve.is_limit, curve.flux_err_njy, curve.flux_njy, curve.band, curve.mjd)
        rows = rows[np.lexsort([column[rows] for column in ties])]
        is_new = np.any([column[rows[1:]] != column[rows[:-1]] for column in ties[2:]], axis=0)
        rows = rows[np.append(True, is_new)]  # a row that is listed twice is no second measurement
        mjd = curve.mjd[rows]
    if len(mjd) and mjd[-1] > mjd[0] + MAX_SPAN_DAYS:
        ends = np.searchsorted(mjd, mjd + MAX_SPAN_DAYS, side="right")
        start = np.argmax(ends - np.arange(len(mjd)))
        return rows[start : ends[start]]
    return rows


def _groups(band: Ints, zero_point_group: Ints) -> Ints:
    """A band in which every group is too small for a level of its own is one group."""
    sources, source = np.unique(zero_point_group, return_inverse=True)
    keys, group, sizes = np.unique(band * len(sources) + source, return_inverse=True, return_counts=True)
    if not len(band) or sizes.min() >= MIN_EPOCHS_PER_GROUP:
        return group
    largest, by_size = np.zeros(band.max() + 1, np.int64), np.argsort(sizes, kind="stable")
    largest[keys[by_size] // len(sources)] = by_size
    is_stray = sizes < MIN_EPOCHS_PER_GROUP
    # Beside a sound group, a few strays at an unknown level would pass for eclipses: they stay apart, and are dropped.
    return np.where(is_stray[group] & is_stray[largest[band]], largest[band], group)


def _level(ordered: Floats) -> float:
    if len(ordered) < MIN_EPOCHS_PER_GROUP:
        return 0.0
    low, high = (round(quantile * len(ordered)) for quantile in LEVEL_QUANTILES)
    return float((ordered[low:high] / (high - low)).sum())


def _errors(flux: Floats, quoted: Floats, is_limit: Bools) -> tuple[Floats, float]:
    """One sigma for every epoch, and for a typical detection."""
    known = np.isfinite(quoted) & (quoted > 0)
    detected = np.sort(quoted[known & ~is_limit])
    typical = min(max(float(detected[len(detected) // 2]), MIN_ERROR), 1.0) if len(detected) else DEFAULT_ERROR
    error = np.where(known, np.minimum(quoted, MAX_DEVIATION), typical)
    if is_limit.any() and not is_limit.all():
        # Limits claim too much on bright stars. The star's own small detections show what would have been seen.
        changes = np.sort(np.abs(flux[~is_limit]))
        error[is_limit] = np.maximum(error[is_limit], changes[len(changes) // 10]) / LIMIT_OVER_SCATTER
    return error, typical


def _weights(mjd: Floats, error: Floats, typical_error: float, group: Ints, is_limit: Bools) -> Floats32:
    crowd = mjd.searchsorted(mjd + BURST_DAYS / 2, side="right") - mjd.searchsorted(mjd - BURST_DAYS / 2)
    # Quoted errors are only a guide, so that no epoch may weigh more than twice a typical one of its group.
    detected = np.bincount(group, ~is_limit)
    excess = np.bincount(group, ~is_limit * np.log(np.maximum(error, MIN_ERROR) / typical_error)) / (detected + 1)
    typical = typical_error * np.clip(np.exp(excess), 1 / MAX_PRECISION_RATIO, 1)[group]
    weight = 1 / ((error**2 + typical**2) * np.sqrt(crowd))
    return np.asarray(weight * (len(weight) / weight.sum()), np.float32)


def _nights(days: Floats) -> int:
    night = np.floor(days - days[0] + 0.5)
    return int(np.count_nonzero(night[1:] != night[:-1])) + 1
