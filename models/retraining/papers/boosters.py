"""The method of "Automatic Search of Cataclysmic Variables Based on LightGBM in LAMOST-DR7", and its comparison."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.ensemble import AdaBoostClassifier, GradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, GroupShuffleSplit, StratifiedGroupKFold

from rochelobe.models.card import ModelCard
from rochelobe.models.cv.spectra.classify import REGIMES, booster_names, booster_path
from rochelobe.models.cv.spectra.features import PAPER_PIXELS
from rochelobe.models.cv.spectra.lines import CV_LINES
from rochelobe.models.retraining.cv.library import CREDITS, describe, read_examples
from rochelobe.models.retraining.cv.samples import Samples, as_observed, measure
from rochelobe.models.retraining.cv.training import REPRODUCIBLE
from rochelobe.models.retraining.release import write_card
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.spectral_grid import LINES_ANGSTROM, WAVELENGTH_ANGSTROM

log = logging.getLogger(__name__)

RECIPE = "paper"
TABLE_2 = {"learning_rate": 0.05, "n_estimators": 372, "max_depth": 8, "num_leaves": 40}
GRID: dict[str, list[float]] = {
    "learning_rate": [0.05, 0.1],
    "n_estimators": [186, 372],
    "max_depth": [4, 8],
    "num_leaves": [20, 40],
}
GRID_FOLDS = 3
TEST_SHARE = 0.3
LIMITS = [
    "The threshold is a probability of 0.5 at the training set's share of CVs, which is far too low for a survey.",
    "Standardised fluxes let the model learn the telescope, if the CVs and the rest come from different ones.",
]


def train_paper(tables: Sequence[Path], out: Path, seed: int, grid: Mapping[str, Sequence[float]] | None) -> ModelCard:
    """Fit on seven tenths of the objects and score on the rest. With no `grid`, the settings are Table 2's."""
    out.mkdir(parents=True, exist_ok=True)
    examples = read_examples(tables)
    fitting, testing = _split(measure(as_observed(examples), RECIPE), seed)
    chosen = _search(fitting, grid, seed) if grid else TABLE_2
    model = _lightgbm(seed, chosen).fit(
        fitting.features, fitting.about.is_cv, feature_name=booster_names(fitting.names)
    )
    settings = dict(chosen)
    for regime in REGIMES:
        model.booster_.save_model(booster_path(out, regime))
        values = {"threshold": 0, "slope": 1, "intercept": 0, "prior": fitting.about.is_cv.mean()}
        settings |= {f"{regime}_{name}": float(value) for name, value in values.items()}
    probability = np.asarray(model.booster_.predict(testing.features))
    card = ModelCard(
        kind="cv",
        version="",
        recipe=RECIPE,
        seed=seed,
        settings=settings,
        data=describe(examples),
        credits=CREDITS,
        scores={"three tenths of the objects, held out": _figures(testing, probability)},
        limits=LIMITS,
    )
    return write_card(out, card)


def compare_boosters(tables: Sequence[Path], out: Path, seed: int) -> pd.DataFrame:
    """Write the table of figures, the ROC curves and LightGBM's importance against wavelength."""
    out.mkdir(parents=True, exist_ok=True)
    fitting, testing = _split(measure(as_observed(read_examples(tables)), RECIPE), seed)
    figure = Figure(figsize=(11, 3.6), layout="constrained")
    roc, importance = figure.subplots(1, 2, width_ratios=(1, 2.2))
    rows = {}
    for name, model in _boosters(seed):
        log.info("Fitting %s", name)
        started = time.process_time()
        probability = model.fit(fitting.features, fitting.about.is_cv).predict_proba(testing.features)[:, 1]
        rows[name] = _figures(testing, probability) | {"cpu_seconds": round(time.process_time() - started, 1)}
        roc.plot(*metrics.roc_curve(testing.about.is_cv, probability)[:2], label=name)
        if name == "LightGBM":
            _plot_importance(importance, model.feature_importances_)
    roc.set_xscale("symlog", linthresh=0.01)
    roc.set(xlabel="false-positive rate", ylabel="recall", xlim=(0, 1))
    roc.legend()
    figure.savefig(out / "cv-boosters.png", dpi=100)
    table = pd.DataFrame(rows).T.rename_axis("model")
    table.to_csv(out / "cv-boosters.csv")
    return table


def _lightgbm(seed: int, settings: Mapping[str, Any]) -> LGBMClassifier:
    return LGBMClassifier(random_state=seed, **(REPRODUCIBLE | dict(settings)))


def _boosters(seed: int) -> Iterator[tuple[str, Any]]:
    """The paper gives no settings for the rivals, so they keep their libraries' defaults."""
    yield "LightGBM", _lightgbm(seed, TABLE_2)
    yield "AdaBoost", AdaBoostClassifier(random_state=seed)
    yield "GBDT", GradientBoostingClassifier(random_state=seed)
    try:
        from xgboost import XGBClassifier
    except ImportError:
        log.warning("XGBoost is left out; install rochelobe[xgboost] to include it")
    else:
        yield "XGBoost", XGBClassifier(random_state=seed, n_jobs=1)


def _split(samples: Samples, seed: int) -> tuple[Samples, Samples]:
    """Seven to three by object, for CVs and the rest alike."""
    testing = pd.Series(False, samples.about.index)
    for _, group in samples.about.groupby("is_cv"):
        _, rows = next(
            GroupShuffleSplit(1, test_size=TEST_SHARE, random_state=seed).split(group, groups=group.object_id)
        )
        testing[group.index[rows]] = True
    return samples.where(~testing), samples.where(testing)


def _search(samples: Samples, grid: Mapping[str, Sequence[float]], seed: int) -> dict[str, float]:
    folds = StratifiedGroupKFold(GRID_FOLDS, shuffle=True, random_state=seed)
    search = GridSearchCV(_lightgbm(seed, TABLE_2), dict(grid), scoring="f1", cv=folds, refit=False)
    search.fit(samples.features, samples.about.is_cv, groups=samples.about.object_id)
    log.info("Best settings, with F1 %.3f: %s", search.best_score_, search.best_params_)
    return TABLE_2 | dict(search.best_params_)


def _figures(testing: Samples, probability: Floats) -> dict[str, float]:
    truth, said = testing.about.is_cv, probability >= 0.5
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(truth, said, average="binary", zero_division=0)
    figures = {"accuracy": metrics.accuracy_score(truth, said), "precision": precision, "recall": recall, "f1": f1}
    figures["roc_auc"] = metrics.roc_auc_score(truth, probability)
    return {name: round(float(value), 4) for name, value in figures.items()}


def _plot_importance(axes: Any, splits: Floats) -> None:
    axes.plot(WAVELENGTH_ANGSTROM[PAPER_PIXELS], splits, linewidth=0.7)
    for line in CV_LINES:
        axes.axvline(LINES_ANGSTROM[line], color="0.8", linewidth=0.6, zorder=0)
        axes.text(LINES_ANGSTROM[line], 0.98, line, rotation=90, va="top", size=7, transform=axes.get_xaxis_transform())
    axes.set(xlabel="wavelength (Angstrom)", ylabel="LightGBM's splits on the pixel")
