"""When a tagged star will next be eclipsed, by the clock of an observer on Earth."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import numpy as np

from rochelobe.schemas.astro.times import DAY_S, TT_MINUS_TAI_S, barycentric_mjd, tai_minus_utc_s
from rochelobe.schemas.light_curve import MJD_ZERO_JD

LIGHT_TIME_DAYS = 499 / DAY_S  # from the Sun to the Earth
LOST_AT_PHASE_ERROR = 0.25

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


def next_eclipses(tag: Mapping[str, Any], now: datetime, count: int) -> list[Eclipse]:
    """Empty for a tag without an ephemeris. Secondary eclipses are included if they were seen."""
    period_days, minimum_jd = tag.get("period_days"), tag.get("primary_minimum_jd")
    if not (period_days and minimum_jd):
        return []
    now_jd = MJD_ZERO_JD + (now - _MJD_ZERO) / timedelta(days=1)
    cycles_now = (now_jd + _lead_days(tag, now_jd) - minimum_jd) / period_days
    phases = [0.0] if tag.get("secondary_phase") is None else [0.0, tag["secondary_phase"]]
    cycles = sorted(
        (math.ceil(cycles_now - phase) + later + phase, phase) for phase in phases for later in range(count)
    )
    eclipses = []
    for cycle, phase in cycles[:count]:
        jd, error_days = minimum_jd + cycle * period_days, _error_days(tag, cycle)
        is_lost = error_days is not None and error_days > LOST_AT_PHASE_ERROR * period_days
        utc = utc_of(jd - _lead_days(tag, jd))
        eclipses.append(Eclipse("secondary" if phase else "primary", jd, utc, error_days, is_lost))
    return eclipses


def _is_corrected(tag: Mapping[str, Any]) -> bool:
    return tag.get("time_system") in ("BJD_TDB", "HJD") and None not in (tag.get("ra_deg"), tag.get("dec_deg"))


def _lead_days(tag: Mapping[str, Any], jd: float) -> float:
    """By how much the tag's time system is ahead of UTC on Earth. The Sun is within 5 s of the barycentre."""
    mjd = np.array([jd - MJD_ZERO_JD])
    clock_days = (float(tai_minus_utc_s(mjd)[0]) + TT_MINUS_TAI_S) / DAY_S
    light_days = 0.0
    if _is_corrected(tag):
        light_days = float((barycentric_mjd(mjd, tag["ra_deg"], tag["dec_deg"]) - mjd)[0]) - clock_days
    return light_days + (clock_days if tag.get("time_system") == "BJD_TDB" else 0)


def _error_days(tag: Mapping[str, Any], cycle: float) -> float | None:
    """The minimum is that in the middle of the data, where its error is nearly independent of the period's."""
    if tag.get("period_err_days") is None or tag.get("primary_minimum_err_days") is None:
        return None
    unknown_light_days = 0 if _is_corrected(tag) else LIGHT_TIME_DAYS
    return math.hypot(tag["primary_minimum_err_days"], cycle * tag["period_err_days"], unknown_light_days)
