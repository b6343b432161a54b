"""The loops over pixels and windows, compiled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Floats, Floats32, Ints
from rochelobe.schemas.loops import inner, loop

Counts = NDArray[np.int16]

MIN_WINDOW_COVERAGE = 0.4
FLANK_MARGIN = 4  # by which each flank of a window is wider than its half


@loop
def scale_and_sum(
    pixels: Floats, first: int, typical: Floats, limit: float, flux: Floats32, sums: Floats, counts: Counts
) -> None:
    """Fills `flux` with the pixels from `first` on, scaled and clipped, and the rest with its running totals."""
    highest = np.float32(limit)
    for row in range(len(flux)):
        given, scaled, scale = pixels[row, first:], flux[row], typical[row]
        for at in range(len(scaled)):
            value = np.float32(given[at] / scale)
            scaled[at] = highest if value > highest else -highest if value < -highest else value
        total, count = 0.0, 0
        sums[row, 0] = counts[row, 0] = 0
        own_sums, own_counts = sums[row, 1:], counts[row, 1:]
        for at in range(len(scaled)):
            if not np.isnan(scaled[at]):
                total += scaled[at]
                count += 1
            own_sums[at], own_counts[at] = total, count


@loop
def fill_middles(ordered: NDArray[Any], middles: NDArray[Any]) -> None:
    """Of sorted rows, without the NaN that stand last."""
    for row in range(len(ordered)):
        count = ordered.shape[1]
        while count > 1 and np.isnan(ordered[row, count - 1]):
            count -= 1
        middles[row] = (ordered[row, (count - 1) // 2] + ordered[row, count // 2]) / 2


@loop
def fill_bins(sums: Floats, counts: Counts, width: int, totals: Floats32, pixels: Floats32) -> None:
    """The sum of each run of `width` pixels, and how many are good."""
    for row in range(len(sums)):
        for at in range(totals.shape[1]):
            low, high = np.uintp(at * width), np.uintp(at * width + width)
            totals[row, at], pixels[row, at] = sums[row, high] - sums[row, low], counts[row, high] - counts[row, low]


@inner
def _window(sums: Floats, counts: Counts, row: int, start: int, stop: int) -> tuple[float, float]:
    """The mean of the good pixels and their number; NaN if most are bad."""
    last = sums.shape[1] - 1
    low, high = np.uintp(min(max(start, 0), last)), np.uintp(min(max(stop, 0), last))
    count = float(counts[row, high] - counts[row, low])
    count = np.nan if count < MIN_WINDOW_COVERAGE * (stop - start) else count
    return (sums[row, high] - sums[row, low]) / count, count


@loop
def fill_means(sums: Floats, counts: Counts, starts: Ints, stops: Ints, means: Floats) -> None:
    for row in range(len(sums)):
        for at in range(len(starts)):
            means[row, at] = _window(sums, counts, row, starts[at], stops[at])[0]


@loop
def fill_excesses(sums: Floats, counts: Counts, level: Floats32, sigma: Floats32, windows: Ints, found: Floats) -> None:
    """`windows` has rows of centres, half-widths and blocks; `found` a table of shares, and one of sigmas."""
    for row in range(len(sums)):
        for at in range(windows.shape[1]):
            centre, half, block = windows[0, at], windows[1, at], windows[2, at]
            start, stop, flank = centre - half, centre + half + 1, half + FLANK_MARGIN
            left, n_left = _window(sums, counts, row, start - flank, start)
            middle, n_middle = _window(sums, counts, row, start, stop)
            right, n_right = _window(sums, counts, row, stop, stop + flank)
            if np.isnan(left):
                left, n_left = right, n_right
            elif np.isnan(right):
                right, n_right = left, n_left
            excess = middle - (left + right) / 2
            error = sigma[row, block] * np.sqrt(1 / n_middle + 0.5 / min(n_left, n_right))
            found[0, row, at], found[1, row, at] = excess / level[row, block], excess / error
