"""Survey clocks to barycentric time, from ERFA's built-in tables alone, so nothing is ever downloaded."""

from functools import lru_cache

import erfa
import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.light_curve import MJD_ZERO_JD

DAY_S = 86400.0
TT_MINUS_TAI_S = 32.184

# The ephemeris costs more than a period search if it is evaluated at every epoch. Interpolation is good to 0.1 s.
_ORBIT_STEP_DAYS = 2
_ORBIT_BLOCK_DAYS = 512

_LEAPS = erfa.leap_seconds.get()
_LEAP_MJD = erfa.cal2jd(_LEAPS["year"], _LEAPS["month"], 1)[1]


def tai_minus_utc_s(mjd: Floats) -> Floats:
    offsets_s: Floats = _LEAPS["tai_utc"][np.maximum(np.searchsorted(_LEAP_MJD, mjd, "right") - 1, 0)]
    return offsets_s


def ahead_of_utc_s(scale: str, mjd: Floats) -> Floats:
    """For "utc", "ut", "tai", "tt", "tdb" or "tcb". UT is within a second of UTC, and TDB within 2 ms of TT."""
    if scale in ("utc", "ut"):
        return np.zeros_like(mjd)
    drift_s: Floats = erfa.ELB * (mjd - erfa.DJM77) * DAY_S if scale == "tcb" else np.zeros_like(mjd)
    return tai_minus_utc_s(mjd) + (0 if scale == "tai" else TT_MINUS_TAI_S) + drift_s


def barycentric_mjd(mjd_utc: Floats, ra_deg: Floats | float, dec_deg: Floats | float) -> Floats:
    """When the light seen on Earth at `mjd_utc` passed the barycentre, as BJD_TDB - 2400000.5."""
    mjd_tt = mjd_utc + (tai_minus_utc_s(mjd_utc) + TT_MINUS_TAI_S) / DAY_S
    blocks = np.unique(mjd_tt[np.isfinite(mjd_tt)] // _ORBIT_BLOCK_DAYS)
    if not blocks.size:
        return mjd_tt
    orbit = np.concatenate([_earth_orbit(int(block)) for block in blocks])
    x, y, z = (np.interp(mjd_tt, orbit[:, 0], axis) for axis in orbit.T[1:])
    towards = direction(ra_deg, dec_deg).T
    delay_days: Floats = x * towards[0] + y * towards[1] + z * towards[2]
    return mjd_tt + delay_days


@lru_cache(maxsize=256)
def _earth_orbit(block: int) -> Floats:
    """Rows of MJD and the Earth's barycentric x, y, z in light-days."""
    mjd = block * _ORBIT_BLOCK_DAYS + np.arange(0.0, _ORBIT_BLOCK_DAYS + 1, _ORBIT_STEP_DAYS)
    _, barycentric, _ = erfa.ufunc.epv00(MJD_ZERO_JD, mjd)
    return np.column_stack([mjd, barycentric["p"] * erfa.AULT / DAY_S])
