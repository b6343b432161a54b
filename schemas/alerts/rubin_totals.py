"""Rubin's total flux: one level for each band and template, plus each visit's difference.

`scienceFlux` would be simpler, but a detection's is measured at its own centroid and a forced source's at the
object's position, and the two differ by several percent.
"""

from itertools import pairwise

import numpy as np

from rochelobe.schemas.alerts.alert import Totals, nearest
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.times import DAY_S, tai_minus_utc_s
from rochelobe.schemas.history import BANDS, Measurements
from rochelobe.schemas.light_curve import mag_to_njy

_SAME_VISIT_DAYS = 1.5 / DAY_S  # a broker's conversion of the time can tip its rounding to the second

_MIN_TEMPLATE_VISITS = 3
_MAX_TEMPLATE_SPLITS = 4  # deep, which allows 16 templates
_MAX_GROUPS = len(BANDS) << _MAX_TEMPLATE_SPLITS  # of one star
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
    flux_njy, group = np.empty(len(star)), np.zeros(len(star), int)
    for start, end in pairwise([*np.flatnonzero(np.diff(star, prepend=-1)).tolist(), len(star)]):
        flux_njy[start:end], own_group = _of_one_star(measured.select(slice(start, end)))
        group[start:end] = own_group + _MAX_GROUPS * start
    return Totals(measured.mjd - tai_minus_utc_s(measured.mjd) / DAY_S, flux_njy, group)


def _of_one_star(measured: Measurements) -> tuple[Floats, Ints]:
    flux_njy, usual_njy = measured.total_njy.copy(), np.full(len(measured.mjd), np.nan)
    group = np.zeros(len(flux_njy), int)
    for band in np.unique(measured.band):
        rows = np.flatnonzero(measured.band == band)
        flux_njy[rows[1:][np.diff(measured.mjd[rows]) < _SAME_VISIT_DAYS]] = -np.inf
        first_group = group.max() + 1
        group[rows] = first_group
        lenders = rows[measured.reference_njy[rows] > 0]
        detected, forced = lenders[measured.is_detection[lenders]], lenders[~measured.is_detection[lenders]]
        if _is_saturated(measured, forced):
            flux_njy[rows] = np.nan
            continue
        if len(lenders := max(detected, forced, key=len)):
            told_njy = measured.reference_njy[lenders]
            starts = [0, *_template_changes(measured.mjd[lenders], told_njy, _MAX_TEMPLATE_SPLITS), len(lenders)]
            levels_njy = np.array([_median(told_njy[start:end]) for start, end in pairwise(starts)])
            template = np.searchsorted(starts, nearest(measured.mjd[rows], measured.mjd[lenders]), "right") - 1
            group[rows] += template
            summed_njy = levels_njy[template] + measured.difference_njy[rows]
            flux_njy[rows] = np.where(np.isnan(summed_njy) | np.isinf(flux_njy[rows]), flux_njy[rows], summed_njy)
        if len(known := rows[flux_njy[rows] > 0]):
            usual_njy[rows] = _median(flux_njy[known])
    flux_njy[_dropouts(flux_njy / usual_njy, measured.error_njy / usual_njy, measured.is_detection)] = np.nan
    return flux_njy, group


def _template_changes(mjd: Floats, template_njy: Floats, splits: int) -> list[int]:
    """The indices at which a new template begins: between nights, and by far more than the scatter on either side."""
    before = np.flatnonzero(np.diff(mjd) > 0.25) + 1
    before = before[(before >= _MIN_TEMPLATE_VISITS) & (before <= len(mjd) - _MIN_TEMPLATE_VISITS)]
    if not splits or not len(before):
        return []
    excess = np.cumsum(template_njy - template_njy.mean())[before - 1]
    at = int(before[np.argmax(excess**2 / (before * (len(mjd) - before)))])
    old, new = _median(template_njy[:at]), _median(template_njy[at:])
    scatter = max(_median(np.abs(np.diff(side))) for side in (template_njy[:at], template_njy[at:]))
    if abs(new - old) < max(_NEW_TEMPLATE_SHARE * old, _NEW_TEMPLATE_SCATTERS * scatter):
        return []
    later = _template_changes(mjd[at:], template_njy[at:], splits - 1)
    return [*_template_changes(mjd[:at], template_njy[:at], splits - 1), at, *(at + index for index in later)]


def _is_saturated(measured: Measurements, forced: Ints) -> bool:
    """Forced sources carry no flags. But the template that they imply jumps about if the star saturates, and their
    difference, whose pixels are masked, stays still."""
    if len(forced) < _MIN_SATURATION_VISITS:
        return False
    template_njy = measured.reference_njy[forced]
    level_njy, jump_njy = _median(template_njy), _median(np.abs(np.diff(template_njy)))
    if not jump_njy > max(_SIGMAS * _median(measured.error_njy[forced]), _NEW_TEMPLATE_SHARE / 2 * level_njy):
        return False
    is_masked = _median(np.abs(np.diff(measured.difference_njy[forced]))) < _MASKED_JUMP_SHARE * jump_njy
    return is_masked or (level_njy > _SATURATING_NJY and jump_njy > _SATURATED_JUMP_SHARE * level_njy)


def _dropouts(relative: Floats, error: Floats, is_detection: Bools) -> Bools:
    """A few forced rows lose most of their flux, unflagged. A real dip so deep would have been detected as well."""
    detected = relative[is_detection & (relative > 0)]
    is_deep: Bools = ~is_detection & (relative + _SIGMAS * error < _DROPOUT_DEPTH * detected.min(initial=1))
    is_deep &= relative > 0
    return is_deep & (len(detected) > 0 and is_deep.sum() <= max(2, _MAX_DROPOUT_SHARE * len(relative)))


def _median(values: Floats) -> float:
    """The upper one. Ten times as fast as numpy's on a short array."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
