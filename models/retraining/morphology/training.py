"""The retraining job: label the stars, search views of them, fit both networks, calibrate, score and write."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from more_itertools import chunked
from numpy.random import Generator
from rich.progress import Progress
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from rochelobe.filters.cores import CORES
from rochelobe.filters.search.periods import Search
from rochelobe.models.card import ModelCard
from rochelobe.models.morphology.features import CANDIDATES, FEATURES_VERSION, candidate_features
from rochelobe.models.morphology.model import CLASSIFIER_FILE, RANKER_FILE, read_morphology_card
from rochelobe.models.morphology.period import choose_periods, classifier_inputs
from rochelobe.models.networks import import_keras, predict, save_network
from rochelobe.models.retraining.morphology.card import Recipe, draft_card
from rochelobe.models.retraining.morphology.examples import Example, draw_views, to_example
from rochelobe.models.retraining.morphology.networks import (
    NETWORKS,
    OWN_NETWORK,
    build_classifier,
    build_ranker,
    committee,
)
from rochelobe.models.retraining.morphology.scores import scores_by_survey, validation_stars
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.morphology.targets import class_targets
from rochelobe.models.retraining.release import refuse_used_folder, write_card
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.errors import RochelobeError

keras = import_keras()

GATE = {
    "tag_above": 0.86,
    "early_tag_above": 0.96,
    "given_tag_above": 0.5,
    "reject_below": 0.02,
    "min_period_probability": 0.3,
}
MIN_CHECKS = 100
CALIBRATION_SHARE = 0.06
COMMITTEE_SIZE = 3
MIN_COMMITTEE_EXAMPLES = 5000  # a trial run trains one network
SEARCH_CHUNK = 256
BATCH_SIZE = 256
LEARNING_RATE = 3e-3
FINE_TUNING_RATE = 3e-4
WEIGHT_DECAY = 0.1
PAPER_BATCH_SIZE = 32
PAPER_LEARNING_RATE = 1e-3


@dataclass(frozen=True, slots=True)
class TrainingSet:
    """All that a classifier is trained on, and the ranker that chose the periods of its folds."""

    stars: Sequence[LabelledStar]
    ranker: Any
    training: tuple[list[Floats32], Floats32]
    calibration: tuple[list[Floats32], Floats32]
    label_scores: dict[str, dict[str, float]]


def train_morphology(stars: Sequence[LabelledStar], folder: Path, recipe: Recipe, progress: Progress) -> ModelCard:
    refuse_used_folder(folder)
    if recipe.network not in NETWORKS:
        raise RochelobeError(f"no network is named {recipe.network}; choose from {', '.join(NETWORKS)}")
    if recipe.start_from and (name := read_morphology_card(recipe.start_from).recipe) != recipe.network:
        raise RochelobeError(f"the model to fine-tune is the network {name}, not {recipe.network}")
    return train_classifier(prepare_training_set(stars, recipe, progress), folder, recipe, progress)


def prepare_training_set(stars: Sequence[LabelledStar], recipe: Recipe, progress: Progress) -> TrainingSet:
    rng, held_out = np.random.default_rng(recipe.seed), validation_stars(stars)
    targets, label_scores = class_targets(rng, stars, progress)
    examples = make_examples(rng, [star for star in stars if not star.held_out], targets, recipe.examples, progress)
    checks = make_examples(rng, held_out, targets, max(int(CALIBRATION_SHARE * recipe.examples), MIN_CHECKS), progress)
    ranker = fit_ranker(examples, recipe, progress)
    return TrainingSet(
        stars, ranker, folds_and_targets(ranker, examples), folds_and_targets(ranker, checks), label_scores
    )


def train_classifier(training_set: TrainingSet, folder: Path, recipe: Recipe, progress: Progress) -> ModelCard:
    """Writes the whole model folder."""
    classifier = fit_classifier(*training_set.training, recipe, progress)
    temperature = fit_temperature(classifier, *training_set.calibration)
    folder.mkdir(exist_ok=True)
    save_network(training_set.ranker, folder / RANKER_FILE)
    save_network(classifier, folder / CLASSIFIER_FILE)
    settings = {"features_version": FEATURES_VERSION, "temperature": temperature, **GATE}
    card = draft_card(training_set.stars, recipe, settings)
    write_card(folder, card)  # scoring loads the folder as a worker would
    scores = scores_by_survey(validation_stars(training_set.stars), folder, progress) | training_set.label_scores
    return write_card(folder, card.model_copy(update={"scores": scores}))


def make_examples(
    rng: Generator, stars: Sequence[LabelledStar], targets: dict[str, Floats], count: int, progress: Progress
) -> list[Example]:
    """Views that would not pass the gate are dropped, so there are somewhat fewer than `count`."""
    views = progress.track(draw_views(rng, stars, targets, count), count, description="Searching for periods")
    examples: list[Example] = []
    with ThreadPoolExecutor(CORES) as pool:
        for chunk in chunked(views, SEARCH_CHUNK):
            examples += filter(None, pool.map(to_example, chunk))
    return examples


def fit_ranker(examples: Sequence[Example], recipe: Recipe, progress: Progress) -> Any:
    taught = [(example.search, example.exact) for example in examples if example.exact is not None]
    features, present = _in_chunks(candidate_features, [search for search, _ in taught])
    right = np.zeros((len(taught), CANDIDATES + 1), np.float32)
    for row, (_, exact) in zip(right, taught, strict=True):
        row[: len(exact)], row[-1] = exact, not exact.any()
    members = _members(recipe, RANKER_FILE, partial(build_ranker, features[present > 0]), COMMITTEE_SIZE)
    return committee(
        [_fit(member, [features, present], right, _any_right_loss, recipe, progress) for member in members]
    )


def folds_and_targets(ranker: Any, examples: Sequence[Example]) -> tuple[list[Floats32], Floats32]:
    """Folds at the periods that the ranker chooses, its mistakes included."""
    searches = [example.search for example in examples]
    inputs = _in_chunks(lambda chunk: classifier_inputs(choose_periods(ranker, chunk)), searches)
    return inputs, np.array([example.target for example in examples], np.float32)


def fit_classifier(inputs: list[Floats32], targets: Floats32, recipe: Recipe, progress: Progress) -> Any:
    size = COMMITTEE_SIZE if recipe.network == OWN_NETWORK else 1
    members = _members(recipe, CLASSIFIER_FILE, partial(build_classifier, recipe.network, inputs[1]), size)
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    return committee([_fit(member, inputs, targets, loss, recipe, progress) for member in members])


def fit_temperature(classifier: Any, inputs: list[Floats32], targets: Floats32) -> float:
    """The divisor of the logits that makes probabilities truest on stars that the network has not seen."""
    logits = predict(classifier, inputs)
    best = minimize_scalar(lambda t: -(targets * log_softmax(logits / t, axis=1)).sum(), bounds=(0.5, 4))
    return round(float(best.x), 3)


def _in_chunks(inputs_of: Callable[[Sequence[Search]], list[Floats32]], searches: Sequence[Search]) -> list[Floats32]:
    parts = map(inputs_of, chunked(searches, SEARCH_CHUNK))
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _members(recipe: Recipe, file_name: str, build: Callable[[], Any], size: int) -> list[Any]:
    keras.utils.set_random_seed(recipe.seed)
    if recipe.start_from:
        return [keras.saving.load_model(recipe.start_from / file_name, compile=False)]
    return [build() for _ in range(size if recipe.examples >= MIN_COMMITTEE_EXAMPLES else 1)]


def _any_right_loss(right: Any, logits: Any) -> Any:
    """Several candidates can be the same, right period: it is their total probability that counts."""
    return -keras.ops.log(keras.ops.sum(right * keras.ops.softmax(logits), axis=-1) + 1e-6)


def _fit(network: Any, inputs: list[Floats32], targets: Floats32, loss: Any, recipe: Recipe, progress: Progress) -> Any:
    from_paper = network.name in NETWORKS and network.name != OWN_NETWORK
    batch_size, rate = (PAPER_BATCH_SIZE, PAPER_LEARNING_RATE) if from_paper else (BATCH_SIZE, LEARNING_RATE)
    steps = recipe.passes * -(-len(targets) // batch_size)
    schedule = keras.optimizers.schedules.CosineDecay(FINE_TUNING_RATE if recipe.start_from else rate, steps)
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY)
    network.compile(optimizer, loss, steps_per_execution=16)
    task = progress.add_task(f"Training {network.name}", total=recipe.passes)
    advance = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: progress.advance(task))
    network.fit(inputs, targets, batch_size=batch_size, epochs=recipe.passes, callbacks=[advance], verbose=0)
    return network
