"""Frequencies at which a series may repeat: one FFT, then sums of its power over more and more harmonics."""

import numpy as np
import scipy.fft

from rochelobe.filters.search.kernel import kernel, part, work_rows
from rochelobe.schemas.arrays import Floats, Floats32

MAX_FREQUENCY = 20.0  # cycles a day: the two eclipses of an orbit of 0.1 days
# The highest harmonic of the sums of 1, 2, 4 ... 64 of them. An eclipse of two hours has little power beyond 16.
TOP_FREQUENCIES = (MAX_FREQUENCY, 16.0, 16.0, 16.0, 16.0, 8.0, 5.0)
COARSE_DOUBLING = 3  # from this sum on, the highest harmonics are too weak to need the finest grid
SAMPLES_PER_DAY = 30
CENTRE_FREQUENCY = 8.5  # gridding is most exact around it
COMBS = 16

_HEAPS = 4  # for each peak that is wanted
_HALVINGS = 10


def power_spectrum(days: Floats, signal: Floats32, samples_per_peak: float) -> tuple[Floats32, float]:
    """|sum of signal * exp(2 pi i f t)|^2 from zero to `MAX_FREQUENCY`, and the step in f. `days` must ascend.

    The frequencies are dealt into interleaved combs, each a short FFT of the epochs turned by its own offset.
    Short transforms side by side use the vector units, and take a quarter of the time of one long one.
    """
    padded_days = samples_per_peak * max(days[-1] - days[0], 1.0)
    teeth = scipy.fft.next_fast_len(int(SAMPLES_PER_DAY * padded_days / COMBS) + 1, real=True)
    step = SAMPLES_PER_DAY / (teeth * COMBS)
    centre_tooth = round(CENTRE_FREQUENCY / (step * COMBS))
    grid = np.zeros((teeth, COMBS), np.complex64)
    _spread(days, signal, centre_tooth * COMBS * step, step, grid)
    power = np.empty((int(MAX_FREQUENCY / (step * COMBS)), COMBS), np.float32)
    _square(scipy.fft.fft(grid, axis=0, overwrite_x=True).view(np.float32), centre_tooth, power)
    return power.ravel(), step


@kernel
def harmonic_peaks(power: Floats32, step: float, lowest: float, sums: int, count: int) -> Floats:
    """The `count` best frequencies, best first, of each harmonic sum: one row a sum, zero where peaks ran out."""
    peaks = np.zeros((sums, count))
    heights, heaps = np.zeros(count, np.float32), work_rows(3, _HEAPS * count)
    # Element j holds the sum whose highest harmonic is at j * stride, so that each sum only adds to the one before.
    total, stride = power[: int(TOP_FREQUENCIES[1] / step)].copy(), 1
    for doubling in range(sums):
        if doubling == COARSE_DOUBLING:
            stride = 2
            for j in range(len(total) // 2):
                total[j] = total[2 * j]
        total = total[: int(TOP_FREQUENCIES[doubling] / step) // stride]
        _add_odd_harmonics(power, doubling, stride, total)
        fine_step = stride * step / 2**doubling
        _find_peaks(total if doubling else power, int(lowest / fine_step) + 1, heaps, heights, peaks[doubling])
        for rank in range(count):
            peaks[doubling, rank] *= fine_step
    return peaks


@kernel
def _spread(days: Floats, signal: Floats32, centre: float, step: float, grid: np.ndarray) -> None:
    """Share each epoch among four grid points with a cubic B-spline."""
    turned = np.zeros(COMBS, np.complex64)
    for i in range(len(days)):
        day = days[i] - days[0]
        angle, shift = -2 * np.pi * (centre * day - np.floor(centre * day)), -2 * np.pi * step * day
        value, turn = signal[i] * complex(np.cos(angle), np.sin(angle)), complex(np.cos(shift), np.sin(shift))
        for comb in range(COMBS):
            turned[comb] = value
            value *= turn
        cell = int(day * SAMPLES_PER_DAY)
        right = day * SAMPLES_PER_DAY - cell
        left = 1 - right
        shares = (left**3 / 6, 2 / 3 - right**2 * (1 - right / 2), 2 / 3 - left**2 * (1 - left / 2), right**3 / 6)
        for tap in range(4):
            row, share = (cell + tap) % len(grid), np.float32(shares[tap])
            for comb in range(COMBS):
                grid[row, comb] += share * turned[comb]


@kernel
def _square(real_and_imaginary: Floats32, centre_tooth: int, power: Floats32) -> None:
    """Take the power, and undo the damping by the spline."""
    for tooth in range(len(power)):
        row = tooth - centre_tooth
        angle = np.pi * abs(row) / len(real_and_imaginary)
        sinc = 1 - angle**2 / 6 + angle**4 / 120
        gain = np.float32(1 / sinc**8)
        for comb in range(power.shape[1]):  # a constant count would be unrolled, and then not vectorised
            real, imaginary = real_and_imaginary[row, 2 * comb], real_and_imaginary[row, 2 * comb + 1]
            power[tooth, comb] = gain * (real * real + imaginary * imaginary)


@part
def _add_odd_harmonics(power: Floats32, doubling: int, stride: int, total: Floats32) -> None:
    """Turn sums of 2^(doubling - 1) harmonics into sums of 2^doubling."""
    harmonics = 1 << doubling
    if doubling == 1:
        for j in range(len(total)):
            total[j] += power[np.uint64((j + 1) >> 1)]
    for lower in range(stride, stride * (harmonics - 1), 4 * stride):  # two at a time
        low = high = harmonics // 2
        for j in range(len(total)):
            total[j] += power[np.uint64(low >> doubling)] + power[np.uint64(high >> doubling)]
            low, high = low + lower, high + lower + 2 * stride


@part
def _find_peaks(values: Floats32, first: int, heaps: Floats32, heights: Floats32, positions: Floats) -> None:
    """Peaks are dealt into heaps by a vectorised loop. Only a heap with two high ones has to be looked through."""
    searched, tops, seconds, rounds = values[first - 1 : -1], heaps[0], heaps[1], heaps[2]
    _deal(searched, tops, seconds, rounds)
    bar, n_found = _bar(tops, len(heights)), 0
    for heap in range(len(tops)):
        if tops[heap] > bar:
            top = heap + int(rounds[heap]) * len(tops)
            start, end = (heap, len(searched) - 2) if seconds[heap] > bar else (top, top + 1)
            for j in range(start, end, len(tops)):
                height = _peak_height(searched, j)
                if height > (bar if n_found < len(heights) else heights[-1]):
                    before, after = height - searched[j], height - searched[j + 2]
                    n_found = min(n_found + 1, len(heights))
                    _insert(heights[:n_found], positions, height, first + j + (before - after) / (before + after) / 2)


@part
def _peak_height(values: Floats32, before: int) -> np.float32:
    """Of the value after this index; zero if it is no peak."""
    height = values[np.uint64(before + 1)]
    is_peak = (height > values[np.uint64(before)]) & (height >= values[np.uint64(before + 2)])
    return height if is_peak else np.float32(0)


@part
def _deal(values: Floats32, tops: Floats32, seconds: Floats32, rounds: Floats32) -> None:
    """Fill in each heap's two highest peaks, and the round in which it got the highest."""
    for heap in range(len(tops)):
        tops[heap] = seconds[heap] = 0
    for start in range(0, len(values) - 2, len(tops)):
        dealt, number = values[start:], np.float32(start // len(tops))
        for heap in range(min(len(tops), len(dealt) - 2)):
            height, top = _peak_height(dealt, heap), tops[heap]
            rounds[heap] = number if height > top else rounds[heap]
            tops[heap], lower = (height, top) if height > top else (top, height)
            seconds[heap] = lower if lower > seconds[heap] else seconds[heap]


@part
def _bar(tops: Floats32, count: int) -> np.float32:
    """A height that `count` of them exceed, and few more; or zero."""
    bar = step = np.float32(0)
    for j in range(len(tops)):
        step += tops[j] / np.float32(count)  # no bar above this could do
    for _ in range(_HALVINGS):
        step /= np.float32(2)
        higher = bar + step
        bar = higher if _count_above(tops, higher) >= count else bar
    return bar


@part
def _count_above(values: Floats32, bar: np.float32) -> np.float32:
    count = np.float32(0)
    for j in range(len(values)):
        count += np.float32(values[j] > bar)
    return count


@part
def _insert(heights: Floats32, positions: Floats, height: np.float32, position: float) -> None:
    place, one = np.uint64(len(heights) - 1), np.uint64(1)
    while place and heights[place - one] < height:
        heights[place], positions[place] = heights[place - one], positions[place - one]
        place -= one
    heights[place], positions[place] = height, position
