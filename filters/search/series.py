"""A light curve made ready for searching: clean, in order, and with all its bands on one scale."""

from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Floats32, Ints, Texts
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.loops import inner, loop, ranked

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
    n_groups: int
    n_limits: int
    span_days: float

    def __len__(self) -> int:
        return len(self.days)

    @property
    def n_detections(self) -> int:
        return len(self) - self.n_limits


def prepare(curve: LightCurve) -> Series | None:
    """None if no band has enough usable epochs."""
    rows = usable_rows(curve)
    names, band = _numbered(curve.band[rows])
    group = band if curve.zero_point_group is None else _groups(band, curve.zero_point_group[rows])
    flux, level = relative_flux(curve.flux_njy[rows].astype(float, copy=False), group)
    kept = level > 0
    if np.count_nonzero(kept) < len(kept):
        rows, flux, level, band, group = rows[kept], flux[kept], level[kept], band[kept], group[kept]
    if not len(rows):
        return None
    mjd, is_limit = curve.mjd[rows].astype(float, copy=False), curve.is_limit[rows]
    error, typical_error = _errors(flux, curve.flux_err_njy[rows].astype(float, copy=False), level, is_limit)
    middle, weight = float(mjd[0] / 2 + mjd[-1] / 2), _weights(mjd, error, typical_error, group, is_limit)
    days = mjd - middle
    extent = _extent(days, group, is_limit)
    return Series(middle, days, flux.astype("f4"), weight, band, group, is_limit, typical_error, names, *extent)


@loop
def relative_flux(flux: Floats, group: Ints) -> tuple[Floats, Floats]:
    """Each epoch's deviation from its group's level, and that level. One that is not positive is no level."""
    ends, by_group = np.zeros(_count_groups(group) + 1, np.int64), np.zeros(len(flux))
    for j in group:
        ends[j + 1] += 1
    for j in range(1, len(ends)):
        ends[j] += ends[j - 1]
    for i, j in enumerate(group):  # the start of each group moves on to its end
        by_group[ends[j]] = flux[i]
        ends[j] += 1
    levels, deviation, level = np.zeros(len(ends)), np.zeros(len(flux)), np.zeros(len(flux))
    for j in range(len(ends) - 1):
        levels[j] = _level(by_group[ends[j - 1] if j else 0 : ends[j]])
    for i, j in enumerate(group):
        level[i] = levels[j]
        deviation[i] = min(max(flux[i] / levels[j] - 1, -1), MAX_DEVIATION) if levels[j] > 0 else -1
    return deviation, level


def usable_rows(curve: LightCurve) -> Ints:
    """The finite epochs of the best-filled `MAX_SPAN_DAYS`, in an order that does not depend on the given one."""
    (rows,) = (np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy)).nonzero()
    rows = rows[curve.mjd[rows].argsort()]
    mjd = curve.mjd[rows]
    if np.count_nonzero(mjd[1:] == mjd[:-1]):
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


def _numbered(values: np.ndarray) -> tuple[np.ndarray, Ints]:
    """The distinct values in order, and the index of each among them. Quicker than numpy's, when they are few."""
    distinct = np.array(sorted(set(values.tolist())), values.dtype)
    return distinct, distinct.searchsorted(values)


def _groups(band: Ints, zero_point_group: Ints) -> Ints:
    """A band in which every group is too small for a level of its own is one group."""
    sources, source = _numbered(zero_point_group)
    if len(sources) < 2:
        return band
    keys, group = _numbered(band * len(sources) + source)
    sizes = np.bincount(group)
    if sizes.min() >= MIN_EPOCHS_PER_GROUP:
        return group
    largest, by_size = np.zeros(band.max() + 1, np.int64), np.argsort(sizes, kind="stable")
    largest[keys[by_size] // len(sources)] = by_size
    is_stray = sizes < MIN_EPOCHS_PER_GROUP
    # Beside a sound group, a few strays at an unknown level would pass for eclipses: they stay apart, and are dropped.
    return np.where(is_stray[group] & is_stray[largest[band]], largest[band], group)


@inner
def _count_groups(group: Ints) -> int:
    count = 0
    for j in group:
        count = max(count, j + 1)
    return count


@inner
def _level(flux: Floats) -> float:
    if len(flux) < MIN_EPOCHS_PER_GROUP:
        return 0.0
    low, high, level = round(LEVEL_QUANTILES[0] * len(flux)), round(LEVEL_QUANTILES[1] * len(flux)), 0.0
    ranked(flux, high - 1)
    ranked(flux[:high], low)
    for value in flux[low:high]:
        level += value / (high - low)
    return level


@loop
def _errors(flux: Floats, quoted: Floats, level: Floats, is_limit: Bools) -> tuple[Floats, float]:
    """One sigma for every epoch, and for a typical detection."""
    error, known, changes = np.zeros(len(flux)), np.zeros(len(flux)), np.zeros(len(flux))
    n_known = n_detections = 0
    for i in range(len(flux)):
        error[i] = quoted[i] / level[i]
        if not is_limit[i]:
            known[n_known], changes[n_detections] = error[i], abs(flux[i])
            n_known, n_detections = n_known + (0 < error[i] < np.inf), n_detections + 1
    typical = min(max(ranked(known[:n_known], n_known // 2), MIN_ERROR), 1.0) if n_known else DEFAULT_ERROR
    # Limits claim too much on bright stars. The star's own small detections show what would have been seen.
    small_change = ranked(changes[:n_detections], n_detections // 10) if n_detections else 0.0
    for i in range(len(flux)):
        error[i] = min(error[i], MAX_DEVIATION) if 0 < error[i] < np.inf else typical
        if is_limit[i] and n_detections:
            error[i] = max(error[i], small_change) / LIMIT_OVER_SCATTER
    return error, typical


@loop
def _weights(mjd: Floats, error: Floats, typical_error: float, group: Ints, is_limit: Bools) -> Floats32:
    # Quoted errors are only a guide, so that no epoch may weigh more than twice a typical one of its group.
    typical, detected = np.zeros(_count_groups(group)), np.zeros(_count_groups(group))
    for i, j in enumerate(group):
        if not is_limit[i]:
            typical[j] += np.log(max(error[i], MIN_ERROR) / typical_error)
            detected[j] += 1
    for j in range(len(typical)):
        typical[j] = typical_error * min(max(np.exp(typical[j] / (detected[j] + 1)), 1 / MAX_PRECISION_RATIO), 1)
    weight, total, first, end = np.zeros(len(mjd), np.float32), 0.0, 0, 0
    for i, j in enumerate(group):
        while mjd[first] < mjd[i] - BURST_DAYS / 2:
            first += 1
        while end < len(mjd) and mjd[end] <= mjd[i] + BURST_DAYS / 2:
            end += 1
        weight[i] = 1 / ((error[i] ** 2 + typical[j] ** 2) * np.sqrt(end - first))
        total += weight[i]
    for i in range(len(mjd)):
        weight[i] *= len(mjd) / total
    return weight


@loop
def _extent(days: Floats, group: Ints, is_limit: Bools) -> tuple[int, int, int, float]:
    """The last four fields of `Series`."""
    nights, limits = 1, int(is_limit[0])
    for i in range(1, len(days)):
        nights += np.floor(days[i] - days[0] + 0.5) > np.floor(days[i - 1] - days[0] + 0.5)
        limits += is_limit[i]
    return nights, _count_groups(group), limits, days[-1] - days[0]
