"""Choose the orbit among a search's candidates, and lay out its fold for the classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from rochelobe.filters.search.eclipse_fit import PRIMARY, SECONDARY
from rochelobe.filters.search.folding import Folded, fold
from rochelobe.filters.search.periods import SAME_PEAK_TURNS, Search
from rochelobe.models.morphology.features import candidate_features, fold_features, summary_features
from rochelobe.models.networks import predict
from rochelobe.schemas.arrays import Floats, Floats32

# Slowed down this much, an eclipsing CV is an Algol of 0.6 to 4 days, so the same search and networks serve.
CV_TIME_STRETCH = 12.0
TWIN_DEPTH_RATIO = 0.5
MAX_RIVALS = 3
MIN_RIVAL_PROBABILITY = 0.02


@dataclass(frozen=True, slots=True)
class Choice:
    """The likeliest orbit, supposing that the star is a binary."""

    search: Search
    row: int
    probability: float  # that this period, its half or its double is the orbit
    rival_periods_days: list[float]
    folded: Folded
    summary: Floats32

    @property
    def candidate(self) -> np.void:
        return self.search.candidates[self.row]  # type: ignore[no-any-return]


def choose_periods(ranker: Any, searches: Sequence[Search]) -> list[Choice]:
    """The ranker gives each candidate a probability, and keeps one for the case that none is right."""
    features, present = candidate_features(searches)
    probabilities = softmax(predict(ranker, [features, present]), axis=1)
    return list(map(_choose, searches, features, probabilities))


def classifier_inputs(choices: Sequence[Choice]) -> list[Floats32]:
    return [fold_features([choice.folded for choice in choices]), np.array([choice.summary for choice in choices])]


def _choose(search: Search, features: Floats32, probabilities: Floats) -> Choice:
    probabilities = probabilities[: len(search.candidates)]
    if search.time_stretch == CV_TIME_STRETCH:
        probabilities = _without_twins(search, probabilities)
    row, probability, rivals = (1, 1.0, []) if search.period_given else _pool(search, probabilities)
    summary = summary_features(search, features, row, probability)
    return Choice(search, row, probability, rivals, fold(search, row), summary)


def _without_twins(search: Search, probabilities: Floats) -> Floats:
    """A white dwarf and its donor never give two like eclipses: such a fold has twice the period."""
    models = search.candidates["model"][1::2]
    moved = probabilities[1::2] * (models[:, SECONDARY] > TWIN_DEPTH_RATIO * models[:, PRIMARY])
    return np.asarray(probabilities + np.column_stack([moved, -moved]).ravel())


def _pool(search: Search, probabilities: Floats) -> tuple[int, float, list[float]]:
    """One period can be reached from two peaks, as itself and as a double. Their probabilities add."""
    frequencies = search.candidates["frequency"]
    turns = frequencies * search.series.span_days
    same = np.abs(turns - turns[:, None]) < SAME_PEAK_TURNS
    pooled = same @ probabilities
    ranked: list[int] = []
    for row in np.lexsort([-probabilities, -pooled]).tolist():
        if ranked and (pooled[row] < MIN_RIVAL_PROBABILITY or len(ranked) > MAX_RIVALS):
            break
        if not same[row, ranked].any():
            ranked.append(row)
    best, *rivals = ranked
    related = (np.abs(turns * [[0.5], [1], [2]] - turns[best]) < 2 * SAME_PEAK_TURNS).any(axis=0)
    return best, float(probabilities[related].sum()), (1 / frequencies[rivals]).tolist()
