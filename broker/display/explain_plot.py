"""The picture that `rochelobe explain` writes."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import MaxNLocator

from rochelobe.broker.display.bands import ACCENT, FAINT, FOLD_PHASES, INK, Band, bands_of
from rochelobe.broker.display.explain import Explanation
from rochelobe.broker.display.physical import Model, model_of
from rochelobe.broker.display.spectrum_plot import draw_spectra
from rochelobe.broker.display.wording import geometry_facts, outbursts_in_words, rival_periods
from rochelobe.models.cv.outbursts.features import find_episodes
from rochelobe.models.cv.outbursts.screen import heights_of
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, LightCurve
from rochelobe.schemas.rows import Row
from rochelobe.schemas.tag_kinds import MORPHOLOGIES
from rochelobe.schemas.text import printable

BRIGHT_QUANTILE = 0.1  # bands are laid over each other by their level out of eclipse
COVERAGE_BINS = 20

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # an id may hold dollar signs
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
_TITLE_COLUMNS = 130


def write_plot(explanation: Explanation, path: Path) -> bool:
    """False if there is nothing to draw."""
    with mpl.rc_context(_STYLE):
        if not (figure := draw(explanation)).axes:
            return False
        try:
            figure.savefig(path, dpi=110, format=None if path.suffix else "png")
        except (OSError, ValueError) as error:
            raise RochelobeError(f"cannot write {path}: {error}") from error
    return True


def draw(explanation: Explanation) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    verdict, observed = explanation.verdict, explanation.observed
    title = [explanation.headline, *textwrap.wrap(verdict["reason"] or "", _TITLE_COLUMNS)]
    figure.suptitle("\n".join(map(printable, title)), x=0.01, ha="left", fontsize=11)
    if not isinstance(observed, LightCurve):
        draw_spectra(figure, [explanation, *explanation.spectra])
    elif bands := bands_of(observed):
        _draw_star(figure, observed, bands, verdict)
    return figure


def _draw_star(figure: Figure, curve: LightCurve, bands: Sequence[Band], verdict: Row) -> None:
    area, time_label = figure.add_gridspec()[0], f"{curve.time_system} - {MJD_ZERO_JD}"
    if verdict.get("outbursts") and (heights := heights_of(curve)):
        top, *below = _rows(area, [1, 2] if verdict["label"] in MORPHOLOGIES else [1])
        episodes = find_episodes(heights)
        spans_mjd = heights.mjd[np.column_stack([episodes.first, episodes.last])]
        _draw_outbursts(figure.add_subplot(top), bands, spans_mjd, verdict).set_xlabel(time_label)
        quiet = curve.select(np.isin(curve.mjd, heights.mjd[heights.mag < episodes.threshold_mag / 2]))
        if below and (quiet_bands := bands_of(quiet)):
            _draw_orbit(figure, below[0], quiet_bands, verdict, None)
    elif verdict["period_days"]:
        _draw_orbit(figure, area, bands, verdict, time_label)
    else:
        panels = list(figure.subplots(len(bands), sharex=True, squeeze=False)[:, 0])
        for axes, band in zip(panels, bands, strict=True):
            _draw_bands(axes, [band])
        _name_marks(panels[0])
        panels[0].set_title("No period to fold on: the epochs in time")
        panels[-1].set_xlabel(time_label)


def _rows(area: SubplotSpec, heights: Sequence[float]) -> list[SubplotSpec]:
    grid = area.subgridspec(len(heights), 1, height_ratios=heights)
    return [grid[row] for row in range(len(heights))]


def _draw_outbursts(axes: Axes, bands: Sequence[Band], spans_mjd: Floats, verdict: Row) -> Axes:
    _draw_bands(axes, bands)
    for first, last in spans_mjd:
        axes.axvspan(first, last, color=ACCENT, alpha=0.15, linewidth=2, zorder=0, label="outburst")
    if level_mag := verdict["outbursts"]["quiescent_mag"]:
        axes.axhline(level_mag, color=ACCENT, linewidth=0.8, linestyle=":", label="quiescence")
    axes.set_title(f"Outbursts: {outbursts_in_words(verdict)}")
    _name_marks(axes)
    return axes


def _draw_orbit(figure: Figure, area: SubplotSpec, bands: Sequence[Band], verdict: Row, time_label: str | None) -> None:
    """The fold and, beside it, the two stars, the epochs in time and the other periods."""
    period_days, model = verdict["period_days"], model_of(verdict)
    zero_mjd = (verdict["primary_minimum_jd"] or verdict["first_epoch_jd"]) - MJD_ZERO_JD
    columns = area.subgridspec(1, 2, width_ratios=(5, 3))
    _draw_fold(figure, columns[0], [band.folded(zero_mjd, period_days) for band in bands], verdict, model)
    # With no rival, the half is the alternative that an observer would try next.
    others = {f"Rival period: {words}": days for days, words in rival_periods(verdict).items()} or {
        f"For comparison, half the period: {period_days / 2:.6f} d": period_days / 2
    }
    cells = iter(_rows(columns[1], [1.5] * bool(model) + [1] * (bool(time_label) + len(others))))
    if model:
        _draw_lobes(figure.add_subplot(next(cells)), model, verdict)
    if time_label:
        _draw_together(figure.add_subplot(next(cells)), bands).set(title="The epochs in time", xlabel=time_label)
    for cell, (title, days) in zip(cells, others.items(), strict=True):
        axes = _draw_together(figure.add_subplot(cell), [band.folded(zero_mjd, days) for band in bands])
        axes.set(title=title, xlim=FOLD_PHASES)
    axes.set_xlabel("phase")


def _draw_fold(figure: Figure, area: SubplotSpec, bands: Sequence[Band], verdict: Row, model: Model | None) -> None:
    *panels, coverage = map(figure.add_subplot, _rows(area, [*[5 / len(bands)] * len(bands), 1]))
    for axes, band in zip(panels, bands, strict=True):
        _draw_bands(axes, [band], model)
        axes.set(xlim=FOLD_PHASES, xticklabels=[])
    _name_marks(panels[0])
    panels[0].set_title(
        f"Folded at {verdict['period_days']:.6f} d" + ", in quiescence" * bool(verdict.get("outbursts"))
    )
    phase, limits = np.concatenate([band.x for band in bands]), np.concatenate([band.is_limit for band in bands])
    edges = np.linspace(*FOLD_PHASES, round(COVERAGE_BINS * np.ptp(FOLD_PHASES)) + 1).tolist()
    coverage.hist([phase[~limits], phase[limits]], edges, stacked=True, color=[INK, FAINT], rwidth=0.9)
    share = "" if verdict["phase_coverage"] is None else f": {verdict['phase_coverage']:.0%}"
    zero = "the primary minimum" if verdict["primary_minimum_jd"] else "the first epoch"
    title = f"Phase coverage{share}" + (" (limits in grey)" if limits.any() else "")
    coverage.set(title=title, xlim=FOLD_PHASES, xlabel=f"phase from {zero}", ylabel="epochs")


def _draw_bands(axes: Axes, bands: Sequence[Band], model: Model | None = None) -> None:
    for band in bands:
        for rows, marker, colour, label in (
            (~band.is_limit, "o", band.colour, band.name if len(bands) > 1 else "detection"),
            (band.is_limit & ~band.is_unseen, "o", FAINT, "limit: no change from this reference"),
            (band.is_unseen, "v", FAINT, "limit: fainter than this"),
        ):
            if rows.any():
                look: dict[str, Any] = {"fillstyle": "none"} if colour == FAINT else {"zorder": 3}
                axes.plot(band.x[rows], band.mag[rows], marker, color=colour, markersize=3, label=label, **look)
        if model:
            axes.plot(*model.through(band), color="#1c2430", linewidth=1, label="Roche model", zorder=4)
    axes.set_ylim(axes.get_ylim()[::-1])  # fixed before the bars, of which one may be huge
    for band in bands:
        ends, colours = (
            (band.mag - band.error_mag, band.mag + band.error_mag),
            np.where(band.is_limit, FAINT, band.colour),
        )
        axes.vlines(band.x, *ends, colors=colours.tolist(), linewidth=0.6, alpha=0.5, zorder=1)
    axes.set_ylabel(f"{', '.join(band.name for band in bands)} (mag)".strip())


def _name_marks(axes: Axes) -> None:
    marks = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if len(marks) > 1:
        tight: dict[str, Any] = {"borderpad": 0, "handletextpad": 0.2, "columnspacing": 0.8, "handlelength": 1.2}
        axes.legend(marks.values(), marks, loc="lower right", bbox_to_anchor=(1, 0.98), ncols=6, fontsize=8, **tight)


def _draw_together(axes: Axes, bands: Sequence[Band]) -> Axes:
    for band in bands:
        change_mag = band.mag - np.quantile(band.mag, BRIGHT_QUANTILE)
        axes.plot(band.x[band.is_limit], change_mag[band.is_limit], ".", color=FAINT, markersize=2, zorder=1)
        axes.plot(band.x[~band.is_limit], change_mag[~band.is_limit], ".", color=band.colour, markersize=3)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_ylabel("mag down")
    return axes


def _draw_lobes(axes: Axes, model: Model, verdict: Row) -> None:
    for outline, colour in model.stars:
        axes.fill(*outline.T, color=colour)
    for outline in model.lobes:
        axes.plot(*outline.T, color="#1c2430", linewidth=0.7, linestyle="--")
    measures = "\n".join(f"{heading}: {words}" for heading, words in geometry_facts(verdict).items())
    axes.set(title="The stars in their Roche lobes; the hotter is blue", frame_on=False, xticks=[], yticks=[])
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_xlabel(measures, loc="left", fontsize=8, multialignment="left")
