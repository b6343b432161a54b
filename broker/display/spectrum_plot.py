"""Spectra in the picture that `rochelobe explain` writes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rochelobe.broker.display.bands import ACCENT, COLOURS
from rochelobe.broker.display.explain import Explanation
from rochelobe.broker.display.sketches import binned_spectrum, line_name
from rochelobe.broker.display.wording import equivalent_width
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.rows import Row
from rochelobe.schemas.spectrum import Spectrum
from rochelobe.schemas.text import printable

LINE_HALF_WIDTH_ANGSTROM = 90


def draw_spectra(figure: Figure, spectra: Sequence[Explanation]) -> None:
    """One star's, a panel each, and all of them over each line that drove the score of the first."""
    drawn = [(one, *pixels) for one in spectra if (pixels := _pixels(one))][: len(COLOURS)]
    if not drawn:
        return
    lines = spectra[0].verdict.get("lines", [])
    heights = [3 / len(drawn) ** 0.5] * len(drawn) + [2] * bool(lines)
    grid = figure.add_gridspec(len(heights), len(lines) + 1, height_ratios=heights)
    panels = [figure.add_subplot(grid[row, :]) for row in range(len(drawn))]
    for axes, colour, (one, wavelength, flux) in zip(panels, COLOURS, drawn, strict=False):
        axes.plot(wavelength, flux, color=colour, linewidth=0.7, label=printable(f"{one.identity}: {one.summary}"))
        axes.sharex(panels[0])
        axes.set_ylabel("flux / median")
        if len(drawn) > 1:
            axes.legend(loc="upper right", handles=axes.lines[:1])
    panels[-1].set_xlabel("wavelength (Å)")
    names = [printable(line_name(line["name"])) for line in lines]
    for column, (line, name) in enumerate(zip(lines, names, strict=True), 1):
        centre, axes = line["wavelength_angstrom"], figure.add_subplot(grid[-1, column])
        above = panels[0].get_xaxis_transform()
        panels[0].text(centre, 1.01, name, transform=above, ha="center", rotation=90, color=ACCENT)
        for colour, (_, wavelength, flux) in zip(COLOURS, drawn, strict=False):
            near = np.abs(wavelength - centre) < LINE_HALF_WIDTH_ANGSTROM
            axes.plot(wavelength[near], flux[near], color=colour, linewidth=0.9, drawstyle="steps-mid")
        for panel in (*panels, axes):
            panel.axvline(centre, color=ACCENT, linewidth=0.8, linestyle=":", zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(3))
        axes.set_title(f"{name}\n{_measures(line)}", fontsize=8)
        axes.set_xlabel("Å")
    if lines:
        bars = figure.add_subplot(grid[-1, 0])
        bars.barh(names, [line["contribution"] for line in lines], color=ACCENT)
        bars.invert_yaxis()
        bars.set(title="What drove the score", xlabel="added to the log-odds")


def _pixels(one: Explanation) -> tuple[Floats, Floats] | None:
    """Relative to the median: every pixel if the spectrum is at hand, or else its tag's bins."""
    if isinstance(one.observed, Spectrum):
        order = np.argsort(one.observed.wavelength_angstrom)
        wavelength, flux = one.observed.wavelength_angstrom[order], one.observed.flux[order].astype(float)
    else:
        wavelength, flux = binned_spectrum(one.verdict)
    if not (good := np.isfinite(flux) & np.isfinite(wavelength)).any():
        return None
    return wavelength, np.where(good, flux, np.nan) / (np.median(np.abs(flux[good])) or 1)


def _measures(line: Row) -> str:
    width_km_s = line.get("width_km_s")
    return f"EW {equivalent_width(line)} Å" + (f"\n{width_km_s:.0f} km/s wide" if width_km_s else "")
