"""From simulated examples to a geometry model's folder."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from rochelobe.models.card import ModelCard
from rochelobe.models.morphology import geometry
from rochelobe.models.morphology.geometry import QUANTILES, SCALES
from rochelobe.models.morphology.geometry.features import FEATURES_VERSION, LOG_PERIOD
from rochelobe.models.networks import import_keras, predict, save_network
from rochelobe.models.retraining.geometry.examples import Example, draw_examples
from rochelobe.models.retraining.release import refuse_used_folder, write_card
from rochelobe.schemas.arrays import Floats, Floats32
from rochelobe.schemas.light_curve import LightCurve

keras = import_keras()

HELD_OUT_SHARE = 0.08
WIDTH, BLOCKS = 192, 3
BATCH_SIZE = 256
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.1
FEATURE_REACH = 6.0  # in standard deviations
LOG_PERIOD_STEPS = np.log(np.geomspace(0.15, 4, 10))
COVERAGE = 0.68
CLOSE_PAIR = 0.3  # in the sum of radii
LIMITS = [
    "Trained on simulated stars alone: black bodies with fixed spots and third light, and no discs or pulsations.",
    "The intervals hold for stars drawn like the simulated sky. Where a curve says little, they show its populations.",
    "The answer takes the period as right.",
    "Scores are on held-out simulated stars at their true periods. These also set the width of the intervals.",
]


def train_geometry(
    templates: Sequence[LightCurve],
    out: Path,
    count: int,
    passes: int,
    seed: int,
    credits: Sequence[str],
    progress: Progress,
) -> ModelCard:
    refuse_used_folder(out)
    drawn = islice(draw_examples(np.random.default_rng(seed), templates), count)
    examples = list(progress.track(drawn, count, description="Simulating"))
    split = round(HELD_OUT_SHARE * count)
    held_out, (rows, targets) = examples[:split], _table(examples[split:])
    keras.utils.set_random_seed(seed)
    network = build_network(rows)
    schedule = keras.optimizers.schedules.CosineDecay(LEARNING_RATE, passes * -(-len(rows) // BATCH_SIZE))
    network.compile(keras.optimizers.AdamW(schedule, weight_decay=WEIGHT_DECAY), _pinball, steps_per_execution=32)
    task = progress.add_task("Training", total=passes)
    advance = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: progress.advance(task))
    network.fit([rows], targets, batch_size=BATCH_SIZE, epochs=passes, callbacks=[advance], verbose=0)
    save_network(keras.Model(network.inputs, network.output, name="geometry"), out / geometry.NETWORK_FILE)

    rows, targets = _table(held_out)
    outputs = predict(network, [rows])
    stretches = _stretches(outputs, targets)
    settings = {f"stretch_{name}": stretch for name, stretch in zip(SCALES, stretches, strict=True)}
    card = ModelCard(
        kind="geometry",
        version="",
        recipe="quantiles",
        seed=seed,
        settings={"features_version": FEATURES_VERSION, **settings},
        data=[
            f"{passes} passes over {count - split} views of simulated binaries, and {split} held out",
            f"simulated ZTF and Rubin cadences, and the times and errors of {len(templates)} given curves",
        ],
        credits=["Populations after WUMaCat (Latkovic et al. 2021) and DEBCat (Southworth 2015)", *credits],
        scores=_scores(held_out, geometry.quantiles(outputs, rows, stretches)),
        limits=LIMITS,
    )
    return write_card(out, card)


def build_network(sample: Floats32) -> Any:
    """Gives each quantity's three quantiles, in order."""
    layers, ops = keras.layers, keras.ops
    features = keras.Input(sample.shape[1:])
    standard = layers.Normalization(mean=sample.mean(axis=0).tolist(), variance=(sample.var(axis=0) + 1e-6).tolist())
    steps = layers.Normalization(mean=LOG_PERIOD_STEPS.tolist(), variance=[0.1] * len(LOG_PERIOD_STEPS))
    periods = ops.concatenate([features[:, LOG_PERIOD : LOG_PERIOD + 1]] * len(LOG_PERIOD_STEPS), axis=1)
    numbers = [ops.clip(standard(features), -FEATURE_REACH, FEATURE_REACH), ops.tanh(steps(periods))]
    hidden = layers.Dense(WIDTH, activation="silu")(ops.concatenate(numbers, axis=1))
    for _ in range(BLOCKS):
        hidden = hidden + layers.Dense(WIDTH, activation="silu")(hidden)
    middle = layers.Dense(len(SCALES), kernel_initializer="zeros")(hidden)
    below, above = (ops.softplus(layers.Dense(len(SCALES), kernel_initializer="zeros")(hidden)) for _ in range(2))
    return keras.Model([features], layers.Flatten()(ops.stack([middle - below, middle, middle + above], axis=2)))


def _table(examples: Sequence[Example]) -> tuple[Floats32, Floats32]:
    """Features, and targets on the network's scales: NaN where a star has nothing to teach."""
    rows = np.array([example.features for example in examples])
    wanted = np.array([example.truth for example in examples]) - geometry.first_guesses(rows)
    targets = np.column_stack([scale.forward(wanted[:, n]) for n, scale in enumerate(SCALES.values())])
    return rows, np.where(_told(examples), targets, np.nan).astype(np.float32)


def _told(examples: Sequence[Example]) -> Any:
    """Which quantities each star would be given, also if it is a close pair that passes for semi-detached."""
    named = (geometry.names_told_by(example.label, example.features) for example in examples)
    told, columns = np.array([[name in names for name in SCALES] for names in named]), list(SCALES)
    told[:, columns.index("mass_ratio")] |= [one.truth[columns.index("radius_sum")] > CLOSE_PAIR for one in examples]
    return told


def _pinball(targets: Any, outputs: Any) -> Any:
    ops = keras.ops
    known = ops.expand_dims(ops.cast(ops.isfinite(targets), "float32"), 2)
    miss = ops.expand_dims(ops.nan_to_num(targets), 2) - ops.reshape(outputs, (-1, len(SCALES), len(QUANTILES)))
    return ops.sum(known * (miss * np.array(QUANTILES, np.float32) + ops.relu(-miss)), axis=(1, 2))


def _stretches(outputs: Floats, targets: Floats32) -> list[float]:
    low, middle, high = np.moveaxis(outputs.reshape(*targets.shape, -1), 2, 0)
    needed = np.maximum((targets - middle) / (high - middle), (middle - targets) / (middle - low))
    return [float(stretch) for stretch in np.nan_to_num(np.nanquantile(needed, COVERAGE, axis=0), nan=1.0).round(3)]


def _scores(examples: Sequence[Example], values: Floats) -> dict[str, dict[str, float]]:
    truth, told = np.array([example.truth for example in examples]), _told(examples)
    held, error = (values[..., 0] <= truth) & (truth <= values[..., 2]), np.abs(values[..., 1] - truth)
    scores: dict[str, dict[str, float]] = {}
    for figure, groups in (("coverage", [one.survey for one in examples]), ("error", [one.label for one in examples])):
        for group in sorted(set(groups)):
            among = told & (np.array(groups) == group)[:, None]
            scores[f"{group}: {'68% interval holds' if figure == 'coverage' else 'median error'}"] = {
                name: round(float(held[rows, n].mean() if figure == "coverage" else np.median(error[rows, n])), 4)
                for n, name in enumerate(SCALES)
                if (rows := among[:, n]).any()
            }
    return scores
