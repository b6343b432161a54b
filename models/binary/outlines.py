"""The two stars and their Roche lobes, cut through the plane of the orbit."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from rochelobe.models.binary.surfaces import Surface, equator
from rochelobe.models.binary.system import System
from rochelobe.schemas.arrays import Floats

ANGLES = np.linspace(0, 2 * np.pi, 121)


class Outlines(NamedTuple):
    """Closed curves of x and y at periastron, in semi-major axes. Star 1 is at the origin, and star 2 on the x axis."""

    star1: Floats
    star2: Floats
    lobe1: Floats
    lobe2: Floats


def outlines(system: System) -> Outlines:
    """The two parts of a common envelope meet in a straight line across its neck."""
    lobes = replace(system, radius1=inf, radius2=inf, fillout=0.0, eccentricity=0.0)
    return Outlines(*_placed(*system.surfaces), *((1 - system.eccentricity) * xy for xy in _placed(*lobes.surfaces)))


def _placed(first: Surface, second: Surface) -> tuple[Floats, Floats]:
    directions = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    near, far = (equator(star, ANGLES)[:, None] * directions for star in (first, second))
    return near, (first.separation, 0) - far
