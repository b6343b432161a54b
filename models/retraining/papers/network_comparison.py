"""The paper's six networks and ours, trained on the same folds and tried on the same real curves."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from rich.progress import Progress

from rochelobe.models.card import SHIPPED_MODELS
from rochelobe.models.morphology.classify import classify_light_curves
from rochelobe.models.morphology.model import CLASSIFIER_FILE
from rochelobe.models.networks import BATCH_SIZE, load_keras, predict
from rochelobe.models.retraining.morphology.card import Recipe
from rochelobe.models.retraining.morphology.networks import NETWORKS
from rochelobe.models.retraining.morphology.scores import morphology_figures
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.morphology.training import prepare_training, train_classifier
from rochelobe.models.retraining.morphology.unfinished import Unfinished
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

TIMED_FOLDS = 16 * BATCH_SIZE

Trial = list[tuple[LightCurve, str]]  # curves with their periods given, and their true morphologies


def compare_networks(
    stars: Sequence[LabelledStar], trials: dict[str, Trial], folder: Path, recipe: Recipe, progress: Progress
) -> pd.DataFrame:
    """Writes a model folder for each network inside `folder`. The last row is the shipped model."""
    work = Unfinished.inside(folder, stars, recipe)
    preparation = prepare_training(stars, recipe, work, progress)
    for network in NETWORKS:
        train_classifier(preparation, folder / network, replace(recipe, network=network), progress)
    work.discard()
    models: dict[str, Path | None] = {network: folder / network for network in NETWORKS} | {"shipped": None}
    table = pd.DataFrame({name: _figures(model, trials) for name, model in models.items()}).T
    table.to_csv(folder / "comparison.csv", index_label="network")
    return table


def trusted_trial(stars: Sequence[LabelledStar]) -> Trial:
    trial = [
        (replace(s.curve, period_days=s.period_days), s.morphology) for s in stars if s.morphology and s.period_days
    ]
    if not trial:
        raise RochelobeError("no star of the test split has both a trusted morphology and a period")
    return trial


def folded_trial(path: Path) -> Trial:
    """Published folds, unrolled so that each point falls in an orbit of its own."""
    try:
        rows = pd.read_parquet(path, columns=["object_id", "label", "period_days", "phase", "flux"]).dropna()
    except (OSError, ValueError) as error:
        raise RochelobeError(f"cannot read folds from {path}: {error}") from error
    trial = []
    for row in rows.to_dict("records"):
        flux = np.array(row["flux"], float)
        mjd = (np.random.default_rng(0).permutation(len(flux)) + row["phase"]) * row["period_days"]
        band, unknown, is_limit = np.full(len(flux), ""), np.full(len(flux), np.nan), np.zeros(len(flux), bool)
        curve = LightCurve(row["object_id"], mjd, band, flux, unknown, is_limit, period_days=row["period_days"])
        trial.append((curve, row["label"]))
    return trial


def _figures(folder: Path | None, trials: dict[str, Trial]) -> dict[str, float]:
    classifier = load_keras((folder or SHIPPED_MODELS / "morphology") / CLASSIFIER_FILE)
    figures = {"parameters": float(classifier.count_params())}
    for name, trial in trials.items():
        verdicts = classify_light_curves([curve for curve, _ in trial], folder)
        # As in the paper, the star is known to be a binary: the likeliest morphology counts, however unsure.
        said = [max(MORPHOLOGIES, key=v.probabilities.__getitem__) if v.probabilities else v.label for v in verdicts]
        truth = np.array([label for _, label in trial])
        scores = morphology_figures(np.array(said), truth)
        figures[f"{name}, two classes"] = scores["two classes"]
        if "semi_detached" in truth:  # otherwise, as in the paper, they are hidden among the detached
            figures[f"{name}, three classes"] = scores["three classes"]
    inputs = [np.ones((TIMED_FOLDS, *tensor.shape[1:]), np.float32) for tensor in classifier.inputs]
    start = time.process_time()
    predict(classifier, inputs)
    return figures | {"folds a CPU second": round(TIMED_FOLDS / (time.process_time() - start), -2)}
