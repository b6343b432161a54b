"""The morphology that each real binary is trained towards."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from rich.progress import Progress

from rochelobe.models.retraining.morphology.labels import FOLDS, cross_validate, fit_teacher, shape_of
from rochelobe.models.retraining.morphology.scores import morphology_figures
from rochelobe.models.retraining.morphology.simulated import observe_by
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.simulation.binaries import draw_binary
from rochelobe.models.simulation.cadences import ZTF
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

ONE_HOT = dict(zip(MORPHOLOGIES, np.eye(len(MORPHOLOGIES)), strict=True))
MIN_SIMULATED_DEPTH_MAG = 0.2
SIMULATED_SPAN_DAYS = 1200
SIMULATED_PER_BINARY = 5
MAX_SIMULATED = 1500
MIN_SIMULATED = 60
TRUST = 0.5  # in a trusted label, against the teacher's reading of the same star


def morphology_targets(
    rng: Generator, stars: Sequence[LabelledStar], progress: Progress
) -> tuple[dict[str, Floats], dict[str, dict[str, float]]]:
    """Targets by object, and the teacher's cross-validated scores. A binary of unknown shape gets no target."""
    targets = {star.curve.object_id: ONE_HOT[star.morphology] for star in stars if star.morphology}
    binaries = [star for star in stars if star.is_binary and star.period_days]
    shaped = [
        (star, shape)
        for star in progress.track(binaries, description="Labelling binaries")
        if (shape := shape_of(replace(star.curve, period_days=star.period_days))) is not None
    ]
    if not shaped:
        return targets, {}
    real = [(star.morphology, shape) for star, shape in shaped if star.morphology and not star.held_out]
    training_set = real + _simulated_shapes(
        rng, int(np.clip(SIMULATED_PER_BINARY * len(shaped), MIN_SIMULATED, MAX_SIMULATED))
    )
    shapes = np.array([shape for _, shape in training_set])
    classes = np.array([MORPHOLOGIES.index(label) for label, _ in training_set])
    simulated = np.arange(len(training_set)) >= len(real)
    readings = fit_teacher(shapes, classes, simulated).probabilities([shape for _, shape in shaped])
    for (star, _), reading in zip(shaped, readings, strict=True):
        targets[star.curve.object_id] = (
            TRUST * ONE_HOT[star.morphology] + (1 - TRUST) * reading if star.morphology else reading
        )
    if len(real) < FOLDS:
        return targets, {}
    names = np.array(MORPHOLOGIES)
    figures = morphology_figures(names[cross_validate(shapes, classes, simulated)], names[classes[~simulated]])
    return targets, {"labelling of trusted stars, cross-validated": figures}


def _simulated_shapes(rng: Generator, count: int) -> list[tuple[str, Floats]]:
    shapes = []
    for number in range(count):
        star = draw_binary(rng, MORPHOLOGIES[number % len(MORPHOLOGIES)], 16, min_depth_mag=MIN_SIMULATED_DEPTH_MAG)
        curve = replace(observe_by(rng, star, ZTF, SIMULATED_SPAN_DAYS), period_days=star.period_days)
        if (shape := shape_of(curve)) is not None:
            shapes.append((star.label, shape))
    return shapes
