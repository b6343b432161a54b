"""A verdict, a tag or a star's epochs as a small SVG picture, for the web page and for notebooks."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from rochelobe.broker.display import svg
from rochelobe.broker.display.bands import ACCENT, COLOURS, FAINT, FOLD_PHASES, INK, Band
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.spectral_grid import BINNED_FLUX_RANGE_ANGSTROM
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX

if TYPE_CHECKING:
    from rochelobe.broker.display.physical import Model

_MIN_FLUX_SPAN = 0.02
_NAME_WIDTH = 34
_MAG_UNIT = svg.text(svg.LEFT - 5, svg.TOP - 7, "mag", "end")
_PHASE_TICKS = {0: "phase 0", 0.5: "0.5", 1: "1"}
_WAVELENGTH_TICKS: dict[float, str] = {4000: "4000 Å", 6000: "6000", 8000: "8000"}
_GREEK = {"H-alpha": "Hα", "H-beta": "Hβ", "H-gamma": "Hγ", "H-delta": "Hδ", "H-epsilon": "Hε"}  # noqa: RUF001

Fields = Mapping[str, Any]


def sketch(fields: Fields, model: "Model | None" = None) -> str:
    """The fold or the spectrum that the fields hold; empty if they hold neither."""
    if np.isfinite(_numbers(fields.get("fold") or [])).any():
        return _fold(fields, model)
    return spectra_sketch([fields])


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


def binned_spectrum(fields: Fields) -> tuple[Floats, Floats]:
    """Wavelengths in Angstrom and relative fluxes."""
    flux = _numbers(fields.get("binned_flux") or [])
    edges = np.geomspace(*BINNED_FLUX_RANGE_ANGSTROM, len(flux) + 1)
    return np.sqrt(edges[1:] * edges[:-1]), flux


def _numbers(values: Iterable[float | None]) -> Floats:
    numbers = np.array(values, float)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _fold(fields: Fields, model: "Model | None") -> str:
    """A bin is wider than a narrow eclipse, so the measured depths are marked as well."""
    bins = len(fields["fold"])
    index = np.arange(*(round(phase * bins) for phase in FOLD_PHASES))
    phase, flux = (index + 0.5) / bins, _numbers(fields["fold"])[index % bins]
    error, is_limit = (np.resize(_numbers(fields.get(name) or [0]), bins) for name in ("fold_err", "fold_is_limit"))
    measured = np.where(is_limit[index % bins], np.nan, flux)
    depth_phases = [0, 1, fields.get("secondary_phase") or 0.5]
    depths_mag = _numbers([fields.get(f"{which}_depth_mag") or None for which in ("primary", "primary", "secondary")])
    bottoms = np.exp(-depths_mag / MAG_PER_RELATIVE_FLUX)
    low, high = float(np.nanmin([*flux, *bottoms])), float(np.nanmax([*flux, 1]))
    frame = svg.Frame(FOLD_PHASES, (min(low, high - _MIN_FLUX_SPAN), high))
    deepest = float(np.nan_to_num(bottoms[0], nan=low))
    if model:
        model_phase, model_flux = model.curve()
        ratios = (flux if np.isnan(measured).all() else measured) / np.interp(phase, model_phase, model_flux)
        line = frame.line("model", model_phase, np.nanmedian(ratios) * model_flux, ACCENT)
    else:
        line = frame.line("", phase, measured, INK, 'opacity=".35"')
    ticks = {1.0: "0"} | ({deepest: f"{-MAG_PER_RELATIVE_FLUX * np.log(deepest):.2f}"} if 0 < deepest < 1 else {})
    return svg.picture(
        "Brightness against orbital phase",
        frame.axes(_PHASE_TICKS, ticks) + _MAG_UNIT,
        line,
        frame.dashes("depths", depth_phases, bottoms, ACCENT),
        frame.bars("errors", phase, measured, error[index % bins], INK),
        frame.rings("limits", phase, np.where(np.isnan(measured), flux, np.nan), FAINT, 3.5),
        frame.dots("fold", phase, measured, INK, 4),
    )


def spectra_sketch(spectra: Sequence[Fields]) -> str:
    """One above the other, each on its own scale, with the lines of the first."""
    binned = [(fields, *both) for fields in spectra if np.isfinite((both := binned_spectrum(fields))[1]).any()]
    if not binned:
        return ""
    frame = svg.Frame(BINNED_FLUX_RANGE_ANGSTROM, (0, len(binned)))
    marks, ticks = [], dict[float, str]()
    for number, (fields, wavelength, flux) in enumerate(binned):
        low, high, floor = np.nanmin(flux), np.nanmax(flux), len(binned) - 1 - number
        colour = COLOURS[number % len(COLOURS)]
        marks.append(frame.line("spectrum", wavelength, floor + (flux - low) / max(high - low, _MIN_FLUX_SPAN), colour))
        if len(binned) > 1:
            marks.append(svg.text(svg.RIGHT, float(frame.y(floor + 0.7)), fields["spectrum_id"], "end", colour))
        else:
            ticks = {0: f"{low:.3g}", 1: f"{high:.3g}"}
    lines = _line_marks(frame, binned[0][0].get("lines") or [])
    return svg.picture("Relative flux against wavelength", frame.axes(_WAVELENGTH_TICKS, ticks), *lines, *marks)


def _line_marks(frame: svg.Frame, lines: Sequence[Fields]) -> list[str]:
    marks, named = [], list[float]()
    for line in lines:
        x = float(frame.x(line["wavelength_angstrom"]))
        marks.append(svg.path("", f"M{x:.1f} {svg.TOP - 2}V{svg.BOTTOM}", f'stroke="{ACCENT}" stroke-dasharray="2 3"'))
        if all(abs(x - other) > _NAME_WIDTH for other in named):
            named.append(x)
            marks.append(svg.text(x, svg.TOP - 5, line_name(line["name"])))
    return marks


def epochs_sketch(bands: Sequence[Band], is_folded: bool, model: "Model | None" = None) -> str:
    """Every epoch, against time or phase."""
    if not bands:
        return ""
    x, mag = np.concatenate([band.x for band in bands]), np.concatenate([band.mag for band in bands])
    first, last = float(x.min()), float(x.max())
    margin_days = 0.04 * (last - first) + 0.5
    frame = svg.Frame(FOLD_PHASES if is_folded else (first - margin_days, last + margin_days), (mag.max(), mag.min()))
    ticks = _PHASE_TICKS if is_folded else {last: f"{last:.0f}", first: f"MJD {first:.0f}"}
    marks = [frame.axes(ticks, {value: f"{value:.1f}" for value in frame.y_range}), _MAG_UNIT]
    for band in bands:
        at_reference = band.is_limit & ~band.is_unseen
        marks.append(frame.rings("limits", band.x[at_reference], band.mag[at_reference], FAINT, 1.8))
        marks.append(frame.arrowheads("unseen", band.x[band.is_unseen], band.mag[band.is_unseen], FAINT))
    for number, band in enumerate(bands):
        seen = ~band.is_limit
        marks.append(frame.bars("errors", band.x[seen], band.mag[seen], band.error_mag[seen], band.colour))
        marks.append(frame.dots("epochs", band.x[seen], band.mag[seen], band.colour, 2.2))
        marks.append(svg.text(svg.RIGHT - 12 * (len(bands) - 1 - number), svg.TOP - 5, band.name, "end", band.colour))
        marks += [frame.line("model", *model.through(band), band.colour, 'stroke-width=".7"')] if model else []
    return svg.picture(f"Magnitude against {'phase' if is_folded else 'time'}", *marks)


def lobes_sketch(model: "Model") -> str:
    points = np.concatenate([outline for outline, _ in model.stars] + model.lobes)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    scale = 0.9 * np.min(np.array([svg.WIDTH, svg.HEIGHT]) / np.ptp(points, axis=0))

    def steps(outline: Floats) -> str:
        x, y = (scale * (outline - middle) + [svg.WIDTH / 2, svg.HEIGHT / 2]).T
        return svg.polyline(x, y) + "Z"

    dashed = 'stroke="currentColor" stroke-width=".6" stroke-dasharray="3 2" opacity=".7"'
    return svg.picture(
        "The two stars in their Roche lobes",
        *(svg.path("star", steps(outline), f'stroke="{colour}"', colour) for outline, colour in model.stars),
        *(svg.path("lobe", steps(outline), dashed) for outline in model.lobes),
    )
