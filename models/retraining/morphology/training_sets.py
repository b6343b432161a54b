"""What each network is taught by an example, and how much the example weighs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rochelobe.models.morphology.features import CANDIDATES, candidate_features
from rochelobe.models.morphology.period import BINARY_LOGITS, choose_periods, classifier_inputs
from rochelobe.models.retraining.morphology.examples import Example, is_exact, mix_weight
from rochelobe.models.retraining.morphology.stars import BINARY_LABELS, LOOK_ALIKES
from rochelobe.models.retraining.morphology.targets import ONE_HOT
from rochelobe.schemas.arrays import Floats, Floats32

UNTRUSTED_PERIOD_WEIGHT = 0.5
SHORT_ORBIT_DAYS, SHORT_ORBIT_WEIGHT = 0.2, 3.0  # catalogues lack these orbits partly because few have searched there
# Learning to tell these apart makes the ranker better at telling them from binaries. Any other label may be of any.
OTHER_KINDS = (
    ("rrc", "rrd"),
    ("dsct", "delta_scuti"),
    LOOK_ALIKES,
    ("rrab", "rr_lyrae", "cepheid", "lpv", "mira"),
    ("agn", "qso", "sn", "supernova", "cv", "nova", "yso", "constant"),
)
# The ranker's targets after those of its binary logits. The other kinds follow.
PERIOD_WEIGHT, IS_BINARY = BINARY_LOGITS, BINARY_LOGITS + 1


def ranker_set(examples: Sequence[Example]) -> list[np.ndarray]:
    """The ranker's two inputs, at half precision since they are many; its targets; and the weights."""
    targets = np.zeros((len(examples), IS_BINARY + 1 + len(OTHER_KINDS)), np.float32)
    for row, example in zip(targets, examples, strict=True):
        search, truth = example.search, example.truth
        kinds = [truth.label in kind for kind in (BINARY_LABELS, *OTHER_KINDS)]
        row[IS_BINARY:] = kinds if any(kinds) else [False] + [True] * len(OTHER_KINDS)
        if row[IS_BINARY] and truth.period_days and not search.period_given:
            # An untrusted period may be the half or the double of the orbit.
            orbits_days = np.array([[1]] if truth.period_trusted else [[0.5], [1], [2]]) * truth.period_days
            exact = is_exact(1 / search.candidates["frequency"], orbits_days, search.series.span_days).any(axis=0)
            row[: len(search.candidates)], row[CANDIDATES] = exact, not exact.any()
            row[PERIOD_WEIGHT] = 1 if truth.period_trusted else UNTRUSTED_PERIOD_WEIGHT
            row[PERIOD_WEIGHT] *= SHORT_ORBIT_WEIGHT if truth.period_days < SHORT_ORBIT_DAYS else 1
    inputs = [array.astype(np.float16) for array in candidate_features([example.search for example in examples])]
    return [*inputs, targets, np.array([mix_weight(e.truth.label, e.truth.period_days) for e in examples], np.float32)]


def classifier_set(
    ranker: Any, settings: dict[str, float], morphologies: dict[str, Floats], examples: Sequence[Example]
) -> list[Floats32]:
    """The classifier's two inputs, at the periods that the ranker chooses, mistakes included; targets; and weights."""
    targets = [morphologies.get(e.truth.name) if e.truth.name else ONE_HOT.get(e.truth.label) for e in examples]
    searches = [example.search for example, target in zip(examples, targets, strict=True) if target is not None]
    if not searches:
        return []
    known = np.array([target for target in targets if target is not None], np.float32)
    return [*classifier_inputs(choose_periods(ranker, settings, searches)), known, np.ones(len(known), np.float32)]
