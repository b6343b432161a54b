"""Positions on the sky as unit vectors, which have no seam at RA 0 and no poles."""

import erfa
import numpy as np

from rochelobe.schemas.arrays import Floats


def direction(ra_deg: Floats | float, dec_deg: Floats | float) -> Floats:
    vectors: Floats = erfa.s2c(np.radians(ra_deg), np.radians(dec_deg))
    return vectors


def separation_deg(one: Floats, other: Floats) -> Floats:
    """Between directions."""
    angles: Floats = np.degrees(erfa.sepp(one, other))
    return angles
