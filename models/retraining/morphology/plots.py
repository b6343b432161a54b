"""Pictures of how a model does on the held-out stars: against the number of epochs, in calibration, star by star."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.random import Generator
from rich.progress import Progress

from rochelobe.filters.search.series import prepare
from rochelobe.models.retraining.morphology.examples import draw_chances, mix_weight
from rochelobe.models.retraining.morphology.scores import VIEWERS, Viewer, discovery_figures, outcomes, validation_stars
from rochelobe.models.retraining.morphology.stars import LabelledStar
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

EPOCHS = (25, 32, 40, 50, 63, 80, 100, 125, 150)
RELIABILITY_EDGES = np.array([0, 0.03, 0.1, 0.25, 0.45, 0.65, 0.8, 0.9, 0.97, 1.001])
GALLERY_COLUMNS = 4
DOTS_PER_INCH = 80


def plot_morphology(
    stars: Sequence[LabelledStar], model: Path | None, folder: Path, progress: Progress
) -> pd.DataFrame:
    """Writes three PNG files, and returns the figures behind the first."""
    stars = validation_stars(stars)
    growth = {
        name: [
            outcomes(stars, partial(_first, viewer, epochs), model)
            for epochs in progress.track(EPOCHS, description=name)
        ]
        for name, viewer in VIEWERS.items()
    }
    table = pd.concat({name: _growth_figures(steps) for name, steps in growth.items()}, names=["view"])
    figures = {
        "epochs": _epochs_figure(table),
        "reliability": _reliability_figure([step for steps in growth.values() for step in steps], stars),
        "gallery": _gallery_figure(
            {name: steps[-1].assign(star=pd.Series(stars, dtype=object)) for name, steps in growth.items()}
        ),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"morphology-{name}.png", dpi=DOTS_PER_INCH)
    return table


def _first(viewer: Viewer, epochs: int, rng: Generator, curve: LightCurve) -> LightCurve:
    view = viewer(rng, curve)
    return view.select(np.argsort(view.mjd, kind="stable")[:epochs])


def _growth_figures(steps: list[pd.DataFrame]) -> pd.DataFrame:
    """Of the stars that have enough detections in the end, as their histories grow."""
    steps = [step[steps[-1].searchable] for step in steps]
    ever_tagged, withdrawn = np.zeros((2, len(steps[0])), bool)
    rows = []
    for step in steps:
        withdrawn = withdrawn | (ever_tagged & (step.said == "not_eclipsing").to_numpy())
        ever_tagged = ever_tagged | step.tagged.to_numpy()
        rows.append(
            discovery_figures(step)
            | {"tags with the exact period": step.exact[step.tagged & step.has_orbit].mean()}
            | {"tags withdrawn so far": withdrawn.sum() / max(ever_tagged.sum(), 1)}
        )
    return pd.DataFrame(rows, pd.Index(EPOCHS, name="epochs")).round(3)


def _epochs_figure(table: pd.DataFrame) -> Figure:
    figure = Figure((11, 4), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(VIEWERS), sharey=True), VIEWERS, strict=True):
        for column in ("recall", "precision", "tags with the exact period", "tags withdrawn so far"):
            axes.plot(EPOCHS, table[column].loc[name], marker="o", label=column)
        axes.set(title=name, xlabel="epochs so far, limits included", ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.08))
    return figure


def _reliability_figure(steps: list[pd.DataFrame], stars: Sequence[LabelledStar]) -> Figure:
    """A probability depends on the mix of stars, so it is shown for the one of training and for the given one."""
    weights = draw_chances(stars) * [mix_weight(star.label, star.period_days) for star in stars]
    table = pd.concat(step.assign(weight=weights) for step in steps).query("searchable")
    said = np.array([1 - verdict.probabilities["not_eclipsing"] for verdict in table.verdict])
    bins = np.digitize(said, RELIABILITY_EDGES)
    figure = Figure((6, 5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    for name, weight in {"mixed as in training": table.weight, "all stars alike": 1 + 0 * table.weight}.items():
        sums = pd.DataFrame({"all": weight, "said": weight * said, "true": weight * table.binary}).groupby(bins).sum()
        error, share = (sums.said - sums.true).abs().sum() / weight.sum(), sums.true.sum() / weight.sum()
        label = f"{name} ({share:.0%} binaries): mean error {error:.3f}"
        axes.plot(sums.said / sums["all"], sums.true / sums["all"], marker="o", label=label)
    axes.set(xlabel="stated probability of eclipsing", ylabel="share that are catalogued binaries")
    axes.legend(loc="lower right")
    return figure


def _gallery_figure(tables: dict[str, pd.DataFrame]) -> Figure:
    """The stars of each row are drawn at random."""
    sparse, alerts = (table[[v.primary_minimum_jd is not None for v in table.verdict]] for table in tables.values())
    rows = {label: sparse[(sparse.said == label) & sparse.exact] for label in MORPHOLOGIES} | {
        "from alerts, limits in grey": alerts[alerts.tagged & alerts.exact],
        "FAILED: wrong period": sparse[sparse.tagged & sparse.has_orbit & ~sparse.exact],
        "FAILED: binary not tagged": sparse[sparse.binary & ~sparse.tagged],
        "FAILED: impostor tagged": sparse[sparse.impostor & sparse.tagged],
    }
    figure = Figure((13, 2 * len(rows)), layout="constrained")
    for row_of_axes, (title, table) in zip(figure.subplots(len(rows), GALLERY_COLUMNS), rows.items(), strict=True):
        row_of_axes[0].set_ylabel(title)
        for axes, (_, row) in zip(row_of_axes, table.sample(frac=1, random_state=0).iterrows(), strict=False):
            _draw_fold(axes, row)
    return figure


def _draw_fold(axes: Axes, row: pd.Series) -> None:
    star, verdict, series = row.star, row.verdict, prepare(row.curve)
    assert series is not None
    turns = (series.middle_mjd + series.days + MJD_ZERO_JD - verdict.primary_minimum_jd) / verdict.period_days
    axes.scatter((turns + 0.25) % 1 - 0.25, 1 + series.flux, s=7, c=np.where(series.is_limit, "silver", "tab:blue"))
    truth = f"{star.survey}: {star.label}" + (f", {star.period_days:.4f} d" if star.period_days else "")
    axes.set_title(f"{truth}\nsaid {verdict.label}, {verdict.period_days:.4f} d", fontsize=9)
    axes.set_xlim(-0.25, 0.75)
