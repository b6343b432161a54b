"""Eclipsing binaries without limit: a system from one of the populations, and its light by the Roche model."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rochelobe.models.binary.bands import blueness, wavelengths_nm
from rochelobe.models.binary.light import whole_curve
from rochelobe.models.binary.system import System
from rochelobe.models.simulation.cadences import YEAR_DAYS
from rochelobe.models.simulation.populations import draw_system
from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star
from rochelobe.schemas.arrays import Floats

COMPUTED_BANDS = np.array(["u", "r", "z"])
COMPUTED_NM = wavelengths_nm(COMPUTED_BANDS)
TO_POLYNOMIAL = np.linalg.inv(np.vander(blueness(COMPUTED_BANDS)))
MIN_DEPTH_MAG = 0.04
MAX_DRAWS = 2000
DAY_S = 86400.0
TYPICAL_GROWTH_PER_YEAR = 5e-7  # of the period, as a share of it, where mass flows between the stars
COLOUR_BY_TEMPERATURE = ((3500, 4500, 5800, 7500, 10000, 30000), (2.4, 1.4, 0.6, 0.1, -0.4, -0.9))  # K, g - i
MEAN_REDDENING_MAG = 0.3


@dataclass(frozen=True, slots=True, eq=False)
class Orbit:
    """A computed curve on an ephemeris. Magnitudes in other bands are quadratic in inverse wavelength."""

    phase: Floats
    flux: Floats  # a row for each of `COMPUTED_BANDS`
    period_days: float
    minimum_mjd: float
    period_change_s_per_year: float

    def __call__(self, mjd: Floats, colour: Floats) -> Floats:
        turns = (mjd - self.minimum_mjd) / self.period_days
        phase = (turns - self.period_change_s_per_year / (DAY_S * YEAR_DAYS) * turns**2 / 2) % 1
        square, slope, at_r = TO_POLYNOMIAL @ np.log10([np.interp(phase, self.phase, row) for row in self.flux])
        return np.asarray(-2.5 * (at_r + colour * (slope + colour * square)))


def draw_binary(
    rng: Generator, label: str, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD, min_depth_mag: float = 0.0
) -> Star:
    """A binary of this morphology or population, at least `min_depth_mag` deep in r."""
    for _ in range(MAX_DRAWS):
        kind, system, period_days = draw_system(rng, label)
        curve = whole_curve(system, COMPUTED_NM)
        if -2.5 * np.log10(curve[1][1].min()) >= max(min_depth_mag, MIN_DEPTH_MAG):
            growth = 0.0 if system.label == "detached" else TYPICAL_GROWTH_PER_YEAR * rng.laplace()
            return _star(rng, system, curve, period_days, r_mag, epoch_mjd, growth * period_days * DAY_S, kind)
    raise ValueError(f"found no {label!r} binary as deep as {min_depth_mag} mag")


def binary_star(
    rng: Generator,
    system: System,
    period_days: float,
    r_mag: float,
    epoch_mjd: float = DEFAULT_EPOCH_MJD,
    period_change_s_per_year: float = 0.0,
) -> Star:
    """This system, at a random phase and reddening."""
    curve = whole_curve(system, COMPUTED_NM)
    return _star(rng, system, curve, period_days, r_mag, epoch_mjd, period_change_s_per_year, system.label)


def _star(
    rng: Generator,
    system: System,
    curve: tuple[Floats, Floats],
    period_days: float,
    r_mag: float,
    epoch_mjd: float,
    period_change_s_per_year: float,
    kind: str,
) -> Star:
    phase, flux = curve
    if flux[1, other := len(phase) // 2] < flux[1, 0]:
        system, flux = system.swapped(), np.concatenate([flux[:, other:-1], flux[:, : other + 1]], axis=1)
        phase = np.append(phase[other:-1], phase[: other + 1] + 1) - phase[other]
    minimum_mjd = epoch_mjd + rng.random() * period_days
    return Star(
        label=system.label,
        kind=kind,
        period_days=period_days,
        r_mag=r_mag,
        g_minus_i_mag=float(np.interp(system.t1_k, *COLOUR_BY_TEMPERATURE)) + rng.exponential(MEAN_REDDENING_MAG),
        variation=Orbit(phase, flux, period_days, minimum_mjd, period_change_s_per_year),
        primary_minimum_mjd=minimum_mjd,
        period_change_s_per_year=period_change_s_per_year,
        system=system,
    )
