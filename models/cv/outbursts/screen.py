"""A light curve as heights above its quiet level, and a cheap test of whether it rises far enough to be looked at."""

from dataclasses import dataclass

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.light_curve import LightCurve, njy_to_mag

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
    is_unseen = curve.is_limit & (curve.flux_njy <= 0)
    flux_njy = np.where(is_unseen, curve.flux_err_njy, curve.flux_njy)
    usable = np.isfinite(curve.mjd) & (flux_njy > 0) & (flux_njy < np.inf)
    height, band_index = np.full(len(curve), np.nan), np.zeros(len(curve), int)
    rise_mag, quiescent_mag, most_detections = 0.0, None, 0
    for index, band in enumerate(sorted(set(curve.band[usable].tolist()))):
        (rows,) = (usable & (curve.band == band)).nonzero()
        if len(rows) < MIN_EPOCHS_PER_BAND:
            continue
        mag, unseen = njy_to_mag(flux_njy[rows]), is_unseen[rows]
        ordered = np.sort(mag)
        level, median = ordered[int((1 - QUIET_QUANTILE) * len(mag))], ordered[len(mag) // 2]
        if unseen.any():
            level = median = max(level, np.median(mag[unseen]))
            mag[unseen] = np.where(level - mag[unseen] > SHALLOW_LIMIT_MAG, np.nan, level)
        height[rows], band_index[rows] = level - mag, index
        rise_mag = max(rise_mag, float(median - np.fmin.reduce(mag)))
        if (detections := np.count_nonzero(~curve.is_limit[rows])) > most_detections:
            most_detections, quiescent_mag = int(detections), None if curve.is_difference else float(level)
    (rows,) = np.isfinite(height).nonzero()
    rows = rows[np.lexsort([height[rows], curve.mjd[rows]])]
    rows = rows[(np.diff(curve.mjd[rows], prepend=np.nan) != 0) | (np.diff(height[rows], prepend=np.nan) != 0)]
    if len(rows) < MIN_EPOCHS or np.count_nonzero(~curve.is_limit[rows]) < MIN_DETECTIONS:
        return None
    mjd, mag, bands, is_limit = curve.mjd[rows], height[rows], band_index[rows], curve.is_limit[rows]
    return Heights(mjd, mag, bands, is_limit, is_unseen[rows], rise_mag, quiescent_mag)


def rises(heights: Heights | None) -> bool:
    if heights is None or heights.rise_mag < (MIN_RISE_MAG if heights.is_long else EARLY_RISE_MAG):
        return False
    ordered = np.sort(heights.mag)
    fall_mag = float(ordered[len(ordered) // 2] - ordered[len(ordered) // 20])
    return heights.rise_mag >= min(CLEAR_RISE_MAG, RISE_OVER_FALL * fall_mag)


def may_have_outbursts(curve: LightCurve) -> bool:
    return rises(heights_of(curve))
