"""A light curve as it is drawn, in `explain` and on the web page: band by band, in magnitudes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.light_curve import MAG_PER_RELATIVE_FLUX, LightCurve, njy_to_mag
from rochelobe.schemas.text import printable

MAX_BANDS = 6
FOLD_PHASES = (-0.25, 1.25)  # so that neither eclipse is cut by an edge
INK, ACCENT, FAINT = "#2f7fd1", "#d1682f", "#aab2bd"
COLOURS = (INK, "#d1892f", "#9161d6", "#d6457f", "#17a2b8", "#7f8f2a")

_BAND_COLOURS = {"u": "#7b52c7", "g": "#1b9e77", "r": "#d6453d", "i": "#c98a12", "z": "#8c564b", "y": "#707070"}


@dataclass(frozen=True, slots=True)
class Band:
    """A limit lies at the star's reference magnitude or, if it has none, at the bound that it was fainter than."""

    name: str
    colour: str
    x: Floats  # MJD, or phase once folded
    mag: Floats
    error_mag: Floats
    is_limit: Bools
    is_unseen: Bools  # a limit with no reference

    def folded(self, zero_mjd: float, period_days: float) -> Self:
        """Over FOLD_PHASES, so that some epochs come twice."""
        phase = ((self.x - zero_mjd) / period_days % 1 + np.array([[-1], [0], [1]])).ravel()
        shown = np.flatnonzero((phase >= FOLD_PHASES[0]) & (phase < FOLD_PHASES[1]))
        rows = shown % len(self.x)
        columns = {name: getattr(self, name)[rows] for name in ("mag", "error_mag", "is_limit", "is_unseen")}
        return replace(self, x=phase[shown], **columns)


def bands_of(curve: LightCurve) -> list[Band]:
    """The best observed, from blue to red."""
    is_unseen = curve.is_limit & (curve.flux_njy <= 0)
    flux_njy = np.where(is_unseen, curve.flux_err_njy, curve.flux_njy)
    usable = np.isfinite(curve.mjd) & np.isfinite(flux_njy) & (flux_njy > 0)
    names, counts = np.unique(curve.band[usable], return_counts=True)
    kept = names[np.argsort(-counts, kind="stable")[:MAX_BANDS]].tolist()
    known = [name for name in _BAND_COLOURS if name in kept]
    bands = []
    for name, spare_colour in zip(dict.fromkeys([*known, *kept]), COLOURS, strict=False):
        rows = usable & (curve.band == name)
        error_mag = MAG_PER_RELATIVE_FLUX * np.abs(curve.flux_err_njy[rows]) / flux_njy[rows] * ~is_unseen[rows]
        measures = (curve.mjd[rows], njy_to_mag(flux_njy[rows]), error_mag, curve.is_limit[rows], is_unseen[rows])
        bands.append(Band(printable(name), _BAND_COLOURS.get(name, spare_colour), *measures))
    return bands
