"""When a survey looks at one place on the sky, in which band, and how deep."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD
from rochelobe.schemas.arrays import Floats, Texts

YEAR_DAYS = 365.2422
LUNATION_DAYS = 29.5306
EQUINOX_MJD = 60023.9  # March 2023
NEW_MOON_MJD = 59995.3
WEATHER_SPELL_NIGHTS = 3
HALF_NIGHT_DAYS = 0.19
MAX_HOUR_ANGLE_DAYS = 0.14
FULL_MOON_LOSS_MAG = 1.0
MEAN_CLOUD_LOSS_MAG = 0.3


@dataclass(frozen=True, slots=True)
class Survey:
    name: str
    longitude_deg: float
    dec_range_deg: tuple[float, float]
    clear_share: float
    nights_between_visits: float
    depth_mag: dict[str, float]  # 5 sigma, in a dark and clear sky
    band_pairs: tuple[str, ...]  # a night's two visits take one of these, at random
    pair_gap_days: tuple[float, float]
    noise_floor_mag: float


ZTF = Survey(
    name="ztf",
    longitude_deg=-116.86,
    dec_range_deg=(-25, 80),
    clear_share=0.72,
    nights_between_visits=3.0,
    depth_mag={"g": 21.0, "r": 20.9},
    band_pairs=("gr", "rg"),
    pair_gap_days=(0.02, 0.09),
    noise_floor_mag=0.012,
)
RUBIN = Survey(
    name="rubin",
    longitude_deg=-70.75,
    dec_range_deg=(-70, 5),
    clear_share=0.8,
    nights_between_visits=4.0,
    depth_mag={"u": 23.8, "g": 24.8, "r": 24.4, "i": 24.0, "z": 23.4, "y": 22.5},
    band_pairs=("ug", "ur", "gr", "ri", "ri", "iz", "iz", "zy", "yy"),
    pair_gap_days=(0.02, 0.026),
    noise_floor_mag=0.006,
)


@dataclass(frozen=True, slots=True, eq=False)
class Cadence:
    """Visits in order of time; `mjd` is UTC at mid-exposure."""

    survey: Survey
    ra_deg: float
    dec_deg: float
    mjd: Floats
    band: Texts
    depth_mag: Floats


def draw_cadence(rng: Generator, survey: Survey, span_days: float, start_mjd: float = DEFAULT_EPOCH_MJD) -> Cadence:
    """Pairs of visits to a random place, on clear nights while it is up, shallower under the Moon and thin cloud."""
    ra_deg = rng.uniform(0, 360)
    dec_deg = float(np.degrees(np.arcsin(rng.uniform(*np.sin(np.radians(survey.dec_range_deg))))))
    midnight = np.ceil(start_mjd) + np.arange(int(span_days)) + (-survey.longitude_deg / 360) % 1
    # At the March equinox right ascension 180 degrees crosses the meridian at midnight.
    transit_days = (ra_deg / 360 - (midnight - EQUINOX_MJD) / YEAR_DAYS) % 1 - 0.5
    dusk = np.maximum(-HALF_NIGHT_DAYS, transit_days - MAX_HOUR_ANGLE_DAYS)
    dawn = np.minimum(HALF_NIGHT_DAYS, transit_days + MAX_HOUR_ANGLE_DAYS)
    gap = rng.uniform(*survey.pair_gap_days, midnight.size)
    clear = np.repeat(rng.random(midnight.size) < survey.clear_share, WEATHER_SPELL_NIGHTS)[: midnight.size]
    visited = clear & (dawn - dusk > gap) & (rng.random(midnight.size) < 1 / survey.nights_between_visits)

    first = midnight[visited] + rng.uniform(dusk[visited], (dawn - gap)[visited])
    mjd = np.column_stack([first, first + gap[visited]]).ravel()
    band = np.array(list("".join(rng.choice(survey.band_pairs, first.size))), dtype=str)
    moon = np.sin(np.pi * (mjd - NEW_MOON_MJD) / LUNATION_DAYS) ** 4
    loss_mag = FULL_MOON_LOSS_MAG * moon + rng.exponential(MEAN_CLOUD_LOSS_MAG, mjd.size)
    return Cadence(survey, ra_deg, dec_deg, mjd, band, np.array([survey.depth_mag[name] for name in band]) - loss_mag)
