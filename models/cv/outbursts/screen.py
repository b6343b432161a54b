"""A light curve as heights above its quiet level, and a cheap test of whether it rises far enough to be looked at."""

from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.light_curve import LightCurve, njy_to_mag
from rochelobe.schemas.loops import loop, quantile, ranked

MIN_DETECTIONS = 5
MIN_EPOCHS = 10
LONG_EPOCHS, LONG_DAYS = 25, 300.0
MIN_EPOCHS_PER_BAND = 4
CLEAR_RISE_MAG = 0.5  # above the median, which the maxima of most binaries and pulsating stars do not reach
MIN_RISE_MAG = 0.25  # enough if the star rises further than it falls, as a blended dwarf nova does
EARLY_RISE_MAG = 1.0  # in a short watch, as most of a stream's stars have, less is hardly ever convincing
RISE_OVER_FALL = 1.5
QUIET_QUANTILE = 0.3  # above the eclipses, and below the outbursts of a star that is up half the time
SHALLOW_LIMIT_MAG = 0.75  # a limit this much above the usual one could hide an outburst, so it says nothing


@dataclass(frozen=True, slots=True)
class Heights:
    """Epochs in order of time. Where the star was too faint to see, the survey's usual limit stands for its level."""

    mjd: Floats
    mag: Floats  # above the quiet level of the epoch's band
    ordered_mag: Floats
    band: Ints
    is_limit: Bools
    is_unseen: Bools
    rise_mag: float  # of the brightest epoch above its band's median
    quiescent_mag: float | None  # in the band with the most detections

    @property
    def is_long(self) -> bool:
        """A shorter watch can miss a dwarf nova's outbursts, or take the start of something slower for one."""
        return len(self) >= LONG_EPOCHS and self.mjd[-1] - self.mjd[0] >= LONG_DAYS

    def __len__(self) -> int:
        return len(self.mjd)


def heights_of(curve: LightCurve) -> Heights | None:
    """None if there are too few epochs to tell."""
    if len(curve) < MIN_EPOCHS:
        return None
    mjd, is_limit = curve.mjd.astype(float), curve.is_limit.astype(bool)
    is_unseen = is_limit & (curve.flux_njy <= 0)
    with np.errstate(all="ignore"):
        mag = njy_to_mag(np.where(is_unseen, curve.flux_err_njy, curve.flux_njy)).astype(float)
    names = sorted(set(curve.band.tolist()))
    band = np.searchsorted(names, curve.band) if len(names) > 1 else np.zeros(len(mjd), int)
    rise_mag, level_mag = _to_heights(mjd, mag, band, len(names), is_limit, is_unseen)
    rows = np.lexsort((mag, mjd))
    count, n_detections = _keep_distinct(rows, mjd, mag, is_limit)
    if count < MIN_EPOCHS or n_detections < MIN_DETECTIONS:
        return None
    rows, quiescent_mag = rows[:count], None if curve.is_difference else level_mag
    mag = mag[rows]
    return Heights(mjd[rows], mag, np.sort(mag), band[rows], is_limit[rows], is_unseen[rows], rise_mag, quiescent_mag)


@loop
def _to_heights(
    mjd: Floats, mag: Floats, band: Ints, n_bands: int, is_limit: Bools, is_unseen: Bools
) -> tuple[float, float]:
    """In place, with NaN for an epoch that tells nothing. Returns the rise, and the best-seen band's quiet level."""
    own, bounds = np.empty(len(mag)), np.empty(len(mag))
    rise_mag, quiescent_mag, most_detections = 0.0, np.nan, 0
    for index in range(n_bands):
        count = n_unseen = n_detections = 0
        for i in range(len(mag)):
            if band[i] == index and np.isfinite(mjd[i]) and np.isfinite(mag[i]):
                own[count] = bounds[n_unseen] = mag[i]
                count, n_unseen, n_detections = count + 1, n_unseen + is_unseen[i], n_detections + (not is_limit[i])
        level = median = np.nan
        if count >= MIN_EPOCHS_PER_BAND:
            level, median = ranked(own[:count], int((1 - QUIET_QUANTILE) * count)), ranked(own[:count], count // 2)
            if n_unseen:
                level = median = max(level, quantile(bounds[:n_unseen], 0.5))
            if n_detections > most_detections:
                most_detections, quiescent_mag = n_detections, level
        for i in range(len(mag)):
            if band[i] == index:
                height = level - mag[i]
                if np.isfinite(mjd[i]) and np.isfinite(height) and not (is_unseen[i] and height > SHALLOW_LIMIT_MAG):
                    rise_mag = max(rise_mag, median - (level if is_unseen[i] else mag[i]))
                    mag[i] = 0 if is_unseen[i] else height
                else:
                    mag[i] = np.nan
    return rise_mag, quiescent_mag


@loop
def _keep_distinct(rows: Ints, mjd: Floats, mag: Floats, is_limit: Bools) -> tuple[int, int]:
    """Moves to the front the rows that have a height and repeat no other. Counts them, and their detections."""
    count = n_detections = 0
    for row in rows:
        if np.isfinite(mag[row]) and not (
            count and mjd[row] == mjd[rows[count - 1]] and mag[row] == mag[rows[count - 1]]
        ):
            rows[count] = row
            count, n_detections = count + 1, n_detections + (not is_limit[row])
    return count, n_detections


def rises(heights: Heights | None) -> bool:
    if heights is None or heights.rise_mag < (MIN_RISE_MAG if heights.is_long else EARLY_RISE_MAG):
        return False
    ordered = heights.ordered_mag
    fall_mag = float(ordered[len(ordered) // 2] - ordered[len(ordered) // 20])
    return heights.rise_mag >= min(CLEAR_RISE_MAG, RISE_OVER_FALL * fall_mag)


def may_have_outbursts(curve: LightCurve) -> bool:
    return rises(heights_of(curve))
