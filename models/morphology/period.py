"""Weigh a search's candidates against each other and against other kinds of star, and lay out the winner's fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from rochelobe.filters.search.eclipse_fit import PRIMARY, SECONDARY
from rochelobe.filters.search.folding import Folded, fold
from rochelobe.filters.search.kernel import kernel, part
from rochelobe.filters.search.periods import Search
from rochelobe.filters.search.shortlist import SAME_PEAK_TURNS
from rochelobe.models.morphology.features import CANDIDATES, candidate_features, fold_features, summary_features
from rochelobe.models.networks import predict
from rochelobe.schemas.arrays import Floats, Floats32, Ints

# Slowed down this much, an eclipsing CV is an Algol of 0.6 to 4 days, so the same search and networks serve.
CV_TIME_STRETCH = 12.0
BINARY_LOGITS = CANDIDATES + 1
TWIN_DEPTH_RATIO = 0.5
OUT_OF_RANGE_WEIGHT = 0.1  # the odds of an orbit outside a range that the user gave, against the ranker's own
MAX_RIVALS = 3
MIN_RIVAL_PROBABILITY = 0.02


@dataclass(frozen=True, slots=True)
class Choice:
    """The likeliest orbit, supposing that the star is a binary."""

    search: Search
    eclipsing: float  # the probability that it is one
    row: int
    probability: float  # that this period is the orbit
    family_probability: float  # that it, its half or its double is
    rivals: dict[float, float]  # the probabilities of other periods, in days, the likeliest first
    folded: Folded
    summary: Floats32

    @property
    def candidate(self) -> np.void:
        return self.search.candidates[self.row]  # type: ignore[no-any-return]


def choose_periods(ranker: Any, settings: dict[str, float], searches: Sequence[Search]) -> list[Choice]:
    """The ranker has a logit for each candidate, one for a binary of none of them, and then some for other stars."""
    features, present = candidate_features(searches)
    binary, other = np.hsplit(predict(ranker, [features, present]), [BINARY_LOGITS])
    periods = softmax(binary / settings["period_temperature"], axis=1)
    eclipsing = expit(
        (np.logaddexp.reduce(binary, 1) - np.logaddexp.reduce(other, 1)) / settings["eclipsing_temperature"]
    )
    return list(map(_choose, searches, eclipsing.tolist(), features, periods))


def classifier_inputs(choices: Sequence[Choice]) -> list[Floats32]:
    return [fold_features([choice.folded for choice in choices]), np.array([choice.summary for choice in choices])]


def _choose(search: Search, eclipsing: float, features: Floats32, probabilities: Floats) -> Choice:
    if search.period_given:
        return Choice(search, eclipsing, 1, 1.0, 1.0, {}, fold(search, 1), summary_features(features, 1))
    probabilities = probabilities[: len(search.candidates)]
    if search.time_stretch == CV_TIME_STRETCH:
        probabilities = _without_twins(search, probabilities)
    row, probability, family, rivals = _pool(search, _within_range(search, probabilities))
    return Choice(
        search, eclipsing, row, probability, family, rivals, fold(search, row), summary_features(features, row)
    )


def _within_range(search: Search, probabilities: Floats) -> Floats:
    """A range rules periods out. If the star plainly keeps one of those, the rest do not become likely."""
    if search.period_range_days is None:
        return probabilities
    (shortest, longest), frequencies = search.period_range_days, search.candidates["frequency"]
    inside = (frequencies * shortest <= 1) & (frequencies * longest >= 1)
    total = 1 - (1 - OUT_OF_RANGE_WEIGHT) * probabilities[~inside].sum()
    return np.asarray(inside * (probabilities + 1e-12) / total)


def _without_twins(search: Search, probabilities: Floats) -> Floats:
    """A white dwarf and its donor never give two like eclipses: such a fold has twice the period."""
    models = search.candidates["model"][1::2]
    moved = probabilities[1::2] * (models[:, SECONDARY] > TWIN_DEPTH_RATIO * models[:, PRIMARY])
    return np.asarray(probabilities + np.column_stack([moved, -moved]).ravel())


def _pool(search: Search, probabilities: Floats) -> tuple[int, float, float, dict[float, float]]:
    """One period can be reached from several peaks. Their probabilities add, and the best fit stands for them."""
    frequencies, variances = search.candidates["frequency"].copy(), search.candidates["variance"].copy()
    rows, pooled = np.zeros(1 + MAX_RIVALS, np.int64), np.zeros(len(frequencies))
    count, family = _rank(frequencies * search.series.span_days, variances, probabilities, pooled, rows)
    (best, *rivals), shares = rows[:count].tolist(), pooled.round(4)
    return best, float(pooled[best]), family, {1 / float(frequencies[row]): float(shares[row]) for row in rivals}


@kernel
def _rank(turns: Floats, variances: Floats, probabilities: Floats, pooled: Floats, rows: Ints) -> tuple[int, float]:
    """Fills `pooled`, and `rows` with the winner and its rivals. Returns their number, and the family's probability."""
    is_out, count, family = np.zeros(len(turns), np.bool_), 0, 0.0
    for row in range(len(turns)):
        for other in range(len(turns)):
            pooled[row] += probabilities[other] if _is_same(turns, row, other) else 0.0
        pooled[row] = min(pooled[row], 1.0)
    while count < len(rows):
        best = -1
        for row in range(len(turns)):
            lead = np.rint(1e9 * pooled[row]) - np.rint(1e9 * pooled[best])
            if not is_out[row] and (best < 0 or lead > 0 or (lead == 0 and variances[row] < variances[best])):
                best = row
        if best < 0 or (count and pooled[best] < MIN_RIVAL_PROBABILITY):
            break
        rows[count], count = best, count + 1
        for shared in range(len(turns)):
            if _is_same(turns, best, shared):
                for row in range(len(turns)):
                    is_out[row] |= _is_same(turns, row, shared)
    for row in range(len(turns)):
        best_turns = turns[rows[0]]
        apart = min(abs(turns[row] / 2 - best_turns), abs(turns[row] - best_turns), abs(2 * turns[row] - best_turns))
        family += probabilities[row] if apart < 2 * SAME_PEAK_TURNS else 0.0
    return count, family


@part
def _is_same(turns: Floats, row: int, other: int) -> bool:
    return bool(abs(turns[row] - turns[other]) < SAME_PEAK_TURNS)
