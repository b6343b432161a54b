"""The two networks of a morphology model, built from Keras operations only. Both give logits."""

from collections.abc import Sequence

import numpy as np

from rochelobe.models.morphology.features import CANDIDATES, FOLD_BINS
from rochelobe.models.networks import import_keras
from rochelobe.models.retraining.morphology.training_sets import OTHER_KINDS
from rochelobe.schemas.arrays import Floats32
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

import_keras()  # before anything else imports it loudly

import keras  # noqa: E402
from keras import layers, ops  # noqa: E402

from rochelobe.models.retraining.papers.networks import INPUT_SHAPE, PAPER_NETWORKS  # noqa: E402

OWN_NETWORK = "compact"
NETWORKS = (OWN_NETWORK, *PAPER_NETWORKS)
WIDTH = 96
ABSENT = 50.0  # taken from the logit of a padded candidate
FEATURE_REACH = 6.0  # in standard deviations
LOG_PERIOD_STEPS = np.log([*np.geomspace(0.1, 3, 21), 6, 20, 100]).tolist()
STEP_WIDTH = 0.2
PAPER_PHASES = np.linspace(-0.6, 0.6, INPUT_SHAPE[0])


def build_ranker(sample: Floats32) -> keras.Model:
    """Reads each period beside its double and in view of the best of the rest, as a binary's and as another star's."""
    features, present = keras.Input((CANDIDATES, sample.shape[1])), keras.Input((CANDIDATES,))
    for_all_pairs = (None, 1, None)  # rivals must be judged on the same evidence
    pairs = layers.Reshape((CANDIDATES // 2, -1))(_standardised(features, sample))
    pairs = layers.Concatenate()([layers.Dropout(0.03, for_all_pairs)(pairs), _period_steps(features[:, 1::2, :1])])
    pair_present = layers.Reshape((CANDIDATES // 2, 2))(present)[:, :, :1]
    hidden = layers.Dropout(0.1, for_all_pairs)(layers.Dense(2 * WIDTH, activation="silu")(pairs))
    hidden = layers.Dense(WIDTH, activation="relu")(hidden)
    field = ops.max(hidden * pair_present, axis=1, keepdims=True)
    hidden += layers.ReLU()(layers.Dense(WIDTH)(hidden) + layers.Dense(WIDTH, use_bias=False)(field))
    by_pair = layers.Dense(2 + len(OTHER_KINDS))(hidden) + ABSENT * (pair_present - 1)
    field = layers.Dense(WIDTH, activation="silu")(ops.max(hidden * pair_present, axis=1, keepdims=True))
    at_no_period = layers.Dense(1 + len(OTHER_KINDS))(field)
    other = ops.logsumexp(layers.Concatenate(axis=1)([by_pair[:, :, 2:], at_no_period[:, :, 1:]]), axis=1)
    logits = layers.Concatenate()([layers.Flatten()(by_pair[:, :, :2]), at_no_period[:, 0, :1], other])
    return keras.Model([features, present], logits, name="ranker")


def build_classifier(network: str, sample: Floats32) -> keras.Model:
    """The paper's networks take the same inputs as ours, and use only the fold."""
    fold, summary = keras.Input((FOLD_BINS, 2)), keras.Input(sample.shape[1:])
    flux = fold[:, :, :1]
    faintest, brightest = ops.min(flux, axis=1, keepdims=True), ops.max(flux, axis=1, keepdims=True)
    scaled = (flux - faintest) / (brightest - faintest + 1e-3)
    if network != OWN_NETWORK:
        probabilities = PAPER_NETWORKS[network](len(MORPHOLOGIES))(_on_paper_phases(scaled))
        unused = 0 * summary[:, :1]
        return keras.Model([fold, summary], ops.log(probabilities + 1e-7) + unused, name=network)
    shape = ops.mean(layers.Reshape((FOLD_BINS // 3, 3))(2 * scaled - 1), axis=2)
    numbers = layers.Dropout(0.05)(layers.Concatenate()([shape, _standardised(summary, sample)]))
    hidden = layers.Dense(128, activation="silu")(layers.Concatenate()([numbers, _period_steps(summary[:, :1])]))
    hidden = layers.Dense(64, activation="silu")(layers.Dropout(0.1)(hidden))
    return keras.Model([fold, summary], layers.Dense(len(MORPHOLOGIES))(hidden), name=network)


def committee(members: Sequence[keras.Model]) -> keras.Model:
    """One model that averages the logits of networks trained apart, and leaves their optimisers behind."""
    inputs = [keras.Input(tensor.shape[1:]) for tensor in members[0].inputs]
    copies = [keras.Model(member.inputs, member.output, name=f"member_{n}") for n, member in enumerate(members)]
    return keras.Model(inputs, ops.mean(ops.stack([copy(inputs) for copy in copies]), axis=0), name=members[0].name)


def _period_steps(log_period: keras.KerasTensor) -> keras.KerasTensor:
    """Each kind of star keeps to a sharply bounded range of periods, which one smooth input would blur."""
    steps = layers.Normalization(mean=LOG_PERIOD_STEPS, variance=[STEP_WIDTH**2] * len(LOG_PERIOD_STEPS))
    return ops.tanh(steps(ops.concatenate([log_period] * len(LOG_PERIOD_STEPS), axis=-1)))


def _standardised(tensor: keras.KerasTensor, sample: Floats32) -> keras.KerasTensor:
    sample = sample.astype(np.float32)
    standard = layers.Normalization(mean=sample.mean(axis=0).tolist(), variance=(sample.var(axis=0) + 0.01).tolist())
    return ops.clip(standard(tensor), -FEATURE_REACH, FEATURE_REACH)


def _on_paper_phases(flux: keras.KerasTensor) -> keras.KerasTensor:
    """Linear interpolation, as a fixed matrix."""
    centres = (np.arange(FOLD_BINS) + 0.5) / FOLD_BINS - 0.5
    matrix = np.array([np.interp(PAPER_PHASES, centres, unit, period=1) for unit in np.eye(FOLD_BINS)])
    interpolate = layers.Dense(len(PAPER_PHASES), use_bias=False, trainable=False)
    resampled = interpolate(layers.Flatten()(flux))
    interpolate.set_weights([matrix])
    return layers.Reshape(INPUT_SHAPE)(resampled)
