"""A morphology model folder: its card, the network that finds binaries and their periods, and the one for folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from rochelobe.models.card import SHIPPED_MODELS, ModelCard, read_card
from rochelobe.models.morphology.features import FEATURES_VERSION
from rochelobe.models.morphology.period import Choice, classifier_inputs
from rochelobe.models.networks import device_of, load_network, predict
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

CLASSES = (*MORPHOLOGIES, "not_eclipsing")
RANKER_FILE = "ranker.keras"
CLASSIFIER_FILE = "classifier.keras"
SETTINGS = {
    "features_version",
    "temperature",
    "period_temperature",
    "eclipsing_temperature",
    "tag_above",
    "early_tag_above",
    "given_tag_above",
    "reject_below",
    "with_period_above",
}


@dataclass(frozen=True, slots=True)
class MorphologyModel:
    card: ModelCard
    ranker: Any
    classifier: Any
    device: str

    def probabilities(self, choices: Sequence[Choice]) -> Floats:
        """A calibrated row for each, in the order of `CLASSES`."""
        logits = predict(self.classifier, classifier_inputs(choices)) / self.card.settings["temperature"]
        eclipsing = np.array([[choice.eclipsing] for choice in choices])
        return np.hstack([eclipsing * softmax(logits, axis=1), 1 - eclipsing])


def read_morphology_card(model: Path | None) -> ModelCard:
    folder = _folder(model)
    card = read_card(folder, "morphology")
    if (version := card.settings.get("features_version", FEATURES_VERSION)) != FEATURES_VERSION:
        raise RochelobeError(
            f"{folder} was trained on features of version {version:g}, not {FEATURES_VERSION}. Use the shipped model, "
            "or retrain with: rochelobe retrain morphology CURVES --labels LABELS --out NEW_FOLDER --fine-tune"
        )
    if missing := SETTINGS - card.settings.keys():
        raise RochelobeError(f"the card in {folder} lacks the settings {', '.join(sorted(missing))}")
    return card


def load_model(model: Path | None = None) -> MorphologyModel:
    """The model in this folder, or the shipped one. It is loaded once for each version."""
    return _load(_folder(model).resolve(), read_morphology_card(model).version)


def _folder(model: Path | None) -> Path:
    return model or SHIPPED_MODELS / "morphology"


@lru_cache(maxsize=4)
def _load(folder: Path, version: str) -> MorphologyModel:
    ranker, classifier = load_network(folder / RANKER_FILE), load_network(folder / CLASSIFIER_FILE)
    return MorphologyModel(read_morphology_card(folder), ranker, classifier, device_of(classifier))
