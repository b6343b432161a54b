"""A patch of sky as ZTF would alert on it, with the truth about every star."""

from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from rochelobe.models.simulation.binaries import draw_binary
from rochelobe.models.simulation.cadences import YEAR_DAYS, ZTF, draw_cadence
from rochelobe.models.simulation.impostors import IMPOSTOR_KINDS, draw_impostor
from rochelobe.models.simulation.observing import censor, observe
from rochelobe.models.simulation.populations import POPULATIONS
from rochelobe.models.simulation.star import DEFAULT_EPOCH_MJD, Star
from rochelobe.schemas.light_curve import LightCurve
from rochelobe.schemas.tag_kinds import MORPHOLOGIES

R_MAG_RANGE = (14.0, 17.5)
SEASONS = (2.0, 2.8)
MIN_DEPTH_MAG = 0.35  # shallower binaries seldom raise alerts
IMPOSTORS_PER_THREE_BINARIES = 2


def draw_star(
    rng: Generator, kind: str, r_mag: float, epoch_mjd: float = DEFAULT_EPOCH_MJD, min_depth_mag: float = 0.0
) -> Star:
    """A binary if `kind` is a morphology or one of `POPULATIONS`, and otherwise one of `IMPOSTOR_KINDS`."""
    if kind in MORPHOLOGIES or kind in POPULATIONS:
        return draw_binary(rng, kind, r_mag, epoch_mjd, min_depth_mag)
    return draw_impostor(rng, kind, r_mag, epoch_mjd)


def simulate_sky(n_stars: int, seed: int) -> list[tuple[Star, LightCurve]]:
    """Of every five stars, one is of each morphology and two are impostors. Each has at least one detection."""
    impostors = cycle(IMPOSTOR_KINDS)
    kinds = (kind or next(impostors) for kind in cycle([*MORPHOLOGIES, *[None] * IMPOSTORS_PER_THREE_BINARIES]))
    return [
        _alerting_star(np.random.default_rng([seed, number]), kind, f"SIM{seed}-{number:05d}")
        for number, kind in enumerate(islice(kinds, n_stars))
    ]


def _alerting_star(rng: Generator, kind: str, object_id: str) -> tuple[Star, LightCurve]:
    while True:
        cadence = draw_cadence(rng, ZTF, rng.uniform(*SEASONS) * YEAR_DAYS)
        star = draw_star(rng, kind, rng.uniform(*R_MAG_RANGE), rng.choice(cadence.mjd), MIN_DEPTH_MAG)
        curve = censor(rng, observe(rng, star, cadence, object_id))
        if not curve.is_limit.all():
            return star, curve
