"""Fit a committee of networks, and the temperature that makes its probabilities true."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from rich.progress import Progress
from scipy.optimize import minimize_scalar

from rochelobe.models.morphology.period import BINARY_LOGITS
from rochelobe.models.networks import import_keras, predict
from rochelobe.models.retraining.morphology.card import Recipe
from rochelobe.models.retraining.morphology.networks import committee
from rochelobe.models.retraining.morphology.training_sets import IS_BINARY, PERIOD_WEIGHT
from rochelobe.models.retraining.morphology.unfinished import Unfinished
from rochelobe.models.retraining.papers.networks import PAPER_NETWORKS
from rochelobe.schemas.arrays import Floats32

keras = import_keras()
ops = keras.ops

COMMITTEE_SIZE = 3
MIN_COMMITTEE_EXAMPLES = 5000  # a trial run trains one network
BATCH_SIZE, FEWEST_BATCHES = 512, 100
LEARNING_RATE = 4e-3
FINE_TUNING_RATE = 3e-4
WEIGHT_DECAY = 0.1
WARM_UP_SHARE = 0.02
KIND_WEIGHT = 2.0
PAPER_BATCH_SIZE = 32
PAPER_LEARNING_RATE = 1e-3

Loss = Callable[..., Any]  # of targets and logits, and in calibration a temperature
TrainingSet = list[Floats32]  # the inputs, the targets and the weights


def period_loss(targets: Any, logits: Any, temperature: float = 1.0) -> Any:
    """Several candidates can be the same, right period: it is their total probability that counts."""
    return targets[:, PERIOD_WEIGHT] * _surprise(targets[:, :BINARY_LOGITS], logits[:, :BINARY_LOGITS] / temperature)


def eclipsing_loss(targets: Any, logits: Any, temperature: float) -> Any:
    odds = ops.logsumexp(logits[:, :BINARY_LOGITS], axis=-1) - ops.logsumexp(logits[:, BINARY_LOGITS:], axis=-1)
    return ops.softplus(odds / temperature * (1 - 2 * targets[:, IS_BINARY]))


def ranker_loss(targets: Any, logits: Any) -> Any:
    binary = ops.logsumexp(logits[:, :BINARY_LOGITS], axis=-1, keepdims=True)
    kinds = ops.concatenate([binary, logits[:, BINARY_LOGITS:]], axis=-1)
    return period_loss(targets, logits) + KIND_WEIGHT * _surprise(targets[:, IS_BINARY:], kinds)


def class_loss(targets: Any, logits: Any, temperature: float = 1.0) -> Any:
    return -ops.sum(targets * ops.log_softmax(logits / temperature), axis=-1)


def fit_committee(
    name: str,
    file_name: str,
    build: Callable[[], Any],
    training_set: TrainingSet,
    loss: Loss,
    recipe: Recipe,
    work: Unfinished,
    progress: Progress,
) -> Any:
    def member(number: int) -> Any:
        keras.utils.set_random_seed(seed := (recipe.seed + number) % 2**31)
        network = (
            keras.saving.load_model(recipe.start_from / file_name, compile=False) if recipe.start_from else build()
        )
        _fit(np.random.default_rng(seed), network, training_set, loss, recipe, progress)
        return keras.Model(network.inputs, network.output, name=network.name)  # without its optimiser and loss

    is_lone = recipe.start_from or name in PAPER_NETWORKS or recipe.examples < MIN_COMMITTEE_EXAMPLES
    return committee([work.kept(f"{name}-{n}", partial(member, n)) for n in range(1 if is_lone else COMMITTEE_SIZE)])


def fit_temperature(network: Any, training_set: TrainingSet, loss: Loss) -> float:
    """The divisor of the logits that makes probabilities truest on stars that the network has not seen.

    It is never under 1, since a few easy stars would make any network surer than it should be.
    """
    *inputs, targets, weights = training_set
    logits = predict(network, inputs).astype(np.float32)
    best = minimize_scalar(lambda t: float(np.dot(weights, loss(targets, logits, float(t)))), bounds=(1, 4))
    return round(float(best.x), 3)


def _surprise(allowed: Any, logits: Any) -> Any:
    return -ops.log(ops.sum(allowed * ops.softmax(logits), axis=-1) + 1e-5)


def _fit(
    rng: Generator, network: Any, training_set: TrainingSet, loss: Loss, recipe: Recipe, progress: Progress
) -> None:
    count, from_paper = len(training_set[0]), network.name in PAPER_NETWORKS
    batch_size, rate = (PAPER_BATCH_SIZE, PAPER_LEARNING_RATE) if from_paper else (BATCH_SIZE, LEARNING_RATE)
    batch_size = min(batch_size, max(count // FEWEST_BATCHES, PAPER_BATCH_SIZE))
    steps = recipe.passes * (n_batches := -(-count // batch_size))
    top_rate, warm_up = FINE_TUNING_RATE if recipe.start_from else rate, int(WARM_UP_SHARE * steps)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - warm_up, warmup_target=top_rate, warmup_steps=warm_up
    )
    network.compile(keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY), loss, steps_per_execution=16)
    batches = progress.track(
        _batches(rng, training_set, n_batches, recipe.passes), steps, description=f"Training {network.name}"
    )
    network.fit(iter(batches), shuffle=False, verbose=0)


def _batches(rng: Generator, training_set: TrainingSet, n_batches: int, passes: int) -> Iterator[tuple[Any, ...]]:
    """Given whole arrays, Keras would make copies of six times their size."""
    for _ in range(passes):
        for rows in np.array_split(rng.permutation(len(training_set[0])), n_batches):
            *inputs, targets, weights = (array[rows] for array in training_set)
            yield tuple(inputs), targets, weights
