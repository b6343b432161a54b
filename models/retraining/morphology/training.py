"""The retraining job: label the stars, search views of them, fit both networks, calibrate, score and write."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from rochelobe.filters.cores import CORES
from rochelobe.models.card import ModelCard
from rochelobe.models.morphology.features import FEATURES_VERSION
from rochelobe.models.morphology.model import CLASSIFIER_FILE, RANKER_FILE, read_morphology_card
from rochelobe.models.networks import save_network
from rochelobe.models.retraining.morphology.card import Recipe, draft_card
from rochelobe.models.retraining.morphology.completeness import completeness
from rochelobe.models.retraining.morphology.examples import Example, draw_chances, draw_examples
from rochelobe.models.retraining.morphology.fitting import (
    TrainingSet,
    class_loss,
    eclipsing_loss,
    fit_committee,
    fit_temperature,
    period_loss,
    ranker_loss,
)
from rochelobe.models.retraining.morphology.networks import NETWORKS, build_classifier, build_ranker
from rochelobe.models.retraining.morphology.scores import scores_by_survey, validation_stars
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.morphology.targets import morphology_targets
from rochelobe.models.retraining.morphology.training_sets import classifier_set, ranker_set
from rochelobe.models.retraining.morphology.unfinished import Unfinished
from rochelobe.models.retraining.morphology.vetting import confirmed, vetted_period, with_periods
from rochelobe.models.retraining.release import write_card
from rochelobe.schemas.errors import RochelobeError

GATE = {
    "tag_above": 0.75,
    "early_tag_above": 0.92,
    "given_tag_above": 0.5,
    "reject_below": 0.015,
    "with_period_above": 0.62,
}
MIN_CHECKS = 100
CHECKS_PER_EXAMPLE = 0.06
INJECTIONS_PER_EXAMPLE = 0.005
CHUNK = 2000  # views
SAMPLE_ROWS = 20_000  # that set the scale of a network's inputs


@dataclass(frozen=True, slots=True)
class Preparation:
    """All that a classifier is trained on, and the ranker that chose the periods of its folds."""

    stars: Sequence[LabelledStar]
    ranker: Any
    temperatures: dict[str, float]  # the ranker's
    training_set: TrainingSet
    checks: TrainingSet
    label_scores: dict[str, dict[str, float]]
    work: Unfinished


def train_morphology(stars: Sequence[LabelledStar], folder: Path, recipe: Recipe, progress: Progress) -> ModelCard:
    if recipe.network not in NETWORKS:
        raise RochelobeError(f"no network is named {recipe.network}; choose from {', '.join(NETWORKS)}")
    if recipe.start_from and (name := read_morphology_card(recipe.start_from).recipe) != recipe.network:
        raise RochelobeError(f"the model to fine-tune is the network {name}, not {recipe.network}")
    validation_stars(stars)
    work = Unfinished.inside(folder, stars, recipe)
    card = train_classifier(prepare_training(stars, recipe, work, progress), folder, recipe, progress)
    work.discard()
    return card


def prepare_training(
    stars: Sequence[LabelledStar], recipe: Recipe, work: Unfinished, progress: Progress
) -> Preparation:
    periods = work.kept("periods", lambda: [*map(vetted_period, progress.track(stars, description="Checking periods"))])
    vetted = with_periods(stars, periods)
    gather = partial(_gather, vetted, recipe, work, progress)
    training_set = gather(False, ranker_set)
    build = partial(build_ranker, training_set[0][:SAMPLE_ROWS][training_set[1][:SAMPLE_ROWS] > 0])
    ranker = fit_committee("ranker", RANKER_FILE, build, training_set, ranker_loss, recipe, work, progress)
    del training_set
    checks = gather(True, ranker_set)
    temperatures = {
        "period_temperature": fit_temperature(ranker, checks, period_loss),
        "eclipsing_temperature": fit_temperature(ranker, checks, eclipsing_loss),
    }
    rng = np.random.default_rng(recipe.seed)
    folded = list(map(confirmed, stars, vetted))
    morphologies, label_scores = work.kept("labels", partial(morphology_targets, rng, folded, progress))
    teach = partial(classifier_set, ranker, temperatures, morphologies)
    return Preparation(stars, ranker, temperatures, gather(False, teach), gather(True, teach), label_scores, work)


def train_classifier(preparation: Preparation, folder: Path, recipe: Recipe, progress: Progress) -> ModelCard:
    """Writes the whole model folder."""
    training_set, work = preparation.training_set, preparation.work
    build = partial(build_classifier, recipe.network, training_set[1][:SAMPLE_ROWS])
    classifier = fit_committee(recipe.network, CLASSIFIER_FILE, build, training_set, class_loss, recipe, work, progress)
    folder.mkdir(exist_ok=True)
    save_network(preparation.ranker, folder / RANKER_FILE)
    save_network(classifier, folder / CLASSIFIER_FILE)
    settings = {
        "features_version": FEATURES_VERSION,
        "temperature": fit_temperature(classifier, preparation.checks, class_loss),
        **preparation.temperatures,
        **GATE,
    }
    card = draft_card(preparation.stars, recipe, settings)
    write_card(folder, card)  # scoring loads the folder as a worker would
    scores = scores_by_survey(validation_stars(preparation.stars), folder, progress) | preparation.label_scores
    scores |= completeness(int(INJECTIONS_PER_EXAMPLE * recipe.examples), folder, progress)
    return write_card(folder, card.model_copy(update={"scores": scores}))


def _gather(
    stars: Sequence[LabelledStar],
    recipe: Recipe,
    work: Unfinished,
    progress: Progress,
    held_out: bool,
    teach: Callable[[Sequence[Example]], TrainingSet],
) -> TrainingSet:
    """The set of the training or the held-out stars. Their views are searched once, and then read back."""
    stars = [star for star in stars if star.held_out == held_out]
    count = max(int(CHECKS_PER_EXAMPLE * recipe.examples), MIN_CHECKS) if held_out else recipe.examples
    chances, starts = draw_chances(stars), range(0, count, CHUNK)

    def set_of(start: int) -> TrainingSet:
        rng = np.random.default_rng([recipe.seed, held_out, start // CHUNK])
        name = f"{'checks' if held_out else 'training'}-{start // CHUNK}"
        examples = work.kept(name, partial(draw_examples, rng, stars, chances, min(CHUNK, count - start)))
        return teach(examples) if examples else []

    with ThreadPoolExecutor(CORES) as pool:
        parts = list(filter(None, progress.track(pool.map(set_of, starts), len(starts), description="Searching")))
    if not parts:
        raise RochelobeError("too few stars have enough epochs to be searched, or too few binaries a morphology")
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
