"""CPU time of the period search, and of a whole verdict, against one nifty-ls periodogram of the same curve.

OMP_NUM_THREADS=1 python -m tests.benchmarks.period_search
"""

import time
from functools import partial

import nifty_ls
import numpy as np

from rochelobe.filters.period_search import search_periods
from rochelobe.filters.series import prepare
from rochelobe.models.morphology import classify_light_curves
from tests.support.light_curves import ALGOL, observed

CURVES = 32
REPEATS = 3
MAX_FREQUENCY = 12
SAMPLES_PER_PEAK = 5


def periodograms(curves):
    for curve in curves:
        count = int(SAMPLES_PER_PEAK * MAX_FREQUENCY * np.ptp(curve.mjd))
        nifty_ls.lombscargle(
            curve.mjd, curve.flux_njy, curve.flux_err_njy, fmin=0.01, fmax=MAX_FREQUENCY, Nf=count, nthreads=1
        )


def searches(curves):
    for curve in curves:
        search_periods(prepare(curve))


def milliseconds_each(work):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1000 * min(times) / CURVES


def main():
    print("epochs  years  nifty-ls ms  search ms  times faster  whole verdict ms")
    for epochs in (50, 150, 1000):
        for years in (1, 4, 10):
            # A month more, so that the span ends within an observing season.
            curves = [observed(ALGOL, 2.113, epochs, 365 * years + 30, seed=seed) for seed in range(CURVES)]
            baseline, search, verdict = (
                milliseconds_each(partial(work, curves)) for work in (periodograms, searches, classify_light_curves)
            )
            print(f"{epochs:6} {years:6} {baseline:12.2f} {search:10.2f} {baseline / search:13.1f} {verdict:17.2f}")


if __name__ == "__main__":
    main()
