"""The period search, and a whole verdict, against one nifty-ls periodogram of the same curve, on one thread.

OMP_NUM_THREADS=1 python -m tests.benchmarks.period_search
"""

import time
from functools import partial

import nifty_ls
import numpy as np

from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.series import prepare
from rochelobe.models.morphology.classify import classify_light_curves
from tests.support.light_curves import ALGOL, observed

CURVES = 24
REPEATS = 3
MAX_FREQUENCY = 50  # the two eclipses of an orbit of 0.04 days
SAMPLES_PER_PEAK = 5


def periodograms(curves):
    for curve in curves:
        count = int(SAMPLES_PER_PEAK * MAX_FREQUENCY * np.ptp(curve.mjd))
        nifty_ls.lombscargle(
            curve.mjd, curve.flux_njy, curve.flux_err_njy, fmin=0.001, fmax=MAX_FREQUENCY, Nf=count, nthreads=1
        )


def searches(curves):
    for curve in curves:
        search_periods(prepare(curve))


def milliseconds_each(works, curves):
    """Rows of CPU and wall time. The works take turns, so that a slow spell of the machine falls on all alike."""
    times = np.zeros((REPEATS, len(works), 2))
    for repeat, index in np.ndindex(times.shape[:2]):
        start = np.array([time.process_time(), time.perf_counter()])
        works[index](curves)
        times[repeat, index] = [time.process_time(), time.perf_counter()] - start
    return 1000 * times.min(axis=0) / len(curves)


def main():
    works = (periodograms, searches, partial(classify_light_curves, jobs=1))
    print("epochs  years  nifty-ls ms  search ms  times faster: CPU  wall  whole verdict ms")
    for epochs in (50, 150, 1000):
        for years in (1, 4, 10):
            # A month more, so that the span ends within an observing season.
            curves = [observed(ALGOL, 2.113, epochs, 365 * years + 30, seed=seed) for seed in range(CURVES)]
            baseline, search, verdict = milliseconds_each(works, curves)
            cpu, wall = baseline / search
            print(
                f"{epochs:6} {years:6} {baseline[0]:12.2f} {search[0]:10.2f} {cpu:18.1f} {wall:5.1f} {verdict[0]:17.2f}"
            )


if __name__ == "__main__":
    main()
