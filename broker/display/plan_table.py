"""A night's plan as a table, for a terminal or a file."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rochelobe.broker.display.night import TWILIGHTS_DEG, Night
from rochelobe.broker.display.plan import MOMENTS
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.text import printable

if TYPE_CHECKING:
    from astropy.table import Table

DESCRIPTIONS = {
    "object_id": "The survey's id, as text",
    "survey": "With the id, names the object",
    "label": "What the object is",
    "eclipse": "primary or secondary",
    "ingress_utc": "First contact; empty if the duration is unknown",
    "mid_utc": "The middle of the eclipse, as seen on Earth",
    "egress_utc": "Last contact",
    **{f"{moment}_local": "The same by the site's clock, with its offset from UTC" for moment in MOMENTS},
    "error_minutes": "Of the middle, one sigma",
    "altitude_deg": "Of the star at the middle, without refraction",
    "ingress_altitude_deg": "At first contact",
    "egress_altitude_deg": "At last contact",
    "is_whole": "The star is high enough and the sky dark enough from first to last contact",
    "sun_altitude_deg": "At the middle",
    "twilight": f"At the middle: {', '.join(TWILIGHTS_DEG)}",
    "moon_altitude_deg": "At the middle",
    "moon_distance_deg": "From the star",
    "moon_illumination": "The lit share of its disc at midnight",
    "ra_deg": "ICRS",
    "dec_deg": "ICRS",
    "median_mag": "In the band with the most detections",
    "depth_mag": "Of this eclipse",
    "period_days": "The orbital period",
    "period_probability": "That period_days is the orbit itself: no alias, half or double",
    "is_new": "In no catalogue that was consulted",
    "known_as": "The name of the nearest catalogued object",
}
DOUBTFUL_PERIOD = 0.9

_UNIX_ZERO_MJD = 40587
_LINE = "{:<20} {:<13} {:>4} {:>5}  {:<17}  {:<17}  {:>5} {:>3} {:<12} {:>4}  {}"


def with_clock_times(plan: pd.DataFrame, night: Night) -> pd.DataFrame:
    """The columns of DESCRIPTIONS, with times in ISO 8601 to the second."""
    times: dict[str, Any] = {}
    for moment in MOMENTS:
        utc = pd.to_datetime(((plan[moment] - _UNIX_ZERO_MJD) * DAY_S).round(), unit="s")
        local = utc.dt.tz_localize("UTC").dt.tz_convert(night.site.zone).dt.tz_localize(None)
        ahead = (local - utc).dt.total_seconds()
        offsets = {
            s: f"{'-' if s < 0 else '+'}{abs(s) // 3600:02.0f}:{abs(s) % 3600 // 60:02.0f}" for s in set(ahead.dropna())
        }
        times |= {f"{moment}_utc": _iso(utc), f"{moment}_local": _iso(local) + ahead.map(offsets).astype("str")}
    rounded = ("error_minutes", "moon_distance_deg", "moon_illumination", *plan.filter(like="altitude_deg"))
    return plan.round(dict.fromkeys(rounded, 2)).assign(**times)[list(DESCRIPTIONS)]


def _iso(times: "pd.Series[Any]") -> "pd.Series[str]":
    return pd.Series(np.datetime_as_string(times.to_numpy(), "s"), times.index, "str").mask(times.isna())


def as_astropy(plan: pd.DataFrame) -> "Table":
    from rochelobe.broker.display.tag_table import described

    return described(pa.Table.from_pandas(plan), DESCRIPTIONS)


def as_records(plan: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """With None for what is unknown."""
    for batch in pa.Table.from_pandas(plan).to_batches(1000):
        yield from batch.to_pylist()


def night_in_words(night: Night, max_sun_deg: float) -> str:
    site = night.site
    if (dark_mjd := night.dark_mjd(max_sun_deg)) is None:
        dark = f"no darkness, as the Sun sinks only to {night.sun_deg.min():.1f} degrees (see --max-sun-altitude)"
    elif night.sun_deg.max() <= max_sun_deg:
        dark = "dark throughout"
    else:
        dark = "dark from {:%H:%M} to {:%H:%M}".format(*map(night.local, dark_mjd))
    place = f"{site.latitude_deg:.3f},{site.longitude_deg:.3f} ({site.zone})"
    return f"Night of {night.evening} at {place}: {dark}; the Moon is {night.moon_illumination:.0%} lit"


def lines(plan: pd.DataFrame) -> Iterator[str]:
    clocks = ("in-mid-out, UTC", "local")
    yield _LINE.format("object", "label", "mag", "depth", *clocks, "+-min", "alt", "twilight", "Moon", "notes")
    for row in as_records(plan):
        chance = row["period_probability"]
        notes: list[Any] = [
            row["eclipse"] == "secondary" and "secondary",
            row["is_whole"] is False and "partly seen",
            chance is not None and chance < DOUBTFUL_PERIOD and f"period {chance:.0%} sure",
            row["is_new"] and "new",
            row["known_as"] and f"known as {row['known_as']}",
        ]
        line = _LINE.format(
            row["object_id"],
            row["label"] or "",
            *(_number(row[name], form) for name, form in (("median_mag", ".1f"), ("depth_mag", ".2f"))),
            *(" ".join((row[f"{at}_{clock}"] or "")[11:16].ljust(5) for at in MOMENTS) for clock in ("utc", "local")),
            _number(row["error_minutes"], ".1f"),
            _number(row["altitude_deg"], ".0f"),
            row["twilight"],
            _number(row["moon_distance_deg"], ".0f") if row["moon_altitude_deg"] > 0 else "down",
            ", ".join(filter(None, notes)),
        )
        yield printable(line.rstrip())


def _number(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)
