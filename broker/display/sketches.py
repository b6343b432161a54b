"""A verdict or tag as a small SVG picture, for the web page and for notebooks. It needs no style sheet or script."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby
from typing import Any

from rochelobe.schemas.astro.spectral_grid import BINNED_FLUX_RANGE_ANGSTROM

WIDTH, HEIGHT = 320, 170
FOLD_PHASES = (-0.25, 1.25)  # so that neither eclipse is cut by an edge

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, WIDTH - 8, 16, HEIGHT - 20
_MIN_FLUX_SPAN = 0.02
_NAME_WIDTH = 34
_INK, _ACCENT = "#2f7fd1", "#d1682f"
_GREEK = {"H-alpha": "Hα", "H-beta": "Hβ", "H-gamma": "Hγ", "H-delta": "Hδ", "H-epsilon": "Hε"}  # noqa: RUF001

Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class _Frame:
    x_range: tuple[float, float]
    fluxes: tuple[float, float]

    def x(self, value: float) -> float:
        left, right = self.x_range
        return _LEFT + (value - left) / (right - left) * (_RIGHT - _LEFT)

    def y(self, flux: float) -> float:
        low, high = self.fluxes
        return _BOTTOM - 5 - (flux - low) / max(high - low, _MIN_FLUX_SPAN) * (_BOTTOM - _TOP - 8)

    def axes(self, ticks: Mapping[float, str]) -> str:
        grid = "".join(f"M{self.x(tick):.1f} {_TOP}V{_BOTTOM}" for tick in ticks)
        parts = [f'<path d="{grid}M{_LEFT} {_BOTTOM}H{_RIGHT}" stroke="currentColor" opacity=".18"/>']
        parts += [_text(self.x(tick), HEIGHT - 7, name) for tick, name in ticks.items()]
        parts += [_text(_LEFT - 5, self.y(flux) + 3, f"{flux:.3g}", "end") for flux in self.fluxes]
        return "".join(parts)


def sketch(fields: Fields) -> str:
    """The fold or the spectrum that the fields hold; empty if they hold neither."""
    if fold := _known(fields.get("fold") or []):
        return _svg("Relative flux against orbital phase", _fold(fold, len(fields["fold"])))
    if flux := _known(fields.get("binned_flux") or []):
        marks = _spectrum(flux, len(fields["binned_flux"]), fields.get("lines") or [])
        return _svg("Relative flux against wavelength", marks)
    return ""


def notebook_html(fields: Fields) -> str:
    chance, period_days = fields["probabilities"].get(fields["label"]), fields.get("period_days")
    facts = [
        fields["label"] + ("" if chance is None else f" ({chance:.2f})"),
        period_days and f"period {period_days:.6f} d",
        fields.get("state"),
        fields["reason"],
    ]
    name = fields.get("object_id") or fields.get("spectrum_id") or ""
    caption = f"<b>{escape(name)}</b>: {escape(', '.join(filter(None, facts)))}"
    return f"<figure><figcaption>{caption}</figcaption>{sketch(fields)}</figure>"


def line_name(name: str) -> str:
    return _GREEK.get(name, name)


def _known(values: Iterable[float | None]) -> dict[int, float]:
    return {index: value for index, value in enumerate(values) if value is not None and math.isfinite(value)}


def _fold(flux: Mapping[int, float], bins: int) -> str:
    frame = _Frame(FOLD_PHASES, (min(flux.values()), max(flux.values())))
    first, last = (round(phase * bins) for phase in FOLD_PHASES)
    points = {
        index: f"{frame.x((index + 0.5) / bins):.1f} {frame.y(flux[index % bins]):.1f}"
        for index in range(first, last)
        if index % bins in flux
    }
    dots = "".join(f"M{point}h0" for point in points.values())
    return (
        frame.axes({0: "phase 0", 0.5: "0.5", 1: "1"})
        + f'<path d="{_runs(points)}" fill="none" stroke="{_INK}" opacity=".35"/>'
        + f'<path class="fold" d="{dots}" stroke="{_INK}" stroke-width="4.5" stroke-linecap="round"/>'
    )


def _spectrum(flux: Mapping[int, float], bins: int, lines: Sequence[Fields]) -> str:
    shortest, longest = BINNED_FLUX_RANGE_ANGSTROM
    frame = _Frame(BINNED_FLUX_RANGE_ANGSTROM, (min(flux.values()), max(flux.values())))
    points = {
        index: f"{frame.x(shortest * (longest / shortest) ** ((index + 0.5) / bins)):.1f} {frame.y(value):.1f}"
        for index, value in flux.items()
    }
    marks, named = [], list[float]()
    for line in lines:
        x = frame.x(line["wavelength_angstrom"])
        marks.append(f'<path d="M{x:.1f} {_TOP - 2}V{_BOTTOM}" stroke="{_ACCENT}" stroke-dasharray="2 3"/>')
        if all(abs(x - other) > _NAME_WIDTH for other in named):
            named.append(x)
            marks.append(_text(x, _TOP - 5, line_name(line["name"])))
    return (
        frame.axes({4000: "4000 Å", 6000: "6000", 8000: "8000"})
        + "".join(marks)
        + f'<path class="spectrum" d="{_runs(points)}" fill="none" stroke="{_INK}" stroke-linejoin="round"/>'
    )


def _runs(points: Mapping[int, str]) -> str:
    """A line through neighbouring bins, broken where one is empty."""
    runs = groupby(enumerate(points), key=lambda pair: pair[1] - pair[0])
    return "".join("M" + "L".join(points[index] for _, index in run) for _, run in runs)


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" opacity=".7">{escape(text)}</text>'


def _svg(description: str, marks: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" '
        f'role="img" aria-label="{description}" fill="currentColor" font-family="sans-serif" font-size="10">'
        f"{marks}</svg>"
    )
