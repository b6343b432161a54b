"""When a tagged star will next be eclipsed, by the clock of an observer on Earth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np

from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.astro.positions import direction
from rochelobe.schemas.astro.times import DAY_S, TT_MINUS_TAI_S, barycentric_mjd, tai_minus_utc_s
from rochelobe.schemas.light_curve import MJD_ZERO_JD
from rochelobe.schemas.rows import Row

LIGHT_TIME_DAYS = 499 / DAY_S  # from the Sun to the Earth
LOST_AT_PHASE_ERROR = 0.25
SHORTEST_PERIOD_DAYS = 0.003  # below that of any binary

_YEAR_DAYS = 365.25
_AXES_DEG = ((0, 0), (90, 0), (0, 90))
_MJD_ZERO = datetime(1858, 11, 17, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Eclipse:
    kind: Literal["primary", "secondary"]
    jd: float  # in the tag's time system
    utc: datetime
    error_days: float | None  # one sigma; None if the tag gives no errors
    is_lost: bool  # so uncertain that it could come at almost any phase


def utc_of(jd: float) -> datetime:
    """A Julian date as a calendar date, with no change of time system."""
    return _MJD_ZERO + timedelta(days=jd - MJD_ZERO_JD)


def mjd_of(moment: datetime) -> float:
    return (moment - _MJD_ZERO) / timedelta(days=1)


def has_ephemeris(tag: Row) -> bool:
    return SHORTEST_PERIOD_DAYS <= (tag.get("period_days") or 0) < math.inf and bool(tag.get("primary_minimum_jd"))


def column(tags: Sequence[Row], name: str) -> Floats:
    """NaN where a tag lacks the value."""
    return np.array([tag.get(name) for tag in tags], float)


class Ephemerides:
    """Those of many tags. An eclipse is named by its star's place in the list, and its cycles from the minimum."""

    def __init__(self, tags: Sequence[Row]) -> None:
        self.period_days, self.secondary_phase = column(tags, "period_days"), column(tags, "secondary_phase")
        self._period_err_days = column(tags, "period_err_days")
        self._period_change = np.nan_to_num(column(tags, "period_change_s_per_year")) / (DAY_S * _YEAR_DAYS)
        self._minimum_jd = column(tags, "primary_minimum_jd")
        self._minimum_err_days = column(tags, "primary_minimum_err_days")
        systems = np.array([tag.get("time_system") or "BJD_TDB" for tag in tags], str)
        ra_deg, dec_deg = column(tags, "ra_deg"), column(tags, "dec_deg")
        self._is_tdb = systems == "BJD_TDB"
        self._is_corrected = (systems != "JD_UTC") & np.isfinite(ra_deg + dec_deg)
        self._towards = direction(np.nan_to_num(ra_deg), np.nan_to_num(dec_deg)) * self._is_corrected[:, None]

    def cycles_at(self, mjd_utc: float) -> Floats:
        stars = np.arange(len(self.period_days))
        jd = MJD_ZERO_JD + mjd_utc + self._lead_days(stars, np.full(len(stars), mjd_utc))
        cycles: Floats = (jd - self._minimum_jd) / self.period_days
        return cycles

    def jd(self, stars: Ints, cycles: Floats) -> Floats:
        """In each tag's time system."""
        return self._minimum_jd[stars] + cycles * self.period_days[stars]

    def mjd_utc(self, stars: Ints, cycles: Floats) -> Floats:
        mjd = self.jd(stars, cycles) - MJD_ZERO_JD
        return mjd - self._lead_days(stars, mjd)

    def error_days(self, stars: Ints, cycles: Floats) -> Floats:
        """NaN if the tag gives no errors. The drift of a changing period counts as an error.

        The minimum is that in the middle of the data, where its error is nearly independent of the period's.
        """
        parts = (
            self._minimum_err_days[stars],
            cycles * self._period_err_days[stars],
            cycles**2 * self.period_days[stars] * self._period_change[stars] / 2,
            np.where(self._is_corrected[stars], 0, LIGHT_TIME_DAYS),
        )
        errors: Floats = np.linalg.norm(parts, axis=0)
        return errors

    def _lead_days(self, stars: Ints, mjd: Floats) -> Floats:
        """By how much a tag's time system is ahead of UTC on Earth. The Sun is within 5 s of the barycentre."""
        clock_days = (tai_minus_utc_s(mjd) + TT_MINUS_TAI_S) / DAY_S
        earth_days = np.column_stack([barycentric_mjd(mjd, *axis) - mjd - clock_days for axis in _AXES_DEG])
        lead_days: Floats = np.vecdot(earth_days, self._towards[stars]) + clock_days * self._is_tdb[stars]
        return lead_days


def next_eclipses(tag: Row, now: datetime, count: int) -> list[Eclipse]:
    """Empty for a tag without an ephemeris. Secondary eclipses are included if they were seen."""
    if not has_ephemeris(tag):
        return []
    ephemeris = Ephemerides([tag])
    (cycles_now,) = ephemeris.cycles_at(mjd_of(now))
    phases = [0.0] if tag.get("secondary_phase") is None else [0.0, tag["secondary_phase"]]
    cycles = np.sort([math.ceil(cycles_now - phase) + later + phase for phase in phases for later in range(count)])
    which = np.zeros(count, int), cycles[:count]
    found = np.column_stack([which[1], ephemeris.jd(*which), ephemeris.mjd_utc(*which), ephemeris.error_days(*which)])
    return [
        Eclipse(
            "secondary" if cycle % 1 else "primary",
            jd,
            utc_of(MJD_ZERO_JD + mjd_utc),
            None if math.isnan(error_days) else error_days,
            error_days > LOST_AT_PHASE_ERROR * tag["period_days"],
        )
        for cycle, jd, mjd_utc, error_days in found.tolist()
    ]
