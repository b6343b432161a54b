"""A binary's geometry from its fold, by a network that has learnt three quantiles of each quantity."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rochelobe.models.binary.bands import blueness
from rochelobe.models.card import SHIPPED_MODELS, ModelCard, read_card
from rochelobe.models.morphology.geometry import features
from rochelobe.models.networks import load_network, predict
from rochelobe.schemas.arrays import Bools, Floats, Floats32, Texts
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.measures import GEOMETRY_NAMES, Estimate
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

NETWORK_FILE = "geometry.keras"
QUANTILES = (0.16, 0.5, 0.84)
MIN_DETECTIONS = 10
MIN_DEPTH_MAG = 0.04  # the training sky has nothing shallower
LEAST_CONTACT_RADIUS_SUM = 0.7  # stars in contact have 0.75 or more, so below this the label and the network disagree
PERIOD_RANGE_DAYS = (0.03, 2000.0)  # a little beyond the training sky's
MIN_SECONDARY_SIGMAS = 5.0
FINE_E_COS_OMEGA = 0.004
# The network learns at true periods. With these margins its intervals also hold after a search.
MARGINS = {"inclination_deg": 1.1, "mass_ratio": 1.06, "radius_sum": 1.1, "fillout": 1.06}


class Fold(NamedTuple):
    phase: Floats  # in turns from the primary minimum
    flux: Floats  # with all bands on one scale
    weight: Floats
    is_limit: Bools
    band: Texts
    period_days: float
    label: str


class Scale(NamedTuple):
    """The rising function of a quantity that the network learns, in which its errors are of one order."""

    forward: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]
    limits: tuple[float, float]
    digits: int


SCALES = {
    "inclination_deg": Scale(lambda i: -2 * np.log((94 - i) / 12), lambda x: 94 - 12 * np.exp(-x / 2), (0, 90), 2),
    "mass_ratio": Scale(lambda q: 1.5 * np.log(q / 0.4), lambda x: 0.4 * np.exp(x / 1.5), (0.02, 1), 3),
    "temperature_ratio": Scale(
        lambda t: -2 * np.log((1.1 - t) / 0.2), lambda x: 1.1 - 0.2 * np.exp(-x / 2), (0.02, 1), 3
    ),
    "radius_sum": Scale(lambda r: 4 * np.log(r / 0.5), lambda x: 0.5 * np.exp(x / 4), (0.001, 1), 4),
    "fillout": Scale(lambda f: 1.5 * np.log((f + 0.1) / 0.3), lambda x: 0.3 * np.exp(x / 1.5) - 0.1, (0, 1), 3),
    "e_cos_omega": Scale(
        lambda e: np.arcsinh(e / FINE_E_COS_OMEGA) / 4, lambda x: FINE_E_COS_OMEGA * np.sinh(4 * x), (-0.95, 0.95), 5
    ),
}


def estimate_geometry(folds: Sequence[Fold], model: Path | None = None) -> list[dict[str, Estimate] | None]:
    """None for a star that is no binary, or is beyond what the network has seen.

    `model` is a morphology model's folder. Its subfolder `geometry`, if it has one, replaces the shipped network.
    """
    described = {n: row for n, fold in enumerate(folds) if (row := describe_fold(fold)) is not None}
    answers: list[dict[str, Estimate] | None] = [None] * len(folds)
    if described:
        card, network = _load((model if model and (model / "geometry").is_dir() else SHIPPED_MODELS) / "geometry")
        rows = np.array(list(described.values()))
        stretches = [card.settings[f"stretch_{name}"] * MARGINS.get(name, 1.0) for name in SCALES]
        values = quantiles(predict(network, [rows]), rows, stretches)
        for (n, row), star in zip(described.items(), values.tolist(), strict=True):
            named = dict(zip(GEOMETRY_NAMES, star, strict=True))
            if folds[n].label == "over_contact" and named["radius_sum"][2] < LEAST_CONTACT_RADIUS_SUM:
                continue
            answers[n] = {
                name: Estimate(value=named[name][1], low=named[name][0], high=named[name][2])
                for name in names_told_by(folds[n].label, row)
            }
    return answers


def describe_fold(fold: Fold) -> Floats32 | None:
    if fold.label not in MORPHOLOGIES or not PERIOD_RANGE_DAYS[0] < fold.period_days < PERIOD_RANGE_DAYS[1]:
        return None
    rows = np.flatnonzero(np.isfinite(fold.phase + fold.flux + fold.weight) & (fold.weight > 0))
    phase = fold.phase[rows] % 1
    order = phase.argsort()
    rows = rows[order]
    if len(rows) - np.count_nonzero(is_limit := fold.is_limit[rows]) < MIN_DETECTIONS:
        return None
    flux, weight = fold.flux[rows].astype(float), fold.weight[rows].astype(float)
    colour, period_days = blueness(fold.band[rows]), float(fold.period_days)
    row = features.describe(phase[order], flux, weight / weight.mean(), is_limit, colour, period_days)
    return row.astype(np.float32) if np.isfinite(row).all() else None


def names_told_by(label: str, row: Floats32) -> list[str]:
    """The others leave no mark on such a curve."""
    told = {
        "mass_ratio": label != "detached",
        "fillout": label == "over_contact",
        "e_cos_omega": label == "detached" and row[features.SECONDARY_SIGMAS] > MIN_SECONDARY_SIGMAS,
    }
    return [name for name in GEOMETRY_NAMES if told.get(name, True)]


def first_guesses(rows: Floats32) -> Floats:
    """The network adds to these, since it could not copy the place of a narrow eclipse finely enough."""
    guesses = np.zeros((len(rows), len(SCALES)))
    guesses[:, GEOMETRY_NAMES.index("e_cos_omega")] = np.pi / 2 * rows[:, features.SECONDARY_SHIFT]
    return guesses


def quantiles(outputs: Floats, rows: Floats32, stretches: Sequence[float]) -> Floats:
    """By star, quantity and quantile. `stretches` widen the network's intervals, as held-out stars showed they must."""
    outputs = outputs.reshape(len(rows), len(SCALES), len(QUANTILES))
    outputs = outputs[..., 1:2] + np.array(stretches)[:, None] * (outputs - outputs[..., 1:2])
    guesses = first_guesses(rows)
    columns = [
        (scale.back(outputs[:, n].clip(-30, 30)) + guesses[:, n, None]).clip(*scale.limits).round(scale.digits)
        for n, scale in enumerate(SCALES.values())
    ]
    return np.stack(columns, axis=1)


@lru_cache(maxsize=2)
def _load(folder: Path) -> tuple[ModelCard, Any]:
    card = read_card(folder, "geometry")
    if (version := card.settings.get("features_version")) != features.FEATURES_VERSION:
        raise RochelobeError(
            f"{folder} was trained on features of version {version}, not {features.FEATURES_VERSION}: "
            "train it again with `rochelobe retrain geometry`"
        )
    return card, load_network(folder / NETWORK_FILE)
