"""What each network is taught by an example, and how much the example weighs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rochelobe.models.morphology.features import CANDIDATES, candidate_features
from rochelobe.models.morphology.period import choose_periods, classifier_inputs
from rochelobe.models.retraining.morphology.examples import Example, Truth, is_exact, mix_weight
from rochelobe.models.retraining.morphology.stars import BINARY_LABELS
from rochelobe.models.retraining.morphology.targets import ONE_HOT
from rochelobe.schemas.arrays import Floats, Floats32

UNTRUSTED_PERIOD_WEIGHT = 0.5
SHORT_ORBIT_DAYS, SHORT_ORBIT_WEIGHT = 0.2, 4.0  # catalogues lack these orbits partly because few have searched there
UNKNOWN_MORPHOLOGY = np.zeros(len(ONE_HOT))


def ranker_set(examples: Sequence[Example]) -> list[Floats32]:
    """The ranker's two inputs, which candidates are right (the last stands for none), and the weights."""
    taught = [
        e for e in examples if e.truth.label in BINARY_LABELS and e.truth.period_days and not e.search.period_given
    ]
    if not taught:
        return []
    right = np.zeros((len(taught), CANDIDATES + 1), np.float32)
    for row, example in zip(right, taught, strict=True):
        search, truth = example.search, example.truth
        # An untrusted period may be the half or the double of the orbit.
        orbits_days = np.array([[1]] if truth.period_trusted else [[0.5], [1], [2]]) * truth.period_days
        exact = is_exact(1 / search.candidates["frequency"], orbits_days, search.series.span_days).any(axis=0)
        row[: len(search.candidates)], row[-1] = exact, not exact.any()
    weights = np.array([1 if e.truth.period_trusted else UNTRUSTED_PERIOD_WEIGHT for e in taught], np.float32)
    weights[[(e.truth.period_days or 0) < SHORT_ORBIT_DAYS for e in taught]] *= SHORT_ORBIT_WEIGHT
    return [*candidate_features([example.search for example in taught]), right, weights]


def classifier_set(
    ranker: Any, temperature: float, morphologies: dict[str, Floats], examples: Sequence[Example]
) -> list[Floats32]:
    """The classifier's two inputs, at the periods that the ranker chooses, mistakes included; targets; and weights."""
    inputs = classifier_inputs(choose_periods(ranker, temperature, [example.search for example in examples]))
    targets = np.array([_target(example.truth, morphologies) for example in examples], np.float32)
    return [*inputs, targets, np.array([mix_weight(e.truth.label, e.truth.period_days) for e in examples], np.float32)]


def _target(truth: Truth, morphologies: dict[str, Floats]) -> Floats:
    """All zero for a binary of unknown morphology."""
    if truth.label not in BINARY_LABELS:
        return np.append(UNKNOWN_MORPHOLOGY, 1)
    return np.append(morphologies.get(truth.name, UNKNOWN_MORPHOLOGY) if truth.name else ONE_HOT[truth.label], 0)
