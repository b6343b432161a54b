"""Train the shipped CV model: line features, a booster for each resolution, thresholds set for survey scale."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from rochelobe.models.card import ModelCard
from rochelobe.models.cv import REGIMES, Regime, booster_names, booster_path, classify_spectra
from rochelobe.models.retraining.cv_library import CREDITS, Example, describe, read_examples, read_split
from rochelobe.models.retraining.cv_report import mock_survey_scores, real_false_tag_scores, recall_scores
from rochelobe.models.retraining.cv_samples import N_FOLDS, Samples, as_observed, degraded, measure, synthetic
from rochelobe.models.retraining.cv_survey import mock_survey, survey_weights, threshold_for_rate
from rochelobe.models.retraining.release import write_card
from rochelobe.schemas.arrays import Floats

log = logging.getLogger(__name__)

RECIPE = "lines"
REPRODUCIBLE: dict[str, Any] = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}
BOOSTING = {
    "objective": "binary",
    "num_iterations": 250,
    "learning_rate": 0.1,
    "num_leaves": 24,
    "min_data_in_leaf": 40,
    "feature_fraction": 0.2,
    "lambda_l2": 5,
    "max_delta_step": 2,
    "max_bin": 63,
}
FALSE_RATES: dict[Regime, float] = {"resolved": 30e-6, "coarse": 0.03}
PRIORS: dict[Regime, float] = {"resolved": 1 / 30_000, "coarse": 0.2}  # of DR7, and of transients sent to SEDM
FALSE_TAG_COST = 10  # in missed CVs, when two models are compared
LIMITS = [
    "Recall on LAMOST's own CVs is unmeasured: the survey CVs are from SDSS, put into simulated LAMOST conditions.",
    "The mock survey observes the same few thousand real objects many times, and the shares of its impostors are "
    "assumed. Its bound covers noise and calibration errors, not kinds of object that the training set lacks.",
    "Coarse spectra (R about 100) are judged as transients, mostly by their continuum. A hot star can be tagged.",
    "Novae in eruption, AM CVn stars and polars in a low state are not sought.",
    "The state of each training CV is model-labelled.",
]


@dataclass(frozen=True, slots=True)
class Fit:
    booster: lightgbm.Booster
    fold_boosters: list[lightgbm.Booster]  # each has never seen its own fold

    def held_out(self, samples: Samples) -> pd.DataFrame:
        scores = np.zeros(len(samples.about))
        for fold, booster in enumerate(self.fold_boosters):
            rows = (samples.about.fold == fold).to_numpy()
            if rows.any():
                scores[rows] = booster.predict(samples.features[rows], raw_score=True, num_threads=1)
        return samples.about.assign(score=scores)


def train(tables: Sequence[Path], out: Path, seed: int, scale: float = 1.0) -> ModelCard:
    """Write a model folder. `scale` multiplies the number of degraded and synthetic spectra."""
    out.mkdir(parents=True, exist_ok=True)
    examples = read_examples(tables)
    rng = np.random.default_rng(seed)
    log.info("Degrading and synthesising from %d spectra", len(examples))
    drawn = chain(as_observed(examples), degraded(examples, scale, rng), synthetic(examples, scale, rng))
    samples = measure(drawn, RECIPE)
    fits, parts = {}, []
    for regime in REGIMES:
        chosen = samples.where(samples.about.regime == regime)
        log.info("Cross-validating on %d %s spectra", len(chosen.about), regime)
        fits[regime] = _fit(chosen, seed)
        parts.append(fits[regime].held_out(chosen))
    scored = pd.concat(parts, ignore_index=True)
    log.info("Setting the threshold on one mock survey, and counting false tags in another")
    tuning, check = (fits["resolved"].held_out(measure(mock_survey(examples, scale, rng), RECIPE)) for _ in range(2))
    settings = _resolved_settings(scored, tuning) | _coarse_settings(scored)
    for regime, fit in fits.items():
        fit.booster.save_model(booster_path(out, regime))
    return write_card(out, _card(examples, seed, settings, scored, check))


def _weights(about: pd.DataFrame) -> Floats:
    real = about.origin == "real"
    featureless = real & about.is_cv & (about.state == "unknown") & ~about.from_survey & (about.regime == "resolved")
    return np.select([featureless, real, about.is_cv & (about.origin == "synthetic")], [0.3, 4.0, 0.5], 1.0)


def _fit(samples: Samples, seed: int) -> Fit:
    settings: dict[str, Any] = BOOSTING | REPRODUCIBLE | {"seed": seed}
    about, names = samples.about, booster_names(samples.names)
    whole = lightgbm.Dataset(samples.features, about.is_cv, weight=_weights(about), feature_name=names, params=settings)
    folds = (whole.subset(np.flatnonzero(about.fold != fold).tolist()) for fold in range(N_FOLDS))
    return Fit(lightgbm.train(settings, whole), [lightgbm.train(settings, rest) for rest in folds])


def _resolved_settings(scored: pd.DataFrame, mock: pd.DataFrame) -> dict[str, float]:
    cvs = scored[scored.is_cv & (scored.origin == "degraded") & (scored.view == "fibre_survey")]
    return _settings("resolved", cvs.score.to_numpy(), mock.score.to_numpy(), survey_weights(mock))


def _coarse_settings(scored: pd.DataFrame) -> dict[str, float]:
    """Set on real coarse spectra, or on simulated ones if the tables hold none."""
    coarse = scored[scored.regime == "coarse"]
    if (real := coarse[coarse.origin == "real"]).is_cv.nunique() == 2:
        coarse = real
    others = coarse.score[~coarse.is_cv].to_numpy()
    return _settings("coarse", coarse.score[coarse.is_cv].to_numpy(), others, np.ones(others.size))


def _settings(regime: Regime, cvs: Floats, others: Floats, other_weights: Floats) -> dict[str, float]:
    """The threshold, and the line that turns a score into log-odds at the regime's prior."""
    prior = PRIORS[regime]
    weights = np.concatenate(
        [np.full(cvs.size, 1 / cvs.size), other_weights / other_weights.sum() * (1 - prior) / prior]
    )
    is_cv = np.arange(weights.size) < cvs.size
    line = LogisticRegression(tol=1e-10).fit(np.concatenate([cvs, others])[:, None], is_cv, weights * cvs.size)
    return {
        f"{regime}_threshold": threshold_for_rate(others, other_weights, FALSE_RATES[regime]),
        f"{regime}_slope": round(float(line.coef_[0, 0]), 4),
        f"{regime}_intercept": round(float(line.intercept_[0]), 4),
        f"{regime}_prior": prior,
    }


def _card(
    examples: Sequence[Example], seed: int, settings: dict[str, float], scored: pd.DataFrame, mock: pd.DataFrame
) -> ModelCard:
    scored, mock = (t.assign(tagged=t.score >= (t.regime + "_threshold").map(settings)) for t in (scored, mock))
    made = scored.origin.value_counts()
    return ModelCard(
        kind="cv",
        version="",
        recipe=RECIPE,
        seed=seed,
        settings=settings,
        data=[*describe(examples), f"{made['degraded']} degraded copies and {made['synthetic']} synthetic spectra"],
        credits=CREDITS,
        scores=recall_scores(scored) | real_false_tag_scores(scored) | mock_survey_scores(mock),
        limits=LIMITS,
    )


def held_out_score(tables: Sequence[Path], model: Path) -> float:
    """CVs found less FALSE_TAG_COST for each false tag, as a share of the CVs in the tables' test split."""
    rows = read_split(tables, "test")
    tagged = np.array([verdict.label == "cv_candidate" for verdict in classify_spectra(list(rows.spectrum), model)])
    is_cv = (rows.label == "cv").to_numpy()
    return float((tagged[is_cv].sum() - FALSE_TAG_COST * tagged[~is_cv].sum()) / is_cv.sum())
