"""From a series to a short list of candidate orbits, each beside its half.

Harmonic sums propose hundreds of frequencies, box-shaped dips keep a few, and an eclipse model describes those.
Which of them is the orbit depends on what binaries are like, so that choice is left to a trained model.
"""

from dataclasses import dataclass

import numpy as np

from rochelobe.filters.search.candidates import describe
from rochelobe.filters.search.dips import find_dips
from rochelobe.filters.search.eclipse_fit import clip
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.periodogram import harmonic_peaks, power_spectrum
from rochelobe.filters.search.series import Series
from rochelobe.schemas.arrays import Floats, Floats32, Ints

MAX_PAIRS = 10
MIN_PAIRS = 3
PAIRS_TIMES_EPOCHS = 2000  # the more epochs, the clearer the winner, and the fewer rivals are worth a fit
PEAKS_PER_PAIR = 8  # from each harmonic sum
SAME_PEAK_TURNS = 0.2  # two frequencies are one if their folds drift apart by less over the span
BRIGHT_OUTLIER_SHARE = 0.02
MAX_RAISED_EPOCHS = 4
EPOCHS_PER_RAISED = 25
SIGMA_PER_MEDIAN_DEVIATION = 1.48
QUIET_SIGMAS = 2.0
QUIET_GAIN = 0.3
DEEPEST_SIGMAS = 6.0
GIVEN_PERIOD_TOLERANCE = 0.002
GIVEN_PERIOD_STEP_TURNS = 0.02
GIVEN_PERIOD_MAX_STEPS = 400  # to each side, unless the steps would then be coarser than the next
GIVEN_PERIOD_COARSEST_TURNS = 0.1


@dataclass(frozen=True, slots=True)
class Search:
    series: Series
    flux: Floats32  # as fitted: bright outliers clipped
    candidates: np.ndarray  # of `CANDIDATE`, in pairs: a period, then its double
    band_gains: Floats32  # a row for each candidate: the factors that best align the bands on its fold
    period_given: bool  # if so there is one pair, and its second member is the given period
    time_stretch: float  # times are multiplied by it, so that a quicker kind of orbit looks like an ordinary one


def search_periods(series: Series, period_days: float | None = None, time_stretch: float = 1.0) -> Search:
    """The series must have passed the gate. A given orbital period is refined, and no other is tried."""
    ordered = np.sort(series.flux)
    flux = np.minimum(series.flux, ordered[-2 - int(BRIGHT_OUTLIER_SHARE * len(series))])
    if period_days is None:
        dips = _best_dips(series, flux, ordered, time_stretch)
    else:
        dips = _dip_near(series, flux, ordered, 1 / period_days)
    return Search(
        series, flux, *describe(series, flux, dips), period_given=period_days is not None, time_stretch=time_stretch
    )


def _best_dips(series: Series, flux: Floats32, ordered: Floats32, time_stretch: float) -> np.ndarray:
    wanted = min(max(PAIRS_TIMES_EPOCHS // len(series), MIN_PAIRS), MAX_PAIRS)
    spectrum = power_spectrum(time_stretch * series.days, _stress_dips(series, flux, ordered))
    peaks = time_stretch * harmonic_peaks(*spectrum, PEAKS_PER_PAIR * wanted).ravel()
    peaks[0] = peaks[0] or 1 / series.span_days  # a spectrum without any peak still gets a candidate
    dips = _find_dips(series, flux, ordered, peaks[peaks > 0] / 2)
    kept = np.zeros(wanted, np.int64)  # the first is the strongest sine wave, which shows a pulsating star as one
    order = np.argsort(-dips["gain"], kind="stable")
    return dips[kept[: _keep_distinct(dips["frequency"] * series.span_days, dips["gain"].copy(), order, kept)]]


@kernel
def _keep_distinct(turns: Floats, gains: Floats, order: Ints, kept: Ints) -> int:
    """Fill `kept` after its first element, with the best of each group of near frequencies. Returns how many."""
    count = 1
    for index in order:
        place = 0
        while place < count and abs(turns[index] - turns[kept[place]]) >= SAME_PEAK_TURNS:
            place += 1
        if place == count or gains[index] > gains[kept[place]]:
            kept[place] = index
            count += place == count
        if count == len(kept):
            break
    return count


def _dip_near(series: Series, flux: Floats32, ordered: Floats32, frequency: float) -> np.ndarray:
    reach = GIVEN_PERIOD_TOLERANCE * frequency
    turns = reach * series.span_days
    most = max(GIVEN_PERIOD_MAX_STEPS, int(turns / GIVEN_PERIOD_COARSEST_TURNS))
    steps = min(int(turns / GIVEN_PERIOD_STEP_TURNS) + 1, most)
    dips = _find_dips(series, flux, ordered, frequency + reach * np.arange(-steps, steps + 1) / steps)
    return dips[[np.argmax(dips["gain"])]]


def _find_dips(series: Series, flux: Floats32, ordered: Floats32, frequencies: Floats) -> np.ndarray:
    """The few deepest epochs are raised to the next, since some frequency always lines up a few by chance."""
    flux = np.maximum(flux, ordered[min(MAX_RAISED_EPOCHS, len(series) // EPOCHS_PER_RAISED)])
    signal = series.weight * (flux - np.dot(series.weight, flux) / len(series))
    return find_dips(series.days, signal, series.weight, frequencies)


def _stress_dips(series: Series, flux: Floats32, ordered: Floats32) -> Floats32:
    """Quieten the epochs out of eclipse, whose noise would drown the few within it."""
    middle = len(series) // 2
    signal = series.weight * (flux - ordered[middle])
    noise = max(SIGMA_PER_MEDIAN_DEVIATION * np.sort(np.abs(signal))[middle], series.typical_error / 2)
    return _stressed(signal / np.float32(noise))


@kernel
def _stressed(sigmas: Floats32) -> Floats32:
    stressed, mean = np.zeros(len(sigmas), np.float32), 0.0
    for i, sigma in enumerate(sigmas):
        dip = min(sigma, 0.0) * sigma**2 / (sigma**2 + QUIET_SIGMAS**2)
        stressed[i] = max(dip + QUIET_GAIN * clip(sigma, -QUIET_SIGMAS, 2 * QUIET_SIGMAS), -DEEPEST_SIGMAS)
        mean += stressed[i] / len(sigmas)
    for i in range(len(sigmas)):
        stressed[i] -= mean
    return stressed
