"""A quick test of many frequencies: how much of a fold do two box-shaped dips, half a turn apart, explain?"""

import numpy as np

from rochelobe.filters.search.kernel import LANES, kernel, part, work_rows
from rochelobe.schemas.arrays import Floats, Floats32

BINS = 192
HALF = BINS // 2
WIDTHS_BINS = (1, 2, 3, 5, 8, 12, 18, 28, 44)
EMPTY_WEIGHT = 0.5  # added to each box, so that a lone faint epoch explains less than its full variance
LONE_DEPTH_RATIO = 0.3

_OPPOSITE = HALF * LANES  # the step to half a turn later

DIP = np.dtype([("frequency", "f8"), ("gain", "f8"), ("phase", "f8"), ("width", "f8"), ("is_lone", "f8")])


def find_dips(days: Floats, signal: Floats32, weight: Floats32, frequencies: Floats, twinned: bool) -> np.ndarray:
    """One `DIP` for each orbital frequency. `signal` is weight times flux, and sums to zero.

    If `twinned`, a fold with one dip is reported at half its frequency, where it has two: either may be the orbit.
    """
    dips = np.empty((len(frequencies), DIP.itemsize // 8))
    dips[:, 0] = frequencies
    _search(days, signal, weight, twinned, dips)
    return np.frombuffer(dips, DIP)


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.frombuffer(bytearray(first.tobytes() + second.tobytes()), DIP)


@kernel
def _search(days: Floats, signal: Floats32, weight: Floats32, twinned: bool, dips: Floats) -> None:
    """`LANES` frequencies at a time, interleaved in each array, so that even the running sums are vectorised."""
    bins = np.zeros(len(days), np.int32)
    sums, work = work_rows(2, (BINS + WIDTHS_BINS[-1] + 1) * LANES), work_rows(3, _OPPOSITE)
    depths, weights, gains, widths, places = sums[0], sums[1], work[0], work[1], work[2]
    for start in range(0, len(dips), LANES):
        rows = dips[start : start + LANES]
        _accumulate(days, signal, weight, rows, bins, depths, weights)
        for j in range(HALF * LANES):
            gains[j], widths[j] = 0, 1
        for width in WIDTHS_BINS:
            _try_width(depths, weights, width, np.float32(len(days)), gains, widths)
        _carry_highest(gains, places)
        for lane in range(len(rows)):
            best = int(places[lane])
            width = int(widths[best])
            first, second = (
                _mean_depth(depths, weights, best, width),
                _mean_depth(depths, weights, best + _OPPOSITE, width),
            )
            scale = 0.5 if twinned and min(first, second) < LONE_DEPTH_RATIO * max(first, second) else 1.0
            rows[lane, 0] *= scale
            rows[lane, 1] = gains[lane]
            rows[lane, 2] = scale * (best // LANES + HALF * (second > first) + width / 2) / BINS
            rows[lane, 3] = scale * width / BINS
            rows[lane, 4] = scale < 1


@part
def _carry_highest(gains: Floats32, places: Floats32) -> None:
    """Leave at the start of each lane its highest gain, and the first place that has it."""
    for j in range(_OPPOSITE):
        places[j] = j
    length = _OPPOSITE
    while length > LANES:
        half = length // (2 * LANES) * LANES
        length -= half
        other_gains, other_places = gains[length:], places[length:]
        for j in range(half):
            is_higher = (other_gains[j] > gains[j]) | (other_gains[j] == gains[j]) & (other_places[j] < places[j])
            places[j] = other_places[j] if is_higher else places[j]
            gains[j] = other_gains[j] if is_higher else gains[j]


@part
def _mean_depth(depths: Floats32, weights: Floats32, start: int, width: int) -> float:
    end = start + width * LANES
    return float((depths[end] - depths[start]) / (weights[end] - weights[start] + EMPTY_WEIGHT))


@part
def _accumulate(
    days: Floats,
    signal: Floats32,
    weight: Floats32,
    dips: Floats,
    bins: np.ndarray,
    depths: Floats32,
    weights: Floats32,
) -> None:
    """Running sums over more than a turn, so that a box may wrap round."""
    for j in range((BINS + 1) * LANES):
        depths[j] = weights[j] = 0
    for lane in range(len(dips)):
        frequency = dips[lane, 0]
        for i in range(len(days)):
            turns = days[i] * frequency
            bins[i] = (np.int32((turns - np.floor(turns)) * (BINS - 1e-6)) + 1) * LANES + lane
        for i in range(len(days)):
            depths[np.uint32(bins[i])] -= signal[i]
            weights[np.uint32(bins[i])] += weight[i]
    for j in range(BINS * LANES):
        depths[j + LANES] += depths[j]
    for j in range(BINS * LANES):
        weights[j + LANES] += weights[j]
    for j in range(WIDTHS_BINS[-1] * LANES):
        depths[BINS * LANES + j] = depths[j]
        weights[BINS * LANES + j] = weights[j] + np.float32(len(days))


@part
def _try_width(
    depths: Floats32, weights: Floats32, width: int, total: np.float32, gains: Floats32, widths: Floats32
) -> None:
    depth_ends, weight_ends = depths[width * LANES :], weights[width * LANES :]
    zero, empty = np.float32(0), np.float32(EMPTY_WEIGHT)
    for j in range(HALF * LANES):
        first, second = depth_ends[j] - depths[j], depth_ends[j + _OPPOSITE] - depths[j + _OPPOSITE]
        first, second = first if first > zero else zero, second if second > zero else zero
        a, b = weight_ends[j] - weights[j] + empty, weight_ends[j + _OPPOSITE] - weights[j + _OPPOSITE] + empty
        c = total + np.float32(3) * empty - a - b
        # The sum of three squares over their weights, with one division.
        gain = ((first * first * b + second * second * a) * c + (first + second) * (first + second) * a * b) / (
            a * b * c
        )
        widths[j] = np.float32(width) if gain > gains[j] else widths[j]
        gains[j] = gain if gain > gains[j] else gains[j]
