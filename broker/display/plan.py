"""The eclipses that can be watched from a site in one night."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.broker.display.ephemeris import LOST_AT_PHASE_ERROR, Ephemerides, column, has_ephemeris
from rochelobe.broker.display.night import MINUTES_A_DAY, TWILIGHTS_DEG, Night
from rochelobe.broker.display.printing import known_as
from rochelobe.schemas.arrays import Floats, Ints
from rochelobe.schemas.astro.positions import is_on_sky
from rochelobe.schemas.rows import Row, is_new, is_withdrawn, kind_of, subject_of
from rochelobe.schemas.tag_kinds import ECLIPSING_CV, MORPHOLOGY, WITHDRAWALS

MOMENTS = ("ingress", "mid", "egress")

_NOT_ECLIPSING = (*WITHDRAWALS, "undecided")  # a user's own list of ephemerides may have any other label, or none
_TEXTS = ("object_id", "survey", "label")
_NUMBERS = ("ra_deg", "dec_deg", "median_mag", "period_days", "period_probability")
USED_FIELDS = (
    *(*_TEXTS, *_NUMBERS, "time_system", "period_err_days", "period_change_s_per_year", "secondary_phase"),
    *("primary_minimum_jd", "primary_minimum_err_days", "primary_depth_mag", "primary_duration_days"),
    *("secondary_depth_mag", "secondary_duration_days"),
)


@dataclass(frozen=True, slots=True)
class Limits:
    min_altitude_deg: float
    max_sun_deg: float
    min_moon_distance_deg: float = 0
    max_error_minutes: float | None = None  # by default, a quarter of the period
    is_whole: bool = False  # the altitudes hold from ingress to egress, and not only in the middle
    has_secondaries: bool = True


def targets(rows: Iterable[Row], wants: Callable[[Row], bool], left_out: Counter[str]) -> list[Row]:
    """Each star once, if any of its standing tags is wanted, with the ephemeris of its morphology tag if it has one."""
    latest: dict[Any, tuple[float, bool, dict[str, Any] | None]] = {}
    for row in rows:
        subject = subject_of(row) if row.get("tag_id") else tuple(map(row.get, ("object_id", "survey", "ra_deg")))
        revision, is_standing = row.get("revision") or 0, not (row.get("tag_id") and is_withdrawn(row))
        if row.get("object_id") and (subject not in latest or revision >= latest[subject][0]):
            latest[subject] = (revision, is_standing and wants(row), _gist(row) if is_standing else None)
    stars: dict[Any, list[tuple[bool, dict[str, Any]]]] = {}
    for subject, (_, is_wanted, gist) in latest.items():
        if gist:
            star = (gist["survey"], gist["object_id"]) if isinstance(subject, str) else subject
            stars.setdefault(star, []).append((is_wanted, gist))
    chosen: list[Row] = []
    for tags in stars.values():
        if not any(is_wanted for is_wanted, _ in tags):
            continue
        eclipsing = [tag for _, tag in tags if tag["label"] not in _NOT_ECLIPSING and has_ephemeris(tag)]
        best = max(eclipsing, key=lambda tag: tag["kind"] == MORPHOLOGY.name, default=None)
        if best is None:
            left_out["with no eclipses to predict"] += 1
        elif None in (best["ra_deg"], best["dec_deg"]) or not is_on_sky(best["ra_deg"], best["dec_deg"]):
            left_out["with no position"] += 1
        else:
            label = next((tag["label"] for tag in eclipsing if tag["kind"] == ECLIPSING_CV.name), best["label"])
            chosen.append(best | {"label": label})
    return chosen


def _gist(row: Row) -> dict[str, Any]:
    own = {"kind": kind_of(row), "is_new": is_new(row), "known_as": known_as(row)}
    return {name: row.get(name) for name in USED_FIELDS} | own


def plan_night(stars: Sequence[Row], night: Night, limits: Limits, left_out: Counter[str]) -> pd.DataFrame:
    """A row for each eclipse, in order of time. `star` is its place in `stars`, and its moments are MJD in UTC."""
    ephemerides = Ephemerides(stars)
    star, cycles = _cycles(ephemerides, night.dark_mjd(limits.max_sun_deg), limits.has_secondaries)
    is_secondary = cycles % 1 > 0

    def of_each(measure: str) -> Floats:
        primary, secondary = (column(stars, f"{which}_{measure}")[star] for which in ("primary", "secondary"))
        return np.where(is_secondary, secondary, primary)

    towards = night.towards(column(stars, "ra_deg"), column(stars, "dec_deg"))[star]
    mid, duration_days = ephemerides.mjd_utc(star, cycles), of_each("duration_days")
    duration_days[~((duration_days > 0) & (duration_days <= ephemerides.period_days[star]))] = np.nan
    half_days = np.nan_to_num(duration_days) / 2
    found = pd.DataFrame(
        {
            "star": star,
            "eclipse": np.where(is_secondary, "secondary", "primary"),
            "ingress": mid - duration_days / 2,
            "mid": mid,
            "egress": mid + duration_days / 2,
            "error_minutes": ephemerides.error_days(star, cycles) * MINUTES_A_DAY,
            "depth_mag": of_each("depth_mag"),
            "altitude_deg": night.altitude_deg(towards, mid),
            "sun_altitude_deg": night.at(night.sun_deg, mid),
        }
    )
    is_seen = (found["altitude_deg"] >= limits.min_altitude_deg) & (found["sun_altitude_deg"] <= limits.max_sun_deg)
    found = found[is_seen & (mid >= night.mjd[0]) & (mid < night.mjd[-1])]
    towards, mid, half_days = towards[found.index], mid[found.index], half_days[found.index]
    is_whole = np.ones(len(found), bool)
    for share in np.linspace(-1, 1, 9):  # not the ends alone: a long eclipse can have a day in it
        moment = mid + share * half_days
        is_whole &= night.altitude_deg(towards, moment) >= limits.min_altitude_deg
        is_whole &= (night.at(night.sun_deg, moment) <= limits.max_sun_deg) & (abs(moment - night.mjd.mean()) <= 0.5)
    sun_deg = found["sun_altitude_deg"].to_numpy()
    found = found.assign(
        ingress_altitude_deg=np.where(half_days, night.altitude_deg(towards, mid - half_days), np.nan),
        egress_altitude_deg=np.where(half_days, night.altitude_deg(towards, mid + half_days), np.nan),
        is_whole=pd.Series(is_whole, found.index, "boolean").mask(half_days == 0),
        twilight=np.array(list(TWILIGHTS_DEG))[np.searchsorted(list(TWILIGHTS_DEG.values()), sun_deg)],
        moon_altitude_deg=night.at(night.moon_deg, mid),
        moon_distance_deg=night.moon_distance_deg(towards, mid),
        moon_illumination=night.moon_illumination,
    )
    found = found[(found["moon_distance_deg"] >= limits.min_moon_distance_deg) | (found["moon_altitude_deg"] < 0)]
    if limits.is_whole:
        left_out["with no duration (see --whole)"] += found["star"][found["is_whole"].isna()].nunique()
        found = found[found["is_whole"].fillna(False)]
    if limits.max_error_minutes is None:
        period_minutes = MINUTES_A_DAY * ephemerides.period_days[found["star"].to_numpy()]
        is_lost = found["error_minutes"] > LOST_AT_PHASE_ERROR * period_minutes
    else:
        is_lost = found["error_minutes"].fillna(np.inf) > limits.max_error_minutes
    left_out["with times too uncertain (see --max-error)"] += found["star"][is_lost].nunique()
    return _with_stars(found[~is_lost].sort_values("mid", kind="stable", ignore_index=True), stars)


def _cycles(
    ephemerides: Ephemerides, dark_mjd: tuple[float, float] | None, has_secondaries: bool
) -> tuple[Ints, Floats]:
    """Of every eclipse in the dark, or within a minute of it: its star, and its cycles."""
    if dark_mjd is None:
        return np.empty(0, int), np.empty(0)
    first, last = (ephemerides.cycles_at(mjd) for mjd in dark_mjd + np.array([-1, 1]) / MINUTES_A_DAY)
    phases = np.stack([np.zeros_like(first), ephemerides.secondary_phase % 1][: 1 + has_secondaries])
    starts = np.ceil(first - phases)
    counts = np.nan_to_num(np.floor(last - phases) - starts + 1).astype(int).ravel()
    series = np.repeat(np.arange(counts.size), counts)
    later = np.arange(series.size) - (np.cumsum(counts) - counts)[series]
    return series % max(first.size, 1), (starts + phases).ravel()[series] + later


def _with_stars(found: pd.DataFrame, stars: Sequence[Row]) -> pd.DataFrame:
    types = dict.fromkeys((*_TEXTS, "known_as"), "str") | dict.fromkeys(_NUMBERS, "float64") | {"is_new": "boolean"}
    about = pd.DataFrame([stars[star] for star in found["star"]], columns=list(types)).astype(types)
    return pd.concat([found, about], axis=1)
