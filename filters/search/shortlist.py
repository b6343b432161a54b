"""The few dips that are worth a full fit: those that explain most, at a period and width that stars can have."""

import numpy as np

from rochelobe.filters.search.dips import joined
from rochelobe.filters.search.kernel import kernel
from rochelobe.filters.search.polish import polish
from rochelobe.filters.search.proposals import Signal, wanted_pairs
from rochelobe.schemas.arrays import Floats, Floats32, Ints

SAME_PEAK_TURNS = 0.2  # two frequencies are one if their folds drift apart by less over the span
LEADERS = 4
RELATIVES = np.array([1 / 3, 1 / 2, 2 / 3, 3 / 2, 2, 3])  # an eccentric orbit has strong peaks at these multiples
POLISHED_PER_PAIR = 8
FEWEST_PAIRS = 3
HOPELESS = (14.0, 0.3)  # a rival this far behind in score, plus this share of the leader's, is not fitted
BOX_MISFIT = 0.02  # of the variance: no eclipse is a box
# The terms of the log of the odds that a dip is the orbit, from a logistic regression on training binaries.
ODDS_PER_EPOCH, ODDS_PER_FIT = 0.2, 3.5  # times the log of the share of the variance that is left
ODDS_PER_WIDTH, ODDS_PER_FREQUENCY, LONE_ODDS = 1.4, -0.3, 1.0
RARE_FREQUENCY, RARE_ODDS = 4.6, -3.0  # few orbits are under 0.22 days
# Only a white dwarf's eclipse is much narrower than this share of an orbit of one day.
USUAL_WIDTH, ODDS_PER_THINNESS, MOST_THINNESS = 0.05, -3.2, 1.5


def shortlist(signal: Signal, flux: Floats32, dips: np.ndarray, period_range_days: tuple[float, float]) -> np.ndarray:
    """The first of `dips` and the best of the rest and their relatives."""
    series, wanted = signal.series, wanted_pairs(signal.series)
    shortest, longest = map(float, period_range_days)
    span_days, epochs = series.span_days, signal.independent_epochs

    def scored(dips: np.ndarray, left: Floats | None = None) -> Floats:
        left = 1 + BOX_MISFIT - dips["gain"] / signal.total if left is None else left
        return _scores(dips, left, epochs, signal.time_stretch)

    def best(dips: np.ndarray, scores: Floats, count: int) -> Ints:
        kept = np.zeros(count, np.int64)
        return kept[: _keep_distinct(dips, span_days, shortest, longest, scores, (-scores).argsort(), kept)]

    scores = scored(dips)
    relatives = signal.dips((dips["frequency"][best(dips, scores, LEADERS), None] * RELATIVES).ravel())
    dips, scores = joined(dips, relatives), np.concatenate([scores, scored(relatives)])
    dips = dips.take(best(dips, scores, POLISHED_PER_PAIR * wanted))
    scores = scored(dips, polish(series.days, flux, series.weight, dips))
    kept = best(dips, scores, wanted)
    scores = scores[kept]
    top = scores.max()
    is_hopeful = scores > top - HOPELESS[0] - HOPELESS[1] * abs(top)
    is_hopeful[:FEWEST_PAIRS] = True
    return np.asarray(dips.take(kept[is_hopeful]))


@kernel
def _scores(dips: np.ndarray, left: Floats, epochs: float, time_stretch: float) -> Floats:
    scores = np.zeros(len(dips))
    for row in range(len(dips)):
        frequency = dips[row]["frequency"] / time_stretch
        log_frequency, log_width = np.log(max(frequency, 0.05)), np.log(dips[row]["width"])
        thinness = min(max(np.log(USUAL_WIDTH) + log_frequency / 2 - log_width, 0), MOST_THINNESS)
        scores[row] = (
            -(ODDS_PER_EPOCH * epochs + ODDS_PER_FIT) * np.log(max(left[row], 0) + 0.002)
            + ODDS_PER_WIDTH * log_width
            + ODDS_PER_FREQUENCY * log_frequency
            + ODDS_PER_THINNESS * thinness
            + LONE_ODDS * dips[row]["is_lone"]
            + RARE_ODDS * (frequency > RARE_FREQUENCY)
        )
    return scores


@kernel
def _keep_distinct(
    dips: np.ndarray, span_days: float, shortest: float, longest: float, scores: Floats, order: Ints, kept: Ints
) -> int:
    """Fill `kept` after its first element, with the best of each group of near frequencies. Returns how many."""
    count = 1
    for index in order:
        frequency, place = dips[index]["frequency"], 0
        if frequency * shortest > 1 or 2 * frequency * longest < 1:
            continue
        while place < count and abs(frequency - dips[kept[place]]["frequency"]) * span_days >= SAME_PEAK_TURNS:
            place += 1
        if place == count or scores[index] > scores[kept[place]]:
            kept[place] = index
            count += place == count
        if count == len(kept):
            break
    return count
