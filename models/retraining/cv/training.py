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
from rochelobe.models.cv.spectra.classify import REGIMES, Regime, booster_names, booster_path, classify_spectra
from rochelobe.models.retraining.cv.library import CREDITS, Example, describe, read_examples, read_split
from rochelobe.models.retraining.cv.report import (
    Scores,
    mock_survey_scores,
    real_false_tag_scores,
    recall_scores,
    simulated_recall_scores,
)
from rochelobe.models.retraining.cv.samples import (
    N_FOLDS,
    Samples,
    as_observed,
    borderline,
    degraded,
    hard_stars,
    measure,
    synthetic,
    varied_cvs,
)
from rochelobe.models.retraining.cv.survey import mock_survey, survey_weights, threshold_for_rate
from rochelobe.models.retraining.release import refuse_used_folder, write_card
from rochelobe.schemas.arrays import Floats

log = logging.getLogger(__name__)

RECIPE = "lines"
REPRODUCIBLE: dict[str, Any] = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}
COMMON = {
    "objective": "binary",
    "max_delta_step": 2,
    "max_bin": 63,
}
BOOSTING: dict[Regime, dict[str, float]] = {
    "resolved": {"num_iterations": 550, "learning_rate": 0.08, "num_leaves": 31, "min_data_in_leaf": 80}
    | {"feature_fraction": 0.05, "lambda_l2": 20},
    "coarse": {"num_iterations": 500, "learning_rate": 0.05, "num_leaves": 12, "min_data_in_leaf": 60}
    | {"feature_fraction": 0.1, "lambda_l2": 5, "extra_trees": True},  # random cuts suit so few real CVs
}
COMMON_IN_SURVEYS = ("star", "blue_star", "qso", "galaxy", "unknown", "sky")
COMMON_SYNTHETIC = ("star", "hot_star", "star_in_nebula", "quasar", "hot_subdwarf", "active_m_dwarf")
BLUE_STARS = (
    "hot_star",
    "white_dwarf",
    "hot_subdwarf",
    "veiled_star",
    "emission_star",
    "be_star",
    "white_dwarf_pair",
    "star_in_nebula",
    "nebula",
)
FALSE_RATES: dict[Regime, float] = {"resolved": 38e-6, "coarse": 0.041}
PRIORS: dict[Regime, float] = {"resolved": 1 / 30_000, "coarse": 0.2}  # of DR7, and of transients sent to SEDM
FALSE_TAG_COST = 10  # in missed CVs, when two models are compared
LIMITS = [
    "Recall on LAMOST's own CVs is unmeasured: the survey CVs are from SDSS, put into simulated LAMOST conditions.",
    "The mock survey observes the same few thousand real objects many times, and the shares of its impostors are "
    "assumed. Its bound covers noise and calibration errors, not kinds of object that the training set lacks.",
    "Coarse spectra (R about 100) are judged as transients, mostly by their continuum. A hot star can be tagged.",
    "Novae in eruption are not sought. AM CVn stars and cyclotron humps are known only from simulation.",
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
    refuse_used_folder(out)
    examples = read_examples(tables)
    rng, *tuning_rngs, borderline_rng, check_rng = np.random.default_rng(seed).spawn(5)
    log.info("Degrading and synthesising from %d spectra", len(examples))
    drawn = (draw(examples, scale, rng) for draw in (degraded, hard_stars, varied_cvs, synthetic))
    samples = measure(chain(as_observed(examples), *drawn, borderline(examples, scale, borderline_rng)), RECIPE)
    fits, parts = {}, []
    for regime in REGIMES:
        chosen = samples.where(samples.about.regime == regime)
        log.info("Cross-validating on %d %s spectra", len(chosen.about), regime)
        fits[regime] = _fit(chosen, regime, seed)
        parts.append(fits[regime].held_out(chosen))
    scored = pd.concat(parts, ignore_index=True)
    log.info("Setting the threshold on two mock surveys, and counting false tags in a third")
    *mocks, check = (
        fits["resolved"].held_out(measure(mock_survey(examples, scale, mock_rng), RECIPE))
        for mock_rng in (*tuning_rngs, check_rng)
    )
    tuning = pd.concat(mocks, ignore_index=True)
    settings = _resolved_settings(scored, tuning) | _coarse_settings(scored)
    for regime, fit in fits.items():
        fit.booster.save_model(booster_path(out, regime))
    return write_card(out, _card(examples, seed, settings, scored, tuning, check))


def _resolved_weights(about: pd.DataFrame) -> Floats:
    """Rare impostors are drawn often to show their variety, and weighted back towards how often they occur."""
    real, synthetic, long_slit = about.origin == "real", about.origin == "synthetic", about.view == "long_slit"
    factors: list[tuple[pd.Series[bool], float | Floats]] = [
        (real, 4.0),
        (about.is_cv & real, 10.0),  # or the simulated CVs, which are far more, would set the boundary
        (about.is_cv & (about.origin == "degraded"), np.where(long_slit, 3.0, 2.0)),
        (about.is_cv & (about.kind != "cv") & ((about.kind != "outburst") | long_slit), 0.7),
        (~about.is_cv & long_slit, 0.4),
        (about.is_cv & synthetic, 0.5),
        (about.is_cv & long_slit, 6.0),  # follow-up spectra are far more often CVs than a survey's are
        (about.is_cv & (about.kind == "outburst") & ~long_slit, 1.6),
        (about.is_cv & about.from_survey & (about.origin == "degraded"), 1.5),
        (about.is_cv & real & ~about.from_survey, 3.0),
        (~about.is_cv & synthetic & ~about.kind.isin(COMMON_SYNTHETIC), 0.4),
        (~real & about.kind.isin(["emission_star", "nebula"]), 0.4),
        (about.from_survey & about.kind.isin(COMMON_IN_SURVEYS) & ~long_slit, 3.0),
    ]
    weights: Floats = np.prod([np.where(rows, factor, 1) for rows, factor in factors], axis=0)
    return weights


def _coarse_weights(about: pd.DataFrame) -> Floats:
    """Spectra that were coarse to begin with lead. Blue stars look like outbursts here, but are seldom observed."""
    real, observed_again = about.origin == "real", about.view == "reobserved_prism"
    real_hot_star = (about.origin == "degraded") & about.kind.isin(BLUE_STARS[:2])
    return np.select([real, observed_again | real_hot_star, about.kind.isin(BLUE_STARS)], [4.0, 1.0, 0.02], 0.1)


def _fit(samples: Samples, regime: Regime, seed: int) -> Fit:
    settings = COMMON | BOOSTING[regime] | REPRODUCIBLE | {"seed": seed}
    weights = _coarse_weights(samples.about) if regime == "coarse" else _resolved_weights(samples.about)
    about, names = samples.about, booster_names(samples.names)
    whole = lightgbm.Dataset(samples.features, about.is_cv, weight=weights, feature_name=names, params=settings)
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


def _tagged(counted: pd.DataFrame, scored: pd.DataFrame, tuning: pd.DataFrame) -> pd.DataFrame:
    """Each fold against thresholds set on the others, so that no object meets one that it helped to set."""
    tagged = pd.Series(False, counted.index)
    for fold in range(N_FOLDS):
        others, mock = scored[scored.fold != fold], tuning[tuning.fold != fold]
        thresholds = (counted.regime + "_threshold").map(_resolved_settings(others, mock) | _coarse_settings(others))
        tagged |= (counted.fold == fold) & (counted.score >= thresholds)
    return counted.assign(tagged=tagged)


def _card(
    examples: Sequence[Example],
    seed: int,
    settings: dict[str, float],
    scored: pd.DataFrame,
    tuning: pd.DataFrame,
    mock: pd.DataFrame,
) -> ModelCard:
    scored, mock = _tagged(scored, scored, tuning), _tagged(mock, scored, tuning)
    made = scored.origin.value_counts()
    return ModelCard(
        kind="cv",
        version="",
        recipe=RECIPE,
        seed=seed,
        settings=settings,
        data=[*describe(examples), f"{made['degraded']} degraded copies and {made['synthetic']} synthetic spectra"],
        credits=CREDITS,
        scores=recall_scores(scored)
        | real_false_tag_scores(scored)
        | mock_survey_scores(mock)
        | simulated_recall_scores(scored)
        | _blue_star_scores(scored),
        limits=LIMITS,
    )


def _blue_star_scores(scored: pd.DataFrame) -> Scores:
    blue = scored[(scored.view == "prism") & (scored.origin == "degraded") & scored.kind.isin(BLUE_STARS[:2])]
    return {"false tags, hot stars and white dwarfs at R 100": {"spectra": len(blue), "tagged": int(blue.tagged.sum())}}


def held_out_score(tables: Sequence[Path], model: Path) -> float:
    """CVs found less FALSE_TAG_COST for each false tag, as a share of the CVs in the tables' test split."""
    rows = read_split(tables, "test")
    tagged = np.array([verdict.label == "cv_candidate" for verdict in classify_spectra(list(rows.spectrum), model)])
    is_cv = (rows.label == "cv").to_numpy()
    return float((tagged[is_cv].sum() - FALSE_TAG_COST * tagged[~is_cv].sum()) / is_cv.sum())
