"""Train the outburst model, set its threshold by cross-validation, and score it on stars that had no part in either."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import lightgbm
import numpy as np
from more_itertools import map_reduce
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from rochelobe.models.card import ModelCard
from rochelobe.models.cv.outbursts.classify import BOOSTER_FILE, classify_outbursts
from rochelobe.models.cv.outbursts.features import FEATURES_VERSION, outburst_features
from rochelobe.models.cv.outbursts.screen import heights_of, rises
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.models.retraining.morphology.views import sparse_view
from rochelobe.models.retraining.outbursts.views import (
    CV_LABEL,
    WEIGHTS,
    View,
    draw_views,
    simulated,
    without_reference,
)
from rochelobe.models.retraining.release import refuse_used_folder, write_card
from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import LightCurve

FOLDS = 3
CV_SHARE = 0.03  # of variable stars, in the mix for which probabilities are calibrated
FALSE_TAG_RATE = 0.0035  # on views of real stars, which are harder than the stars: some are spoilt or cut short
MIN_TAG_PROBABILITY = 0.1
MIN_EARLY_TAG_PROBABILITY = 0.5
REJECT_BELOW = 0.02
MIN_OF_EACH = 30  # held-out CVs and other stars, for a promotion
FALSE_TAG_COST = 30  # in a promotion's score, against a share of the CVs found
SIMULATED_CHECKS = 300
DOUBTFUL_LABELS = ("other",)  # CVs may hide under it
BOOSTING = {
    **{"objective": "binary", "learning_rate": 0.06, "num_iterations": 450, "num_leaves": 28, "min_data_in_leaf": 40},
    **{"feature_fraction": 0.35, "lambda_l2": 20, "max_bin": 63, "deterministic": True, "verbosity": -1},
}
LIMITS = [
    "It knows dwarf novae. A CV that shows no outburst, such as a nova-like or a polar, is not found.",
    "No real CV in training was seen through ZTF's or Rubin's alerts: those views are simulated.",
    f"Probabilities suppose that {CV_SHARE:.0%} of variable stars are CVs.",
]


@dataclass(frozen=True, slots=True)
class Examples:
    """Of views that are long enough to judge. Only those that rise have features."""

    is_cv: Bools
    weight: Floats  # undoes the stress on likely impostors; zero for a simulated star
    fold: Ints
    is_long: Bools
    rises: Bools
    features: Floats


def train_outbursts(
    stars: Sequence[LabelledStar], folder: Path, count: int, seed: int, credits: Sequence[str] = ()
) -> ModelCard:
    refuse_used_folder(folder)
    taught = [star for star in stars if not star.held_out and star.label not in DOUBTFUL_LABELS]
    if not 0 < (cvs := sum(star.label == CV_LABEL for star in taught)) < len(taught):
        raise RochelobeError(f"training needs stars labelled {CV_LABEL} and stars with other labels")
    examples = examples_of(draw_views(np.random.default_rng(seed), taught, count))
    _fit(examples.features, examples.is_cv[examples.rises], seed).save_model(folder / BOOSTER_FILE)
    card = ModelCard(
        kind="outbursts",
        version="",
        recipe="boosted",
        seed=seed,
        settings={"features_version": FEATURES_VERSION, **calibrate(examples, cross_validate(examples, seed))},
        data=[f"{count:,} views of {cvs:,} CVs, {len(taught) - cvs:,} other stars and simulated ones"],
        credits=list(credits),
        scores={},
        limits=LIMITS,
    )
    write_card(folder, card)  # scoring loads the folder as a worker would
    return write_card(folder, card.model_copy(update={"scores": _scores(stars, folder)}))


def examples_of(views: Iterable[View]) -> Examples:
    rows, features = [], []
    for number, view in enumerate(views):
        if heights := heights_of(view.curve):
            fold = zlib.crc32(view.star.curve.object_id.encode()) if view.star else number
            rows.append(
                (
                    view.is_cv,
                    1 / WEIGHTS.get(view.star.label, 1) if view.star else 0,
                    fold % FOLDS,
                    heights.is_long,
                    rises(heights),
                )
            )
            features += [outburst_features(heights)] if rises(heights) else []
    is_cv, weight, folds, is_long, rising = map(np.array, zip(*rows, strict=True))
    return Examples(is_cv, weight, folds, is_long, rising, np.array(features))


def _fit(features: Floats, is_cv: Bools, seed: int) -> lightgbm.Booster:
    return lightgbm.train(BOOSTING | {"seed": seed}, lightgbm.Dataset(features, is_cv))


def cross_validate(examples: Examples, seed: int) -> Floats:
    """A raw score for each view that rises, from a booster that saw no view of its star."""
    is_cv, folds = examples.is_cv[examples.rises], examples.fold[examples.rises]
    scores = np.empty(len(is_cv))
    for fold in range(FOLDS):
        booster = _fit(examples.features[folds != fold], is_cv[folds != fold], seed)
        scores[folds == fold] = booster.predict(examples.features[folds == fold], raw_score=True)
    return scores


def calibrate(examples: Examples, scores: Floats) -> dict[str, float]:
    """On the real stars alone, weighted to the stated mix."""
    is_cv, others = examples.is_cv * examples.weight, ~examples.is_cv * examples.weight
    weight = is_cv * CV_SHARE / is_cv.sum() + others * (1 - CV_SHARE) / others.sum()
    sign, quiet = np.where(examples.is_cv[examples.rises], 1, -1), ~examples.rises

    def loss(line: Floats) -> float:
        return float(-1000 * weight[examples.rises] @ log_expit(sign * (line[0] * scores + line[1])))

    slope, intercept = minimize(loss, np.array([1.0, 0.0])).x
    order = np.argsort(-scores)

    def bar(among: Bools) -> float:
        is_allowed = np.cumsum((others * among)[examples.rises][order]) <= FALSE_TAG_RATE * (others * among).sum()
        return max(float(expit(slope * scores[order][is_allowed].min(initial=9) + intercept)), MIN_TAG_PROBABILITY)

    settings = {
        "slope": slope,
        "intercept": intercept,
        "quiet_probability": weight[quiet & examples.is_cv].sum() / max(weight[quiet].sum(), 1e-9),
        "tag_above": bar(examples.is_long),
        "early_tag_above": max(bar(~examples.is_long), MIN_EARLY_TAG_PROBABILITY),
        "reject_below": REJECT_BELOW,
    }
    return {name: round(float(value), 4) for name, value in settings.items()}


def _tagged(curves: Sequence[LightCurve], model: Path) -> Bools:
    return np.array([fields["cv_label"] == "cv_candidate" for fields in classify_outbursts(curves, model)], bool)


def _held_out_tags(stars: Sequence[LabelledStar], model: Path) -> list[tuple[LabelledStar, bool]]:
    rng = np.random.default_rng(0)
    held_out = [star for star in stars if star.held_out and star.label not in DOUBTFUL_LABELS]
    return list(zip(held_out, _tagged([sparse_view(rng, star.curve) for star in held_out], model), strict=True))


def _scores(stars: Sequence[LabelledStar], model: Path) -> dict[str, dict[str, float]]:
    groups = map_reduce(
        _held_out_tags(stars, model),
        lambda pair: f"cv, {pair[0].survey}" if pair[0].label == CV_LABEL else pair[0].label,
        lambda pair: pair[1],
    )
    rng = np.random.default_rng(0)
    for name, is_cv in (("simulated dwarf novae", True), ("simulated impostors", False)):
        curves = [curve for _ in range(SIMULATED_CHECKS) if len(curve := simulated(rng, is_cv))]
        groups[name] = list(_tagged(curves, model))
        groups[f"{name}, no reference"] = list(_tagged([without_reference(rng, curve) for curve in curves], model))
    return {name: {"stars": len(tags), "tagged": int(sum(tags))} for name, tags in sorted(groups.items())}


def promotion_score(stars: Sequence[LabelledStar], model: Path) -> float:
    tags = map_reduce(_held_out_tags(stars, model), lambda pair: pair[0].label == CV_LABEL, lambda pair: pair[1])
    cvs, others = tags.get(True, []), tags.get(False, [])
    if min(len(cvs), len(others)) < MIN_OF_EACH:
        raise RochelobeError(
            f"only {len(cvs)} CVs and {len(others)} other stars are held out; {MIN_OF_EACH} of each are needed"
        )
    return float(np.mean(cvs) - FALSE_TAG_COST * np.mean(others))
