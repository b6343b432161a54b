"""Eclipsing binaries, drawn from the library of physical models that `elisa_job.py` builds."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

from rochelobe.models.binary.bands import blueness
from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError

LIBRARY_FORMAT_VERSION = 1
LIBRARY_BLUENESS = blueness(np.array(["g", "i"]))
PERIOD_SCATTER_DEX = 0.04
THIRD_LIGHT_SHARE = 0.35
MAX_THIRD_LIGHT = 0.5
COLOUR_BY_TEMPERATURE = ((3500, 4500, 5800, 7500, 10000, 30000), (2.4, 1.4, 0.6, 0.1, -0.4, -0.9))  # K, g - i
MEAN_REDDENING_MAG = 0.3


@cache
def library() -> dict[str, NDArray[Any]]:
    """Columns with a row for each system: its parameters, `phase` knots, and `dimming_mmag` there in g and i."""
    with (files(__package__) / "binaries.npz").open("rb") as file:
        columns = dict(np.load(file))
    if (version := columns.pop("format_version")) != LIBRARY_FORMAT_VERSION:
        raise RochelobeError(f"the library of binaries has format {version}, not {LIBRARY_FORMAT_VERSION}")
    del columns["wavelength_nm"]
    return columns


@dataclass(frozen=True, slots=True, eq=False)
class Orbit:
    """One library curve on a given ephemeris. Other bands are extrapolated from g and i."""

    curve: PchipInterpolator
    first_phase: float
    period_days: float
    zero_mjd: float
    third_light: float  # its share of the flux at maximum

    def __call__(self, mjd: Floats, colour: Floats) -> Floats:
        phase = ((mjd - self.zero_mjd) / self.period_days - self.first_phase) % 1 + self.first_phase
        g, i = self.curve(phase)
        dimming = i + (g - i) * (colour - LIBRARY_BLUENESS[1])
        return np.asarray(-2.5 * np.log10(self.third_light + (1 - self.third_light) * 10 ** (-0.4 * dimming)))


@cache
def _rows(label: str, min_depth_mag: float) -> NDArray[np.intp]:
    deep = library()["dimming_mmag"].max(axis=(1, 2)) >= 1000 * min_depth_mag
    return np.flatnonzero(deep & (library()["label"] == label))


def draw_binary(
    rng: Generator, label: str, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD, min_depth_mag: float = 0.0
) -> Star:
    """A binary of this morphology, at least `min_depth_mag` deep before third light."""
    rows = _rows(label, min_depth_mag)
    if not rows.size:
        raise ValueError(f"the library has no {label!r} binary as deep as {min_depth_mag} mag")
    return library_binary(rng, int(rng.choice(rows)), r_mag, epoch_mjd)


def library_binary(rng: Generator, row: int, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD) -> Star:
    """The system in this row of the library, with a random phase, third light and a slightly changed period."""
    system = {name: column[row] for name, column in library().items()}
    phase, dimming = system["phase"].astype(float), system["dimming_mmag"] / 1000
    period_days = float(system["period_days"]) * 10 ** rng.normal(0, PERIOD_SCATTER_DEX)
    minimum_mjd = epoch_mjd + rng.random() * period_days
    # Phase 0 and the middle of the other run of knots are the two conjunctions.
    conjunctions = np.abs(phase).argmin() + np.array([0, phase.size // 2])
    primary = conjunctions[dimming[:, conjunctions].sum(axis=0).argmax()]
    orbit = Orbit(
        curve=PchipInterpolator(np.concatenate([phase - 1, phase, phase + 1]), np.tile(dimming, 3), axis=1),
        first_phase=phase[0],
        period_days=period_days,
        zero_mjd=minimum_mjd - phase[primary] * period_days,
        third_light=MAX_THIRD_LIGHT * rng.random() ** 2 if rng.random() < THIRD_LIGHT_SHARE else 0.0,
    )
    return Star(
        label=str(system["label"]),
        kind=str(system["population"]),
        period_days=period_days,
        r_mag=r_mag,
        g_minus_i_mag=float(np.interp(system["t1_k"], *COLOUR_BY_TEMPERATURE)) + rng.exponential(MEAN_REDDENING_MAG),
        variation=orbit,
        primary_minimum_mjd=minimum_mjd,
    )
