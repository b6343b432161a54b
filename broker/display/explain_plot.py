"""The picture that `rochelobe explain` writes."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.ticker import MaxNLocator

from rochelobe.broker.display.explain import Explanation
from rochelobe.broker.display.sketches import FOLD_PHASES, line_name
from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.astro.spectral_grid import BINNED_FLUX_RANGE_ANGSTROM
from rochelobe.schemas.errors import RochelobeError
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, MJD_ZERO_JD, LightCurve, njy_to_mag
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.text import printable

MAX_BANDS = 6
BRIGHT_QUANTILE = 0.1  # bands are laid over each other by their level out of eclipse
COVERAGE_BINS = 20
LINE_HALF_WIDTH_ANGSTROM = 90

_BAND_COLOURS = {"u": "#7b52c7", "g": "#1b9e77", "r": "#d6453d", "i": "#c98a12", "z": "#8c564b", "y": "#444444"}
_INK, _ACCENT, _FAINT = "#2f7fd1", "#d1682f", "#aab2bd"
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

Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class _Band:
    name: str
    colour: str
    mjd: Floats
    mag: Floats
    error_mag: Floats
    is_limit: Bools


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
    figure = Figure(figsize=(11, 6.5), layout="constrained")
    verdict, observed = explanation.verdict, explanation.observed
    title = [explanation.headline, *textwrap.wrap(verdict["reason"] or "", _TITLE_COLUMNS)]
    figure.suptitle("\n".join(map(printable, title)), x=0.01, ha="left", fontsize=11)
    if isinstance(observed, LightCurve):
        if bands := _bands(observed):
            _draw_star(figure, bands, verdict, observed.time_system)
    elif observed is not None:
        _draw_spectrum(figure, observed, verdict.get("lines", []))
    elif binned := verdict.get("binned_flux"):
        edges = np.geomspace(*BINNED_FLUX_RANGE_ANGSTROM, len(binned) + 1)
        coarse = Spectrum(explanation.identity, np.sqrt(edges[1:] * edges[:-1]), np.array(binned, np.float32))
        _draw_spectrum(figure, coarse, verdict["lines"])
    return figure


def _bands(curve: LightCurve) -> list[_Band]:
    """The best observed, from blue to red."""
    usable = np.isfinite(curve.mjd) & np.isfinite(curve.flux_njy) & (curve.flux_njy > 0)
    names, counts = np.unique(curve.band[usable], return_counts=True)
    kept = names[np.argsort(-counts, kind="stable")[:MAX_BANDS]].tolist()
    known = [name for name in _BAND_COLOURS if name in kept]
    bands = []
    for index, name in enumerate(dict.fromkeys([*known, *kept])):
        rows = usable & (curve.band == name)
        error_mag = MAG_PER_RELATIVE_FLUX * np.abs(curve.flux_err_njy[rows]) / curve.flux_njy[rows]
        colour, mag = _BAND_COLOURS.get(name, f"C{index}"), njy_to_mag(curve.flux_njy[rows])
        bands.append(_Band(printable(name), colour, curve.mjd[rows], mag, error_mag, curve.is_limit[rows]))
    return bands


def _draw_star(figure: Figure, bands: Sequence[_Band], verdict: Fields, time_system: str) -> None:
    time_label = f"{time_system} - {MJD_ZERO_JD}"
    if not verdict["period_days"]:
        panels = list(figure.subplots(len(bands), sharex=True, squeeze=False)[:, 0])
        for axes, band in zip(panels, bands, strict=True):
            _draw_band(axes, band, band.mjd, np.arange(len(band.mjd)))
        panels[0].set_title("No period to fold on: the epochs in time")
        panels[-1].set_xlabel(time_label)
        return
    zero_mjd = (verdict["primary_minimum_jd"] or verdict["first_epoch_jd"]) - MJD_ZERO_JD
    columns = figure.add_gridspec(1, 2, width_ratios=(5, 3))
    _draw_fold(figure, columns[0], bands, verdict, zero_mjd)
    rivals = verdict["rival_periods_days"]
    # With no rival, the half is the alternative that an observer would try next.
    others = {f"Rival period: {days:.6f} d": days for days in rivals} or {
        f"For comparison, half the period: {verdict['period_days'] / 2:.6f} d": verdict["period_days"] / 2
    }
    in_time, *panels = (figure.add_subplot(cell) for cell in _rows(columns[1], [1] * (1 + len(others))))
    _draw_together(in_time, bands, [band.mjd for band in bands])
    in_time.set(title="The epochs in time", xlabel=time_label)
    for axes, (title, period_days) in zip(panels, others.items(), strict=True):
        _draw_together(axes, bands, [((band.mjd - zero_mjd) / period_days + 0.25) % 1 - 0.25 for band in bands])
        axes.set_title(title)
    panels[-1].set_xlabel("phase")


def _rows(area: SubplotSpec, heights: Sequence[float]) -> list[SubplotSpec]:
    grid = area.subgridspec(len(heights), 1, height_ratios=heights)
    return [grid[row] for row in range(len(heights))]


def _draw_fold(figure: Figure, area: SubplotSpec, bands: Sequence[_Band], verdict: Fields, zero_mjd: float) -> None:
    *panels, coverage = map(figure.add_subplot, _rows(area, [*[5 / len(bands)] * len(bands), 1]))
    phases, is_limit = [], []
    for axes, band in zip(panels, bands, strict=True):
        phase = ((band.mjd - zero_mjd) / verdict["period_days"] % 1 + np.array([[-1], [0], [1]])).ravel()
        shown = np.flatnonzero((phase >= FOLD_PHASES[0]) & (phase < FOLD_PHASES[1]))
        _draw_band(axes, band, phase[shown], shown % len(band.mjd))
        axes.set(xlim=FOLD_PHASES, xticklabels=[])
        phases.append(phase[shown])
        is_limit.append(band.is_limit[shown % len(band.mjd)])
    panels[0].set_title(f"Folded at {verdict['period_days']:.6f} d")
    phase, limits = np.concatenate(phases), np.concatenate(is_limit)
    edges = np.linspace(*FOLD_PHASES, round(COVERAGE_BINS * np.ptp(FOLD_PHASES)) + 1).tolist()
    coverage.hist([phase[~limits], phase[limits]], edges, stacked=True, color=[_INK, _FAINT], rwidth=0.9)
    share = "" if verdict["phase_coverage"] is None else f": {verdict['phase_coverage']:.0%}"
    zero = "the primary minimum" if verdict["primary_minimum_jd"] else "the first epoch"
    title = f"Phase coverage{share}" + (" (limits in grey)" if limits.any() else "")
    coverage.set(title=title, xlim=FOLD_PHASES, xlabel=f"phase from {zero}", ylabel="epochs")


def _draw_band(axes: Axes, band: _Band, x: Floats, rows: Any) -> None:
    """A limit says that the star was near its reference magnitude, so that is where it is drawn."""
    mag, is_limit = band.mag[rows], band.is_limit[rows]
    axes.plot(x[~is_limit], mag[~is_limit], "o", color=band.colour, markersize=3, label="detection", zorder=3)
    if is_limit.any():
        label = "limit: no change seen from this reference"
        axes.plot(x[is_limit], mag[is_limit], "o", color=_FAINT, markersize=3, fillstyle="none", label=label)
        if axes is axes.figure.axes[0]:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, borderpad=0, handletextpad=0, fontsize=8)
    axes.set_ylim(axes.get_ylim()[::-1])  # fixed before the bars, of which one may be huge
    error_mag, colours = band.error_mag[rows], np.where(is_limit, _FAINT, band.colour).tolist()
    axes.vlines(x, mag - error_mag, mag + error_mag, colors=colours, linewidth=0.6, alpha=0.5, zorder=1)
    axes.set_ylabel(f"{band.name} (mag)".strip())


def _draw_together(axes: Axes, bands: Sequence[_Band], xs: Sequence[Floats]) -> None:
    for band, x in zip(bands, xs, strict=True):
        change_mag = band.mag - np.quantile(band.mag, BRIGHT_QUANTILE)
        axes.plot(x[band.is_limit], change_mag[band.is_limit], ".", color=_FAINT, markersize=2, zorder=1)
        axes.plot(x[~band.is_limit], change_mag[~band.is_limit], ".", color=band.colour, markersize=3)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set_ylabel("mag below maximum")


def _draw_spectrum(figure: Figure, spectrum: Spectrum, lines: Sequence[Fields]) -> None:
    order = np.argsort(spectrum.wavelength_angstrom)
    wavelength, flux = spectrum.wavelength_angstrom[order], spectrum.flux[order].astype(float)
    if not (good := np.isfinite(flux) & np.isfinite(wavelength)).any():
        return
    flux = np.where(good, flux, np.nan) / (np.median(np.abs(flux[good])) or 1)
    grid = figure.add_gridspec(2, len(lines) + 1, height_ratios=(3, 2))
    whole = figure.add_subplot(grid[0, :] if lines else grid[:, :])
    whole.plot(wavelength, flux, color=_INK, linewidth=0.7)
    whole.set(xlabel="wavelength (Å)", ylabel="flux / median")
    for column, line in enumerate(lines, 1):
        centre, name = line["wavelength_angstrom"], printable(line_name(line["name"]))
        whole.axvline(centre, color=_ACCENT, linewidth=0.8, linestyle=":", zorder=1)
        whole.text(centre, 1.01, name, transform=whole.get_xaxis_transform(), ha="center", rotation=90, color=_ACCENT)
        near = np.abs(wavelength - centre) < LINE_HALF_WIDTH_ANGSTROM
        axes = figure.add_subplot(grid[1, column])
        axes.plot(wavelength[near], flux[near], color=_INK, linewidth=0.9, drawstyle="steps-mid")
        axes.axvline(centre, color=_ACCENT, linewidth=0.8, linestyle=":")
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set(title=f"{name}\nEW {line['equivalent_width_angstrom']:.1f} Å", xlabel="Å")
    if lines:
        bars = figure.add_subplot(grid[1, 0])
        names = [printable(line_name(line["name"])) for line in lines]
        bars.barh(names, [line["contribution"] for line in lines], color=_ACCENT)
        bars.invert_yaxis()
        bars.set(title="What drove the score", xlabel="added to the log-odds")
