"""Positions on the sky as unit vectors, which have no seam at RA 0 and no poles."""

from typing import Any

import erfa
import numpy as np

from rochelobe.schemas.arrays import Floats


def is_on_sky(ra_deg: Any, dec_deg: Any) -> Any:
    """Of numbers or arrays. False for NaN and for sentinels such as -9999. Some catalogues count RA from -180."""
    return (abs(ra_deg) <= 360) & (abs(dec_deg) <= 90)


def sky_position(ra_deg: float | None, dec_deg: float | None) -> tuple[float | None, float | None]:
    """With RA from 0 to 360. Both are unknown unless they make a place on the sky."""
    if ra_deg is None or dec_deg is None or not is_on_sky(ra_deg, dec_deg):
        return None, None
    return float(ra_deg) % 360, float(dec_deg) + 0.0  # adding zero turns -0.0 into 0.0


def direction(ra_deg: Floats | float, dec_deg: Floats | float) -> Floats:
    vectors: Floats = erfa.s2c(np.radians(ra_deg), np.radians(dec_deg))
    return vectors


def separation_deg(one: Floats, other: Floats) -> Floats:
    """Between directions."""
    angles: Floats = np.degrees(erfa.sepp(one, other))
    return angles
