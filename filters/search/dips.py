"""A quick test of many frequencies: how much of a fold do two box-shaped dips, half a turn apart, explain?"""

import numpy as np

from rochelobe.filters.search.kernel import kernel
from rochelobe.schemas.arrays import Floats, Floats32

BINS = 192
HALF = BINS // 2
WIDTHS_BINS = (1, 2, 3, 5, 8, 12, 18, 28, 44)
EMPTY_WEIGHT = 0.5  # added to each box, so that a lone faint epoch explains less than its full variance
LONE_DEPTH_RATIO = 0.3

DIP = np.dtype([("frequency", "f8"), ("gain", "f8"), ("phase", "f8"), ("width", "f8"), ("is_lone", "f8")])


def find_dips(days: Floats, signal: Floats32, weight: Floats32, frequencies: Floats, twinned: bool) -> np.ndarray:
    """One `DIP` for each orbital frequency. `signal` is weight times flux, and sums to zero.

    If `twinned`, a fold with one dip is reported at half its frequency, where it has two: either may be the orbit.
    """
    dips = np.empty((len(frequencies), DIP.itemsize // 8))
    dips[:, 0] = frequencies
    _search(days, signal, weight, twinned, dips)
    return dips.view(DIP)[:, 0]


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.concatenate([first.view(float), second.view(float)]).view(DIP)


@kernel
def _search(days: Floats, signal: Floats32, weight: Floats32, twinned: bool, dips: Floats) -> None:
    bins = np.zeros(len(days), np.int32)
    depths, weights = np.zeros(2 * BINS, np.float32), np.zeros(2 * BINS, np.float32)
    gains, widths = np.zeros(HALF, np.float32), np.zeros(HALF, np.float32)
    for row in range(len(dips)):
        frequency = dips[row, 0]
        for i in range(len(days)):
            turns = days[i] * frequency
            bins[i] = np.int32((turns - np.floor(turns)) * (BINS - 1e-6))
        _accumulate(bins, signal, weight, depths, weights)
        for j in range(HALF):
            gains[j], widths[j] = 0, 1
        for width in WIDTHS_BINS:
            _try_width(depths, weights, width, gains, widths)
        best, best_gain = 0, gains[0]
        for j in range(HALF):
            if gains[j] > best_gain:
                best, best_gain = j, gains[j]
        width = int(widths[best])
        first, second = _mean_depth(depths, weights, best, width), _mean_depth(depths, weights, best + HALF, width)
        scale = 0.5 if twinned and min(first, second) < LONE_DEPTH_RATIO * max(first, second) else 1.0
        dips[row, 0] = scale * frequency
        dips[row, 1] = gains[best]
        dips[row, 2] = scale * (best + HALF * (second > first) + width / 2) / BINS
        dips[row, 3] = scale * width / BINS
        dips[row, 4] = scale < 1


@kernel
def _mean_depth(depths: Floats32, weights: Floats32, start: int, width: int) -> float:
    return float((depths[start + width] - depths[start]) / (weights[start + width] - weights[start] + EMPTY_WEIGHT))


@kernel
def _accumulate(bins: np.ndarray, signal: Floats32, weight: Floats32, depths: Floats32, weights: Floats32) -> None:
    """Running sums over two turns, so that a box may wrap round."""
    for j in range(BINS + 1):
        depths[j] = weights[j] = 0
    for i in range(len(bins)):
        depths[np.uint32(bins[i] + 1)] -= signal[i]
        weights[np.uint32(bins[i] + 1)] += weight[i]
    depth_so_far = weight_so_far = np.float32(0)
    for j in range(1, BINS + 1):
        depth_so_far += depths[j]
        weight_so_far += weights[j]
        depths[j], weights[j] = depth_so_far, weight_so_far
    for j in range(BINS):
        depths[BINS + j] = depths[j]
        weights[BINS + j] = weights[j] + np.float32(len(bins))


@kernel
def _try_width(depths: Floats32, weights: Floats32, width: int, gains: Floats32, widths: Floats32) -> None:
    depth_ends, weight_ends, total = depths[width:], weights[width:], weights[BINS]
    zero, empty = np.float32(0), np.float32(EMPTY_WEIGHT)
    for j in range(HALF):
        first, second = depth_ends[j] - depths[j], depth_ends[j + HALF] - depths[j + HALF]
        first, second = first if first > zero else zero, second if second > zero else zero
        in_first, in_second = weight_ends[j] - weights[j], weight_ends[j + HALF] - weights[j + HALF]
        gain = (
            first * first / (in_first + empty)
            + second * second / (in_second + empty)
            + (first + second) * (first + second) / (total - in_first - in_second + empty)
        )
        widths[j] = np.float32(width) if gain > gains[j] else widths[j]
        gains[j] = gain if gain > gains[j] else gains[j]
