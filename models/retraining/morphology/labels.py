"""Morphologies for catalogued binaries, whose own labels confuse detached with semi-detached systems.

A small kernel classifier learns from the trusted labels, with simulated binaries as a weak prior. It then reads
each catalogued star's whole curve at its known period, and its probabilities are the labels that the network learns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

from rochelobe.filters.gate import searchable_series
from rochelobe.filters.search import eclipse_fit as fit
from rochelobe.filters.search.periods import search_periods
from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.light_curve import LightCurve

SIMULATED_WEIGHT = 0.01  # against one trusted star
KERNEL_SHARPNESS = 0.04
KERNEL_CENTRES = 200
INVERSE_PENALTY = 80.0
FOLDS = 10
PROFILE_PHASES = np.linspace(-0.25, 0.25, 201)
SHOULDER_PHASE = 0.13
MAX_SEPARATION_OFFSET = 0.03
SHAPE_SCALES = np.array([1.2, 0.55, 0.35, 0.55, 0.55, 0.65, 0.35, 0.22, 0.015, 0.05])  # about the spread of each


def shape_of(curve: LightCurve) -> Floats | None:
    """The few numbers that tell morphologies apart, from a curve with a given period."""
    series = searchable_series(curve)
    if isinstance(series, str):
        return None
    candidate = search_periods(series, curve.period_days).candidates[1]
    model = candidate["model"]
    primary, secondary, maximum = candidate["extremes"]
    depth_mag, depth = max(np.log(maximum / primary), 0.01), max(1 - primary / maximum, 0.01)
    fluxes = np.array([fit.model_flux(model, phase) for phase in PROFILE_PHASES])
    profile = np.clip((1 - fluxes / maximum) / depth, 0, 1)
    _, twice_a_turn, _, four_times, *_ = candidate["harmonics"][::2] / maximum
    shape = [
        -np.log(candidate["frequency"]),
        np.log(depth_mag),
        np.clip(np.log(maximum / secondary) / depth_mag, 0, 1),
        np.log((profile > 0.5).mean() + 0.005),
        np.log(profile.mean() + 0.01),
        np.arcsinh(-twice_a_turn / 0.05),
        np.clip(four_times / min(twice_a_turn, -0.005), -0.5, 1.5),
        depth + 1 - secondary / maximum,
        min(abs(model[fit.SEPARATION] - 0.5), MAX_SEPARATION_OFFSET),
        1 - fit.model_flux(model, SHOULDER_PHASE) / maximum,
    ]
    return np.asarray(shape / SHAPE_SCALES)


@dataclass(frozen=True, slots=True)
class Teacher:
    kernel: Nystroem
    regression: LogisticRegression

    def probabilities(self, shapes: Sequence[Floats] | Floats) -> Floats:
        return np.asarray(self.regression.predict_proba(self.kernel.transform(np.array(shapes))))


def fit_teacher(shapes: Floats, classes: Ints, simulated: np.ndarray) -> Teacher:
    kernel = Nystroem(gamma=KERNEL_SHARPNESS, n_components=min(KERNEL_CENTRES, len(shapes)), random_state=0)
    weights = np.where(simulated, SIMULATED_WEIGHT, 1.0)
    regression = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000)
    return Teacher(kernel, regression.fit(kernel.fit_transform(shapes), classes, sample_weight=weights))


def cross_validate(shapes: Floats, classes: Ints, simulated: np.ndarray) -> Ints:
    """The class that each real star gets from a teacher that has not seen it."""
    real = np.flatnonzero(~simulated)
    said = np.zeros(len(real), int)
    for _, left_out in KFold(FOLDS, shuffle=True, random_state=0).split(real):
        rows = np.setdiff1d(np.arange(len(classes)), real[left_out])
        teacher = fit_teacher(shapes[rows], classes[rows], simulated[rows])
        said[left_out] = teacher.probabilities(shapes[real[left_out]]).argmax(axis=1)
    return said
