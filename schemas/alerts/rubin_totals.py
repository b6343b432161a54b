"""Rubin's total flux: one level for each band and template, plus each visit's difference.

`scienceFlux` would be simpler, but a detection's is measured at its own centroid and a forced source's at the
object's position, and the two differ by several percent.
"""

import numpy as np

from rochelobe.schemas.alerts.alert import Totals, nearest_lenders
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S, tai_minus_utc_s
from rochelobe.schemas.history import BANDS, Measurements
from rochelobe.schemas.light_curve import mag_to_njy
from rochelobe.schemas.loops import inner, loop, ranked

_SAME_VISIT_DAYS = 1.5 / DAY_S  # a broker's conversion of the time can tip its rounding to the second

_MIN_TEMPLATE_VISITS = 3
_MAX_TEMPLATE_SPLITS = 4  # deep, which allows 16 templates
_NEW_TEMPLATE_SHARE = 0.02
_NEW_TEMPLATE_SCATTERS = 8  # in median deviations

_SATURATING_NJY = float(mag_to_njy(np.array(17.0)))
_MIN_SATURATION_VISITS = 5
_SATURATED_JUMP_SHARE = 0.03
_MASKED_JUMP_SHARE = 0.1

_DROPOUT_DEPTH = 0.75  # of the faintest detection, or of the usual flux
_MAX_DROPOUT_SHARE = 0.03
_SIGMAS = 3


def totals(measured: Measurements, star: Ints) -> Totals:
    """Worked out with the epochs in order of star and band, so that those of each lie together."""
    key = star * len(BANDS) + measured.band
    order = key.argsort(kind="stable")
    key, own = key[order], measured.select(order)
    levels_njy, group = _templates(own, key)
    summed_njy = levels_njy + own.difference_njy
    flux_njy = np.where(np.isnan(summed_njy), own.total_njy, summed_njy)
    flux_njy[1:][(key[1:] == key[:-1]) & (np.diff(own.mjd) < _SAME_VISIT_DAYS)] = np.nan

    forced = ~own.is_detection & (own.reference_njy > 0)
    columns = (own.reference_njy[forced], own.difference_njy[forced], np.fmin(own.error_njy[forced], np.inf))
    flux_njy[np.isin(key, key[forced][_saturated(key[forced], *columns)])] = np.nan

    usual_njy, is_known = np.full(key.max(initial=0) + 1, np.nan), flux_njy > 0
    _medians(key[is_known], flux_njy[is_known], usual_njy)
    flux_njy[_dropouts(flux_njy / usual_njy[key], own.error_njy / usual_njy[key], own.is_detection, star)] = np.nan
    back = order.argsort(kind="stable")
    return Totals(measured.mjd - tai_minus_utc_s(measured.mjd) / DAY_S, flux_njy[back], group[back])


def _templates(own: Measurements, key: Ints) -> tuple[Floats, Ints]:
    """Each epoch's level or NaN, and its template's number. Detections tell them, unless forced sources are more."""
    tells = own.reference_njy > 0
    by_detections = np.bincount(key, tells * np.where(own.is_detection, 1, -1))[key] >= 0
    lends = tells & (own.is_detection == by_detections)
    levels_njy, is_new = own.reference_njy[lends], np.zeros(np.count_nonzero(lends), bool)
    _level_bands(key[lends], own.mjd[lends], levels_njy, is_new, np.empty(len(is_new)))
    lender, levels, numbers = nearest_lenders(own.mjd, lends, key), np.full(len(key), np.nan), np.zeros(len(key), int)
    levels[lends], numbers[lends] = levels_njy, is_new.cumsum()
    return np.where(lender >= 0, levels[lender], np.nan), key * len(key) + np.where(lender >= 0, numbers[lender], 0)


@inner
def _end_of_band(key: Ints, start: int) -> int:
    end = start
    while end < len(key) and key[end] == key[start]:
        end += 1
    return end


@loop
def _level_bands(key: Ints, mjd: Floats, template_njy: Floats, is_new: Bools, work: Floats) -> None:
    start = 0
    while start < len(key):
        end = _end_of_band(key, start)
        _level_templates(mjd[start:end], template_njy[start:end], is_new[start:end], work)
        start = end


@loop
def _medians(key: Ints, values: Floats, by_key: Floats) -> None:
    start = 0
    while start < len(key):
        end = _end_of_band(key, start)
        by_key[key[start]], start = ranked(values[start:end], (end - start) // 2), end


@loop
def _saturated(key: Ints, template_njy: Floats, difference_njy: Floats, error_njy: Floats) -> Bools:
    """True at the first row of each band that is."""
    start, work, found = 0, np.empty(len(key)), np.zeros(len(key), np.bool_)
    while start < len(key):
        end = _end_of_band(key, start)
        found[start] = _is_saturated(template_njy[start:end], difference_njy[start:end], error_njy[start:end], work)
        start = end
    return found


@inner
def _level_templates(mjd: Floats, template_njy: Floats, is_new: Bools, work: Floats) -> None:
    """Marks where each template begins, and gives every visit its template's level."""
    for depth in range(_MAX_TEMPLATE_SPLITS + 1):
        start = 0
        for end in range(1, len(mjd) + 1):
            if end == len(mjd) or is_new[end]:
                if depth == _MAX_TEMPLATE_SPLITS:
                    level_njy = _median(template_njy[start:end], work)
                    for i in range(start, end):
                        template_njy[i] = level_njy
                else:
                    at = _template_change(mjd[start:end], template_njy[start:end], work)
                    is_new[start + at] |= at > 0
                start = end


@inner
def _template_change(mjd: Floats, template_njy: Floats, work: Floats) -> int:
    """Where a new template begins, or zero: between nights, and by far more than the scatter on either side."""
    count, at, best, total, so_far = len(mjd), 0, -1.0, 0.0, 0.0
    for value in template_njy:
        total += value
    for i in range(1, count - _MIN_TEMPLATE_VISITS + 1):
        so_far += template_njy[i - 1] - total / count
        if i >= _MIN_TEMPLATE_VISITS and mjd[i] - mjd[i - 1] > 0.25 and so_far**2 / (i * (count - i)) > best:
            at, best = i, so_far**2 / (i * (count - i))
    if not at:
        return 0
    old, new = _median(template_njy[:at], work), _median(template_njy[at:], work)
    if abs(new - old) < _NEW_TEMPLATE_SHARE * old:
        return 0
    scatter = max(_median_jump(template_njy[:at], work), _median_jump(template_njy[at:], work))
    return 0 if abs(new - old) < _NEW_TEMPLATE_SCATTERS * scatter else at


@inner
def _is_saturated(template_njy: Floats, difference_njy: Floats, error_njy: Floats, work: Floats) -> bool:
    """Forced sources carry no flags. But the template that they imply jumps about if the star saturates, and their
    difference, whose pixels are masked, stays still."""
    if len(template_njy) < _MIN_SATURATION_VISITS:
        return False
    level_njy, jump_njy = _median(template_njy, work), _median_jump(template_njy, work)
    if jump_njy <= max(_SIGMAS * _median(error_njy, work), _NEW_TEMPLATE_SHARE / 2 * level_njy):
        return False
    is_masked = _median_jump(difference_njy, work) < _MASKED_JUMP_SHARE * jump_njy
    return is_masked or (level_njy > _SATURATING_NJY and jump_njy > _SATURATED_JUMP_SHARE * level_njy)


def _dropouts(relative: Floats, error: Floats, is_detection: Bools, star: Ints) -> Bools:
    """A few forced rows lose most of their flux, unflagged. A real dip so deep would have been detected as well."""
    n_epochs, is_seen = np.bincount(star), is_detection & (relative > 0)
    faintest = np.full(len(n_epochs), np.nan)
    np.fmin.at(faintest, star[is_seen], np.minimum(relative[is_seen], 1))
    is_deep: Bools = ~is_detection & (relative > 0) & (relative + _SIGMAS * error < _DROPOUT_DEPTH * faintest[star])
    are_few: Bools = np.bincount(star, is_deep) <= np.maximum(2, _MAX_DROPOUT_SHARE * n_epochs)
    return is_deep & are_few[star]


@inner
def _median(values: Floats, work: Floats) -> float:
    """The upper one."""
    for i in range(len(values)):
        work[i] = values[i]
    return ranked(work[: len(values)], len(values) // 2)


@inner
def _median_jump(values: Floats, work: Floats) -> float:
    for i in range(len(values) - 1):
        work[i] = abs(values[i + 1] - values[i])
    return ranked(work[: len(values) - 1], (len(values) - 1) // 2)
