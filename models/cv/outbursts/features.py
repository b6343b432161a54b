"""The outbursts in a light curve, and what the model sees of them: nothing of bands, errors, dates or brightness."""

import statistics
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rochelobe.models.cv.outbursts.screen import Heights
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.loops import inner, loop, quantile, ranked
from rochelobe.schemas.measures import Outbursts

FEATURES_VERSION = 1  # raise it with any change to these numbers or to the heights
MIN_HEIGHT_MAG = 0.25
HEIGHT_SHARE = 0.4  # of the highest epoch, above which a star is in outburst
MAX_THRESHOLD_MAG = 1.5
LONGEST_GAP_DAYS = 60.0  # within one outburst
QUANTILES = (0.0, 0.03, 0.1, 0.5, 0.7, 0.85, 0.95, 1.0)
FLICKER_LAGS_DAYS = (0.0, 0.03, 0.6, 7.0, 45.0)
RUN_VISITS = 5
LAGS_DAYS = (0.0, 0.03, 0.15, 0.6, 2.5, 7.0, 18.0, 45.0, 120.0, 300.0)
LONGEST_DAYS = 1000.0
N_FEATURES = 117

_STEPS, _DURATIONS, _BY_LAG, _FLICKERING, _SLOW_CHANGES = 24, 33, 49, 92, 108  # where each part begins


class Episodes(NamedTuple):
    """Runs of epochs above a threshold, by the rows of their first and last."""

    threshold_mag: float
    first: Ints
    last: Ints
    peak_mag: Floats


def find_episodes(heights: Heights) -> Episodes:
    """The curve must rise, so that there is at least one."""
    rows, peaks_mag = np.empty((2, len(heights)), int), np.empty(len(heights))
    top_mag = float(heights.ordered_mag[-1])
    threshold_mag = min(max(HEIGHT_SHARE * top_mag, MIN_HEIGHT_MAG), MAX_THRESHOLD_MAG, top_mag)
    count = _episodes(heights.mjd, heights.mag, threshold_mag, rows, peaks_mag)
    return Episodes(threshold_mag, rows[0, :count], rows[1, :count], peaks_mag[:count])


@loop
def _episodes(mjd: Floats, mag: Floats, threshold_mag: float, rows: Ints, peaks_mag: Floats) -> int:
    """An outburst ends only well below where it began, and an eclipse within it does not end it."""
    count, was_quiet = 0, False
    for i in range(len(mag)):
        was_quiet |= mag[i] < threshold_mag / 2
        if mag[i] >= threshold_mag:
            gap_days = mjd[i] - mjd[rows[1, count - 1]] if count else np.inf
            if gap_days > (2 if was_quiet else LONGEST_GAP_DAYS):
                rows[0, count], peaks_mag[count] = i, mag[i]
                count += 1
            rows[1, count - 1], peaks_mag[count - 1], was_quiet = i, max(peaks_mag[count - 1], mag[i]), False
    return count


def describe_outbursts(heights: Heights) -> Outbursts:
    episodes, is_limit = find_episodes(heights), heights.is_limit.tolist()
    runs = list(zip(episodes.first.tolist(), episodes.last.tolist(), strict=True))
    # A limit can be that of a bright reference.
    seen = [(first, last) for first, last in runs if not all(is_limit[first : last + 1])] or runs
    onsets_mjd = [float(heights.mjd[first]) for first, _ in seen]
    spacings_days = [later - earlier for earlier, later in pairwise(onsets_mjd)]
    return Outbursts(
        quiescent_mag=None if heights.quiescent_mag is None else round(heights.quiescent_mag, 2),
        count=len(seen),
        amplitude_mag=round(float(heights.ordered_mag[-1]), 2),
        spacing_days=round(statistics.median(spacings_days), 1) if spacings_days else None,
        is_in_outburst=seen[-1][1] == len(heights) - 1,
        last_outburst_jd=onsets_mjd[-1] + MJD_ZERO_JD,
    )


def outburst_features(heights: Heights) -> Floats:
    """NaN for what the cadence does not show."""
    features, work = np.full(N_FEATURES, np.nan), np.empty((2, len(heights)))
    epochs = (heights.mjd, heights.mag, heights.is_limit, heights.band, heights.band.argsort(kind="stable"))
    threshold_mag, first, last, peaks_mag = find_episodes(heights)
    told = (heights.rise_mag, bool(np.count_nonzero(heights.is_unseen)))
    _describe(*epochs, heights.ordered_mag, *told, threshold_mag, first, last, peaks_mag, work, features)
    return features


@loop
def _describe(
    mjd: Floats,
    mag: Floats,
    is_limit: Bools,
    band: Ints,
    by_band: Ints,
    ordered: Floats,
    rise_mag: float,
    has_unseen: bool,
    threshold_mag: float,
    first: Ints,
    last: Ints,
    peaks_mag: Floats,
    work: Floats,
    features: Floats,
) -> None:
    top, spread, steps = ordered[-1], _deviation(mag), work[1][1:]
    for i in range(len(steps)):
        steps[i] = mag[i + 1] - mag[i]
    _spread(mag, steps, ordered, rise_mag, features)
    _steps(mjd, mag, steps, is_limit, has_unseen, threshold_mag, top, features[_STEPS:], work[0])
    _durations(mjd, first, last, peaks_mag, features[_DURATIONS:], work[0], work[1])
    _by_lag(mjd, mag, threshold_mag, top, spread, features[_BY_LAG:])
    _flickering(mjd, mag, is_limit, band, by_band, spread, features[_FLICKERING:], work[0])
    _slow_changes(mjd, mag, top, features[_SLOW_CHANGES:], work[0], work[1])


@inner
def _moments(values: Floats, centre: float) -> tuple[float, float, float]:
    """The means of the first three powers of the distance from `centre`."""
    first = second = third = 0.0
    for value in values:
        away = value - centre
        first, second, third = first + away, second + away * away, third + away * away * away
    return first / len(values), second / len(values), third / len(values)


@inner
def _mean(values: Floats) -> float:
    return _moments(values, 0.0)[0]


@inner
def _deviation(values: Floats) -> float:
    return np.sqrt(_moments(values, _mean(values))[1])  # type: ignore[no-any-return]


@inner
def _extremes(values: Floats) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for value in values:
        least, most = min(least, value), max(most, value)
    return least, most


@inner
def _usual_change(values: Floats) -> tuple[float, float]:
    """The mean and the median size of the step from each value to the next. `values` are overwritten."""
    for i in range(len(values) - 1):
        values[i] = abs(values[i + 1] - values[i])
    return _mean(values[:-1]), quantile(values[:-1], 0.5)


@inner
def _spread(mag: Floats, steps: Floats, ordered: Floats, rise_mag: float, out: Floats) -> None:
    top, (_, variance, skew) = ordered[-1], _moments(mag, _mean(mag))
    for k in range(len(QUANTILES)):
        out[k] = ordered[int(np.rint(QUANTILES[k] * (len(mag) - 1)))]
        out[len(QUANTILES) + k] = out[k] / top
    out[15], out[16], out[17], out[18] = ordered[-4], ordered[-3], ordered[-2], rise_mag
    out[19], out[20] = skew / variance**1.5, _moments(steps, 0.0)[1] / variance
    low = middle = high = 0
    for value in mag:
        low, middle, high = low + (value > 0.2 * top), middle + (value > 0.4 * top), high + (value > 0.7 * top)
    out[21], out[22], out[23] = (low - middle) / len(mag), (middle - high) / len(mag), high / len(mag)


@inner
def _steps(
    mjd: Floats,
    mag: Floats,
    steps: Floats,
    is_limit: Bools,
    has_unseen: bool,
    threshold_mag: float,
    top: float,
    out: Floats,
    quiet: Floats,
) -> None:
    (fall, rise), (_, squares, cubes) = _extremes(steps), _moments(steps, 0.0)
    out[0], out[1], out[2] = rise / top, fall / top, cubes / squares**1.5
    n_quiet = n_limits = n_nights = 0
    for i in range(len(mag)):
        quiet[n_quiet] = mag[i]
        n_quiet += mag[i] < threshold_mag and not is_limit[i]
        n_limits, n_nights = n_limits + is_limit[i], n_nights + (i == 0 or mjd[i] - mjd[i - 1] > 0.4)
    if n_quiet > 2:
        out[3] = _deviation(quiet[:n_quiet])
        mean_change, out[4] = _usual_change(quiet[:n_quiet])
        out[5] = mean_change / out[3]
    out[6], out[7], out[8] = n_limits / len(mag), has_unseen, np.log(min(n_nights, 150))


@inner
def _durations(
    mjd: Floats, first: Ints, last: Ints, peaks_mag: Floats, out: Floats, least_days: Floats, most_days: Floats
) -> None:
    """An outburst lasted at least as long as it was seen, and at most from the epoch before to the one after."""
    count, n_repeated, n_lasting, highest = len(first), 0, 0, 0
    for k in range(count):
        before = mjd[first[k] - 1] if first[k] else -np.inf
        after = mjd[last[k] + 1] if last[k] + 1 < len(mjd) else np.inf
        least_days[k], most_days[k] = mjd[last[k]] - mjd[first[k]], min(after - before, LONGEST_DAYS)
        n_repeated, n_lasting = n_repeated + (last[k] > first[k]), n_lasting + (least_days[k] > 0.6)
        if k == 0 or peaks_mag[k] > peaks_mag[highest]:
            highest, out[5], out[8] = k, least_days[k], most_days[k]
            out[10], out[11] = min(mjd[first[k]] - before, LONGEST_DAYS), min(after - mjd[last[k]], LONGEST_DAYS)
    out[0], out[1], out[2], out[3] = min(count, 20), min(n_repeated, 20), min(n_lasting, 20), n_repeated / count
    out[4], out[6] = _extremes(least_days[:count])[1], quantile(least_days[:count], 0.5)
    out[7], out[9] = _extremes(most_days[:count])[0], quantile(most_days[:count], 0.5)
    out[12] = out[13] = 0
    for k in range(count):
        if k != highest:
            out[12], out[13] = max(out[12], peaks_mag[k]), out[13] + peaks_mag[k] / peaks_mag[highest] / (count - 1)
    out[14], out[15] = min(mjd[last[-1]] - mjd[first[0]], LONGEST_DAYS), min(mjd[-1] - mjd[0], LONGEST_DAYS)


@inner
def _by_lag(mjd: Floats, mag: Floats, threshold_mag: float, top: float, spread: float, out: Floats) -> None:
    """For each range of lags, how much of an outburst is there after and before, and how much any two epochs differ."""
    n_lags, largest_so_far = len(LAGS_DAYS) - 1, 0.0
    for k in range(n_lags):
        shortest, longest = LAGS_DAYS[k], LAGS_DAYS[k + 1]
        later, earlier, n_pairs = 0, -1, 0
        after = after_weight = before = before_weight = changes = largest = 0.0
        for i in range(len(mjd)):
            while later < len(mjd) and mjd[later] <= mjd[i] + shortest:
                later += 1
            while earlier + 1 < len(mjd) and mjd[earlier + 1] < mjd[i] - shortest:
                earlier += 1
            weight = mag[i] if mag[i] >= threshold_mag else 0.0
            if later < len(mjd) and mjd[later] - mjd[i] < longest:
                after, after_weight = after + weight * mag[later], after_weight + weight * mag[i]
            if earlier >= 0 and mjd[i] - mjd[earlier] < longest:
                before, before_weight = before + weight * mag[earlier], before_weight + weight * mag[i]
                change = abs(mag[earlier] - mag[i])
                n_pairs, changes, largest = n_pairs + 1, changes + change, max(largest, change)
        out[k], out[n_lags + k] = after / after_weight, before / before_weight
        if n_pairs:
            out[2 * n_lags + k], out[3 * n_lags + k] = changes / n_pairs / spread, largest
        largest_so_far = max(largest_so_far, largest)
        if k >= 2:
            out[4 * n_lags + k - 2] = largest_so_far / top


@inner
def _flickering(
    mjd: Floats, mag: Floats, is_limit: Bools, band: Ints, by_band: Ints, spread: float, out: Floats, changes: Floats
) -> None:
    """Between successive detections in one band, which a doubtful level does not touch. A young star's is small."""
    n_lags = len(FLICKER_LAGS_DAYS) - 1
    for k in range(n_lags):
        count, previous = 0, -1
        for i in by_band:
            if not is_limit[i]:
                lag_days = mjd[i] - mjd[previous] if previous >= 0 and band[previous] == band[i] else -1.0
                if FLICKER_LAGS_DAYS[k] < lag_days <= FLICKER_LAGS_DAYS[k + 1]:
                    changes[count] = abs(mag[i] - mag[previous])
                    count += 1
                previous = i
        if count:
            found = changes[:count]
            out[3 * k], out[3 * k + 1] = ranked(found, count // 4), ranked(found, count // 2)
            out[3 * k + 2], out[3 * n_lags + k] = ranked(found, count - 1 - count // 5), out[3 * k + 1] / spread


@inner
def _slow_changes(mjd: Floats, mag: Floats, top: float, out: Floats, room: Floats, work: Floats) -> None:
    """A dwarf nova keeps coming back to one floor, while the level of a young star or an AGN wanders."""
    count = peak = 0
    for i in range(len(mjd)):
        if i == 0 or mjd[i] - mjd[i - 1] > 2:
            room[count] = mag[i]
            count += 1
        room[count - 1] = max(room[count - 1], mag[i])
        peak = count - 1 if room[count - 1] > room[peak] else peak
    if count < 2 * RUN_VISITS:
        return
    visits, floor = room[:count], work[: count - RUN_VISITS + 1]
    lowest_middle, highest_middle, mean, spread = np.inf, -np.inf, _mean(visits), _deviation(visits)
    for i in range(len(floor)):
        run = work[i : i + RUN_VISITS]
        for k in range(RUN_VISITS):
            run[k] = visits[i + k]
        middle = ranked(run, len(run) // 2)
        floor[i], lowest_middle, highest_middle = (
            _extremes(run)[0],
            min(lowest_middle, middle),
            max(highest_middle, middle),
        )
    lowest, highest = _extremes(floor)
    out[0], out[1], out[2] = highest - lowest, (highest - lowest) / top, _deviation(floor) / spread
    out[3] = (highest_middle - lowest_middle) / top
    for k, lag in enumerate((1, 3)):
        products = 0.0
        for i in range(lag, count):
            products += (visits[i] - mean) * (visits[i - lag] - mean)
        out[4 + k] = products / (count * spread * spread)
    before, after = visits[abs(peak - 1)], visits[peak + 1 if peak + 1 < count else peak - 1]
    out[6], out[7], out[8] = min(before, after) / top, max(before, after) / top, _usual_change(visits)[1] / top
