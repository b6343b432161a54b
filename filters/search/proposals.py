"""Harmonic sums propose hundreds of frequencies, and box-shaped dips weigh them."""

from typing import NamedTuple

import numpy as np

from rochelobe.filters.search.dips import find_dips, joined
from rochelobe.filters.search.eclipse_fit import clip
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.periodogram import MAX_FREQUENCY, TOP_FREQUENCIES, harmonic_peaks, power_spectrum
from rochelobe.filters.search.series import Series
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.loops import loop, ranked

MAX_PAIRS = 8
MIN_PAIRS = 5
PAIRS_TIMES_EPOCHS = 2000  # the more epochs, the clearer the winner, and the fewer rivals are worth a fit
PEAKS_PER_PAIR = 10  # from each harmonic sum
MAX_RAISED_EPOCHS = 4
EPOCHS_PER_RAISED = 25
SIGMA_PER_MEDIAN_DEVIATION = 1.48
QUIET_SIGMAS = 2.0
QUIET_GAIN = 0.3
DEEPEST_SIGMAS = 6.0
SAMPLES_PER_PEAK, FAST_SAMPLES_PER_PEAK = 3.0, 2.0
# The smaller the share of the epochs that hold the signal, the narrower the eclipses, and the more harmonics they have.
SUMS_BY_DUTY = ((0.1, 7), (0.18, 6), (0.5, 5), (np.inf, 4))
FAST_SUMS = 3
SETTLED_SHARE, SETTLED_LOG_LIKELIHOOD, SETTLED_FREQUENCY = 0.5, 25.0, 6.0
SLOW_CORRELATION = 0.5
EPOCHS_A_NIGHT = 2
WAVE_WIDTH = 0.1  # wider dips are the troughs of a wave


class Signal(NamedTuple):
    """A series' flux as the dips see it."""

    series: Series
    values: Floats32
    total: float  # the most that dips could gain
    time_stretch: float

    def dips(self, frequencies: Floats, twinned: bool = True) -> np.ndarray:
        return find_dips(self.series.days, self.values, self.series.weight, frequencies, twinned)

    @property
    def independent_epochs(self) -> float:
        return float(min(len(self.series), max(EPOCHS_A_NIGHT * self.series.n_nights, len(self.series) / 4)))


def signal_of(series: Series, flux: Floats32, time_stretch: float) -> Signal:
    """The few deepest epochs are raised to the next, since some frequency always lines up a few by chance."""
    raised = min(MAX_RAISED_EPOCHS, len(series) // EPOCHS_PER_RAISED)
    flux = np.maximum(flux, np.partition(flux, raised)[raised])
    flux -= np.dot(series.weight, flux) / len(series)
    values = series.weight * flux
    return Signal(series, values, float(np.dot(values, flux)) + 1e-12, time_stretch)


def propose(signal: Signal, flux: Floats32, period_range_days: tuple[float, float]) -> np.ndarray:
    """Dips at the peaks of the spectrum. The first is the strongest sine wave, which shows a pulsating star as one."""
    series, stretch, (shortest, longest) = signal.series, signal.time_stretch, period_range_days
    stressed, duty, correlation = _stress_dips(series, flux)
    sums, count = next(sums for below, sums in SUMS_BY_DUTY if duty < below), PEAKS_PER_PAIR * wanted_pairs(series)
    lowest = max(1 / longest, 1.5 / series.span_days) / stretch
    spectrum = power_spectrum(stretch * series.days, stressed, SAMPLES_PER_PEAK)
    peaks = stretch * harmonic_peaks(*spectrum, lowest, sums, count).ravel()
    peaks[0] = peaks[0] or 1 / series.span_days  # a spectrum without any peak still gets a candidate
    dips = signal.dips(peaks[peaks > 0] / 2)
    speed = 2.08 / (shortest * MAX_FREQUENCY)
    if speed > stretch and correlation < SLOW_CORRELATION and not _is_settled(signal, dips):
        spectrum = power_spectrum(speed * series.days, stressed, FAST_SAMPLES_PER_PEAK)
        lowest = stretch * TOP_FREQUENCIES[FAST_SUMS] / 2**FAST_SUMS / speed
        peaks = speed * harmonic_peaks(*spectrum, lowest, FAST_SUMS, count // 3).ravel()
        fast = signal.dips(peaks[peaks > 0] / 2)
        is_stronger = len(fast) and fast["gain"][0] > 1.2 * dips["gain"][0]
        dips = joined(fast, dips) if is_stronger else joined(dips, fast)
    return dips


def wanted_pairs(series: Series) -> int:
    return min(max(PAIRS_TIMES_EPOCHS // len(series), MIN_PAIRS), MAX_PAIRS)


def _is_settled(signal: Signal, dips: np.ndarray) -> bool:
    """Whether a wave explains so much, so far below the top of the spectrum, that it is no alias of a faster one."""
    best = dips[dips["gain"].argmax()]
    return bool(
        best["gain"] > SETTLED_SHARE * signal.total
        and best["width"] > WAVE_WIDTH
        and best["frequency"] < SETTLED_FREQUENCY * signal.time_stretch
        and 1.02 - best["gain"] / signal.total < np.exp(-2 * SETTLED_LOG_LIKELIHOOD / signal.independent_epochs)
    )


def _stress_dips(series: Series, flux: Floats32) -> tuple[Floats32, float, float]:
    """Quieten the epochs out of eclipse, whose noise would drown the few within it."""
    emphasis = np.sqrt(series.weight)
    return _stressed(series.days, _sigmas(flux, emphasis, series.typical_error / 2), emphasis)


@loop
def _sigmas(flux: Floats32, emphasis: Floats32, least_noise: float) -> Floats32:
    """From the median, in units of the noise that the median deviation implies."""
    sigmas, middle = flux.copy(), len(flux) // 2
    median = ranked(sigmas, middle)
    for i in range(len(flux)):
        sigmas[i] = emphasis[i] * abs(flux[i] - median)
    noise = np.float32(max(float(np.float32(SIGMA_PER_MEDIAN_DEVIATION) * ranked(sigmas, middle)), least_noise))
    for i in range(len(flux)):
        sigmas[i] = emphasis[i] * (flux[i] - median) / noise
    return sigmas


@kernel
def _stressed(days: Floats, sigmas: Floats32, emphasis: Floats32) -> tuple[Floats32, float, float]:
    """Also the share of the epochs that hold the signal, and its correlation from night to night."""
    count = len(sigmas)
    stressed, mean = np.zeros(count, np.float32), 0.0
    for i, sigma in enumerate(sigmas):
        dip = min(sigma, 0.0) * sigma**2 / (sigma**2 + QUIET_SIGMAS**2)
        stressed[i] = max(dip + QUIET_GAIN * clip(sigma, -QUIET_SIGMAS, 2 * QUIET_SIGMAS), -DEEPEST_SIGMAS)
        mean += emphasis[i] * stressed[i] / emphasis.size
    second, fourth, lagged, n_apart = 1e-12, 1e-12, 0.0, 5
    for i in range(count):
        stressed[i] = emphasis[i] * stressed[i] - mean
        second += stressed[i] ** 2 / count
        fourth += stressed[i] ** 4 / count
        if i and days[i] - days[i - 1] > 0.5:
            lagged += stressed[i] * stressed[i - 1]
            n_apart += 1
    return stressed, second * second / fourth, lagged / n_apart / second
