"""The features of outbursts in plain numpy, to check the compiled ones against."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rochelobe.models.cv.outbursts.features import (
    FLICKER_LAGS_DAYS,
    HEIGHT_SHARE,
    LAGS_DAYS,
    LONGEST_GAP_DAYS,
    MAX_THRESHOLD_MAG,
    MIN_HEIGHT_MAG,
    QUANTILES,
    RUN_VISITS,
    Episodes,
)


def find_episodes(heights):
    top_mag = float(heights.mag.max())
    threshold_mag = min(max(HEIGHT_SHARE * top_mag, MIN_HEIGHT_MAG), MAX_THRESHOLD_MAG, top_mag)
    (high,) = (heights.mag >= threshold_mag).nonzero()
    quiet_so_far = np.cumsum(heights.mag < threshold_mag / 2)[high]
    gaps_days = np.diff(heights.mjd[high])
    is_break = ((np.diff(quiet_so_far) > 0) & (gaps_days > 2)) | (gaps_days > LONGEST_GAP_DAYS)
    (starts,) = np.append(True, is_break).nonzero()
    peaks_mag = np.maximum.reduceat(heights.mag[high], starts)
    return Episodes(threshold_mag, high[starts], high[np.append(is_break, True)], peaks_mag)


@np.errstate(invalid="ignore", divide="ignore")
def outburst_features(heights):
    episodes = find_episodes(heights)
    columns = (_spread(heights, episodes), _durations(heights, episodes), _by_lag(heights, episodes.threshold_mag))
    return np.concatenate([*columns, _flickering(heights), _slow_changes(heights)])


def _spread(heights, episodes):
    mag, ordered = heights.mag, np.sort(heights.mag)
    top, away, steps = ordered[-1], mag - mag.mean(), np.diff(mag)
    quantiles = ordered[np.rint(np.multiply(QUANTILES, len(mag) - 1)).astype(int)]
    quiet = mag[(mag < episodes.threshold_mag) & ~heights.is_limit]
    quiet_steps = np.abs(np.diff(quiet))
    return np.array(
        [
            *quantiles,
            *(quantiles[:-1] / top),
            *ordered[-4:-1],
            heights.rise_mag,
            np.mean(away**3) / np.mean(away**2) ** 1.5,
            np.mean(steps**2) / np.mean(away**2),
            *(np.mean((mag > low * top) & (mag <= high * top)) for low, high in ((0.2, 0.4), (0.4, 0.7), (0.7, 1))),
            steps.max() / top,
            steps.min() / top,
            np.mean(steps**3) / np.mean(steps**2) ** 1.5,
            quiet.std() if len(quiet) > 2 else np.nan,
            np.median(quiet_steps) if len(quiet) > 2 else np.nan,
            quiet_steps.mean() / quiet.std() if len(quiet) > 2 else np.nan,
            heights.is_limit.mean(),
            heights.is_unseen.any(),
            np.log(np.minimum(np.count_nonzero(np.diff(heights.mjd) > 0.4) + 1, 150)),
        ]
    )


def _durations(heights, episodes):
    mjd, (_, first, last, peaks_mag) = heights.mjd, episodes
    padded = np.concatenate([[-np.inf], mjd, [np.inf]])
    least_days, most_days = mjd[last] - mjd[first], np.minimum(padded[last + 2] - padded[first], 1000)
    highest = int(peaks_mag.argmax())
    others_mag = np.sort(peaks_mag)[:-1]
    return np.array(
        [
            min(len(first), 20),
            min(np.count_nonzero(last > first), 20),
            min(np.count_nonzero(least_days > 0.6), 20),
            np.mean(last > first),
            *(least_days.max(), least_days[highest], np.median(least_days)),
            *(most_days.min(), most_days[highest], np.median(most_days)),
            min(mjd[first[highest]] - padded[first[highest]], 1000),
            min(padded[last[highest] + 2] - mjd[last[highest]], 1000),
            others_mag[-1] if len(others_mag) else 0,
            others_mag.mean() / peaks_mag[highest] if len(others_mag) else 0,
            min(mjd[last[-1]] - mjd[first[0]], 1000),
            min(mjd[-1] - mjd[0], 1000),
        ]
    )


def _by_lag(heights, threshold_mag):
    mjd, mag = heights.mjd, heights.mag
    lags, top, columns = np.array(LAGS_DAYS)[:, None], mag.max(), []
    for sign, nearest in ((1, mjd.searchsorted(mjd + lags[:-1], "right")), (-1, mjd.searchsorted(mjd - lags[:-1]) - 1)):
        partner = nearest.clip(0, len(mjd) - 1)
        is_pair = (partner == nearest) & (sign * (mjd[partner] - mjd) < lags[1:])
        weight = is_pair * np.where(mag >= threshold_mag, mag, 0)
        columns.append((weight * mag[partner]).sum(axis=1) / (weight * mag).sum(axis=1))
    changes = np.abs(mag[partner] - mag) * is_pair
    has_pairs = is_pair.any(axis=1)
    columns += [changes.sum(axis=1) / is_pair.sum(axis=1) / mag.std(), np.where(has_pairs, changes.max(axis=1), np.nan)]
    return np.concatenate([*columns, np.maximum.accumulate(changes.max(axis=1))[2:] / top])


def _flickering(heights):
    order = np.argsort(heights.band, kind="stable")
    order = order[~heights.is_limit[order]]
    lags_days = np.where(np.diff(heights.band[order]), -1, np.diff(heights.mjd[order]))
    changes, columns = np.abs(np.diff(heights.mag[order])), []
    for shortest, longest in pairwise(FLICKER_LAGS_DAYS):
        found = np.sort(changes[(lags_days > shortest) & (lags_days <= longest)])
        columns += (
            found[[len(found) // 4, len(found) // 2, -1 - len(found) // 5]].tolist() if len(found) else [np.nan] * 3
        )
    return np.array([*columns, *(np.array(columns[1::3]) / heights.mag.std())])


def _slow_changes(heights):
    (starts,) = (np.diff(heights.mjd, prepend=-np.inf) > 2).nonzero()
    visits = np.maximum.reduceat(heights.mag, starts)
    if len(visits) < 2 * RUN_VISITS:
        return np.full(9, np.nan)
    runs, top = np.sort(sliding_window_view(visits, RUN_VISITS)), heights.mag.max()
    floor, middle, away = runs[:, 0], runs[:, RUN_VISITS // 2], visits - visits.mean()
    peak = int(visits.argmax())
    neighbours = np.sort(np.pad(visits, 1, "reflect")[[peak, peak + 2]])
    return np.array(
        [
            *(np.ptp(floor), np.ptp(floor) / top, floor.std() / visits.std(), np.ptp(middle) / top),
            *(np.dot(away[lag:], away[:-lag]) / np.dot(away, away) for lag in (1, 3)),
            *(neighbours / top),
            np.median(np.abs(np.diff(visits))) / top,
        ]
    )
