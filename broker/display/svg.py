"""The few marks that small plots are made of, as SVG that needs no style sheet or script."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from rochelobe.schemas.arrays import Floats

WIDTH, HEIGHT = 320, 170
LEFT, RIGHT, TOP, BOTTOM = 34, WIDTH - 8, 16, HEIGHT - 20


@dataclass(frozen=True, slots=True)
class Frame:
    """Its methods take values and return marks. What lies outside is drawn at the edge, and NaN not at all."""

    x_range: tuple[float, float]  # left and right
    y_range: tuple[float, float]  # bottom and top

    def x(self, values: ArrayLike) -> Floats:
        return _scaled(values, self.x_range, LEFT, RIGHT)

    def y(self, values: ArrayLike) -> Floats:
        return _scaled(values, self.y_range, BOTTOM - 5, TOP + 3)

    def axes(self, x_ticks: Mapping[float, str], y_ticks: Mapping[float, str]) -> str:
        grid = "".join(f"M{self.x(tick):.1f} {TOP}V{BOTTOM}" for tick in x_ticks)
        parts = [f'<path d="{grid}M{LEFT} {BOTTOM}H{RIGHT}" stroke="currentColor" opacity=".18"/>']
        parts += [text(float(self.x(tick)), HEIGHT - 7, name) for tick, name in x_ticks.items()]
        parts += [text(LEFT - 5, float(self.y(tick)) + 3, name, "end") for tick, name in y_ticks.items()]
        return "".join(parts)

    def dots(self, role: str, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> str:
        return self._marks(role, x, y, "h0", f'stroke="{colour}" stroke-width="{size}" stroke-linecap="round"')

    def rings(self, role: str, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> str:
        radius = size / 2
        ring = f"m{radius} 0a{radius} {radius} 0 1 0 0 .01"
        return self._marks(role, x, y, ring, f'stroke="{colour}" stroke-width="{size / 4}"')

    def arrowheads(self, role: str, x: ArrayLike, y: ArrayLike, colour: str) -> str:
        return self._marks(role, x, y, "m-1.5 0l1.5 2.5l1.5-2.5", f'stroke="{colour}" stroke-width=".6"')

    def dashes(self, role: str, x: ArrayLike, y: ArrayLike, colour: str) -> str:
        return self._marks(role, x, y, "m-7 0h14", f'stroke="{colour}" stroke-width="1.5"')

    def bars(self, role: str, x: ArrayLike, y: Floats, error: Floats, colour: str) -> str:
        ends = np.column_stack([self.x(x), self.y(y - error), self.y(y + error)])
        steps = "".join("M{:.1f} {:.1f}V{:.1f}".format(*end) for end in ends[np.isfinite(ends).all(axis=1)].tolist())
        return path(role, steps, f'stroke="{colour}" stroke-width=".6" opacity=".6"')

    def line(self, role: str, x: ArrayLike, y: ArrayLike, colour: str, style: str = "") -> str:
        return path(role, polyline(self.x(x), self.y(y)), f'stroke="{colour}" stroke-linejoin="round" {style}')

    def _marks(self, role: str, x: ArrayLike, y: ArrayLike, shape: str, style: str) -> str:
        places = zip(self.x(x).tolist(), self.y(y).tolist(), strict=True)
        return path(role, "".join(f"M{x:.1f} {y:.1f}{shape}" for x, y in places if y == y), style)


def _scaled(values: ArrayLike, bounds: tuple[float, float], start: float, end: float) -> Floats:
    share = (np.asarray(values, float) - bounds[0]) / (bounds[1] - bounds[0] or 1)
    return np.asarray(start + share.clip(0, 1) * (end - start))


def polyline(x: Floats, y: Floats) -> str:
    """Broken where a value is NaN."""
    is_known = np.isfinite(y)
    commands = np.where(np.r_[False, is_known[:-1]], "L", "M")
    return "".join(map("{}{:.1f} {:.1f}".format, *(column[is_known].tolist() for column in (commands, x, y))))


def path(role: str, steps: str, style: str, fill: str = "none") -> str:
    return f'<path class="{role}" d="{steps}" fill="{fill}" {style}/>' if steps else ""


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str | None = None) -> str:
    ink = f'fill="{colour}"' if colour else 'opacity=".7"'
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {ink}>{escape(words)}</text>'


def picture(description: str, *marks: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" height="{HEIGHT}" '
        f'role="img" aria-label="{description}" fill="currentColor" font-family="sans-serif" font-size="10">'
        f"{''.join(marks)}</svg>"
    )
