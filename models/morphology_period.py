"""Choose the orbit among a search's candidates, and lay out its fold for the classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from rochelobe.filters.eclipse_fit import PRIMARY, SECONDARY
from rochelobe.filters.folding import Folded, fold
from rochelobe.filters.period_search import SAME_PEAK_TURNS, Search, search_periods
from rochelobe.filters.series import Series
from rochelobe.models.morphology_features import CANDIDATES, candidate_features, fold_features, summary_features
from rochelobe.models.morphology_model import predict
from rochelobe.schemas.arrays import Floats, Floats32

# Slowed down this much, an eclipsing CV is an Algol of 0.6 to 4 days, so the same search and networks serve.
CV_HASTE = 12.0
TWIN_DEPTH_RATIO = 0.5
MAX_RIVALS = 3
MIN_RIVAL_PROBABILITY = 0.02


@dataclass(frozen=True, slots=True)
class Searched:
    search: Search
    features: Floats32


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


def search_and_describe(series: Series, period_days: float | None, is_cv: bool) -> Searched:
    search = search_periods(series, period_days, CV_HASTE if is_cv else 1.0)
    return Searched(search, candidate_features(search))


def ranker_inputs(batch: Sequence[Searched]) -> list[Floats32]:
    features = np.zeros((len(batch), CANDIDATES, batch[0].features.shape[1]), np.float32)
    present = np.zeros((len(batch), CANDIDATES), np.float32)
    for index, searched in enumerate(batch):
        features[index, : len(searched.features)] = searched.features
        present[index, : len(searched.features)] = 1
    return [features, present]


def choose_periods(ranker: Any, batch: Sequence[Searched]) -> list[Choice]:
    """The ranker gives each candidate a probability, and keeps one for the case that none is right."""
    probabilities = softmax(predict(ranker, ranker_inputs(batch)), axis=1)
    return [
        _choose(searched, row[: len(searched.features)]) for searched, row in zip(batch, probabilities, strict=True)
    ]


def classifier_inputs(choices: Sequence[Choice]) -> list[Floats32]:
    return [np.stack([fold_features(c.folded) for c in choices]), np.stack([c.summary for c in choices])]


def _choose(searched: Searched, probabilities: Floats) -> Choice:
    search = searched.search
    if search.haste == CV_HASTE:
        probabilities = _without_twins(search, probabilities)
    row, probability, rivals = (1, 1.0, []) if search.period_given else _pool(search, probabilities)
    summary = summary_features(search, searched.features, row, probability)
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
