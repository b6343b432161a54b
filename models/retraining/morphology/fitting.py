"""Fit a committee of networks, and the temperature that makes its probabilities true."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rich.progress import Progress
from scipy.optimize import minimize_scalar

from rochelobe.models.networks import import_keras, predict
from rochelobe.models.retraining.morphology.card import Recipe
from rochelobe.models.retraining.morphology.networks import committee
from rochelobe.models.retraining.morphology.unfinished import Unfinished
from rochelobe.models.retraining.papers.networks import PAPER_NETWORKS
from rochelobe.schemas.arrays import Floats32

keras = import_keras()
ops = keras.ops

COMMITTEE_SIZE = 3
MIN_COMMITTEE_EXAMPLES = 5000  # a trial run trains one network
BATCH_SIZE = 256
LEARNING_RATE = 3e-3
FINE_TUNING_RATE = 3e-4
WEIGHT_DECAY = 0.1
PAPER_BATCH_SIZE = 32
PAPER_LEARNING_RATE = 1e-3

Loss = Callable[[Any, Any], Any]
TrainingSet = list[Floats32]  # the inputs, the targets and the weights


def period_loss(right: Any, logits: Any) -> Any:
    """Several candidates can be the same, right period: it is their total probability that counts."""
    return -ops.log(ops.sum(right * ops.softmax(logits), axis=-1) + 1e-6)


def class_loss(targets: Any, logits: Any) -> Any:
    """Whether the star eclipses and then, if that is known, how."""
    either = ops.log_softmax(ops.stack([ops.logsumexp(logits[:, :-1], axis=-1), logits[:, -1]], axis=-1))
    morphology = ops.sum(targets[:, :-1] * ops.log_softmax(logits[:, :-1]), axis=-1)
    return -((1 - targets[:, -1]) * either[:, 0] + targets[:, -1] * either[:, 1] + morphology)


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
        keras.utils.set_random_seed((recipe.seed + number) % 2**31)
        network = (
            keras.saving.load_model(recipe.start_from / file_name, compile=False) if recipe.start_from else build()
        )
        _fit(network, training_set, loss, recipe, progress)
        return keras.Model(network.inputs, network.output, name=network.name)  # without its optimiser and loss

    is_lone = recipe.start_from or name in PAPER_NETWORKS or recipe.examples < MIN_COMMITTEE_EXAMPLES
    return committee([work.kept(f"{name}-{n}", partial(member, n)) for n in range(1 if is_lone else COMMITTEE_SIZE)])


def fit_temperature(network: Any, training_set: TrainingSet, loss: Loss) -> float:
    """The divisor of the logits that makes probabilities truest on stars that the network has not seen."""
    *inputs, targets, weights = training_set
    logits = predict(network, inputs).astype(np.float32)
    best = minimize_scalar(lambda t: float(np.dot(weights, loss(targets, logits / np.float32(t)))), bounds=(0.7, 4))
    return round(float(best.x), 3)


def _fit(network: Any, training_set: TrainingSet, loss: Loss, recipe: Recipe, progress: Progress) -> None:
    *inputs, targets, weights = training_set
    from_paper = network.name in PAPER_NETWORKS
    batch_size, rate = (PAPER_BATCH_SIZE, PAPER_LEARNING_RATE) if from_paper else (BATCH_SIZE, LEARNING_RATE)
    steps = recipe.passes * -(-len(targets) // batch_size)
    schedule = keras.optimizers.schedules.CosineDecay(FINE_TUNING_RATE if recipe.start_from else rate, steps)
    network.compile(keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY), loss, steps_per_execution=16)
    task = progress.add_task(f"Training {network.name}", total=recipe.passes)
    advance = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: progress.advance(task))
    network.fit(inputs, targets, batch_size, recipe.passes, sample_weight=weights, callbacks=[advance], verbose=0)
