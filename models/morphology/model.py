"""A morphology model folder: its card, the network that ranks periods and the one that classifies folds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import softmax

from rochelobe.filters.search.folding import fold, measure_orbit
from rochelobe.filters.search.periods import search_periods
from rochelobe.filters.search.series import Series
from rochelobe.models.card import SHIPPED_MODELS, ModelCard, read_card
from rochelobe.models.morphology.features import FEATURES_VERSION, candidate_features
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

CLASSES = (*MORPHOLOGIES, "not_eclipsing")
RANKER_FILE = "ranker.keras"
CLASSIFIER_FILE = "classifier.keras"
BATCH_SIZE = 128  # smaller ones are mostly the cost of the call, and larger ones mostly padding for a worker
SETTINGS = {
    "features_version",
    "temperature",
    "tag_above",
    "early_tag_above",
    "given_tag_above",
    "reject_below",
    "min_period_probability",
}


def import_keras() -> ModuleType:
    """The back ends read these once, on import: be quiet, and take a GPU's memory only as it is needed."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import keras

    return keras  # type: ignore[no-any-return]


def predict(network: Any, inputs: Sequence[Floats32]) -> Floats:
    """The network's logits. Every batch is padded to one shape, so that nothing is traced twice."""
    outputs = []
    for start in range(0, len(inputs[0]), BATCH_SIZE):
        parts = [array[start : start + BATCH_SIZE] for array in inputs]
        missing = BATCH_SIZE - len(parts[0])
        padded = [np.concatenate([part, np.zeros((missing, *part.shape[1:]), np.float32)]) for part in parts]
        outputs.append(network.predict_on_batch(padded)[: len(parts[0])])
    return np.concatenate(outputs).astype(float)


@dataclass(frozen=True, slots=True)
class MorphologyModel:
    card: ModelCard
    ranker: Any
    classifier: Any
    device: str

    def probabilities(self, inputs: Sequence[Floats32]) -> Floats:
        """A calibrated row for each fold, in the order of `CLASSES`."""
        return np.asarray(softmax(predict(self.classifier, inputs) / self.card.settings["temperature"], axis=1))


def read_morphology_card(model: Path | None) -> ModelCard:
    folder = _folder(model)
    card = read_card(folder, "morphology")
    if missing := SETTINGS - card.settings.keys():
        raise RochelobeError(f"the card in {folder} lacks the settings {', '.join(sorted(missing))}")
    if (version := card.settings["features_version"]) != FEATURES_VERSION:
        raise RochelobeError(
            f"{folder} was trained on features of version {version:g}, not {FEATURES_VERSION}: retrain"
        )
    return card


def load_model(model: Path | None = None) -> MorphologyModel:
    """The model in this folder, or the shipped one, ready to answer. It is loaded once for each version."""
    return _load(_folder(model).resolve(), read_morphology_card(model).version)


def _folder(model: Path | None) -> Path:
    return model or SHIPPED_MODELS / "morphology"


@lru_cache(maxsize=4)
def _load(folder: Path, version: str) -> MorphologyModel:
    _compile_kernels()
    keras = import_keras()
    networks = []
    for name in (RANKER_FILE, CLASSIFIER_FILE):
        try:
            network = keras.saving.load_model(folder / name, compile=False)
        except (OSError, ValueError) as error:
            raise RochelobeError(f"cannot load {name} of {version} from {folder}: {error}") from error
        predict(network, [np.zeros((1, *tensor.shape[1:]), np.float32) for tensor in network.inputs])
        networks.append(network)
    ranker, classifier = networks
    device = f"{str(classifier.weights[0].value.device).rpartition('device:')[2]} ({keras.backend.backend()})"
    return MorphologyModel(read_morphology_card(folder), ranker, classifier, device)


def _compile_kernels() -> None:
    """Work through a made-up series, so that the first real one does not wait for the compiler or its cache."""
    days = np.linspace(-10, 10, 30)
    flux, weight, band = (np.sin(days) / 2).astype("f4"), np.ones(len(days), "f4"), np.zeros(len(days), np.int64)
    search = search_periods(Series(0.0, days, flux, weight, band, days > np.inf, 0.1, 1, len(days)))
    candidate_features([search])
    measure_orbit(search, 1, fold(search, 1))
