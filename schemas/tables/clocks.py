"""What a heading says of its times (the kind, an offset, a time scale), and those times as MJD."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from more_itertools import map_reduce
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.astro.times import DAY_S, ahead_of_utc_s
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, TimeSystem
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import numbers
from rochelobe.schemas.tables.headings import TITLE, note
from rochelobe.schemas.tables.names import SCALES, TIMES
from rochelobe.schemas.tables.objects import Objects

NEEDED_TIMES = "mjd, jd, hjd or bjd, with any offset in its heading, as in HJD-2450000"

MAX_MJD = 100_000

_MIN_MJD = 15_000
_MAX_FIRST_DAY = 100  # Kepler's shortened dates begin at 120
_OFFSETS = {"btjd": 2457000, "bkjd": 2454833}
_OFFSET = re.compile(r"\d\.?\d*e\+?0?[46]|\d(?:[, ]?\d){4,}(?:\.\d+)?")
_SCALE = re.compile(rf"(?:jd|[^a-z])({'|'.join(SCALES)})(?![a-z])")
_KNOWN_WORDS = re.compile(
    rf"[a-z]*jd[a-z]*|(?:hel|bary|geo|topo|mid|exp|obs)[a-z]*|d|days?|in|at|of|minus|modified|julian|date|{'|'.join(SCALES)}"
)


def clock_of(table: Columns, name: str) -> tuple[TimeSystem, str | None, float]:
    """The kind, the scale and the offset in days. Raises UnreadableError if the heading says anything else."""
    heading = table.heading(name).lower()
    offsets = {float(re.sub("[, ]", "", found)) for found in _OFFSET.findall(heading)}
    scales = set(_SCALE.findall(heading)) or ({"tai"} if name == "midpointMjdTai" else set())
    words = re.findall(r"[^\W_]+", _OFFSET.sub(" ", note(heading)))
    if len(offsets) > 1 or len(scales) > 1 or not all(map(_KNOWN_WORDS.fullmatch, words)):
        raise UnreadableError(
            f"the unit or time scale of {ascii(table.heading(name))[:80]} is unknown: "
            "times are days in UTC, TAI, TT, TDB or TCB"
        )
    said = f"{name} {note(heading)}"
    system: TimeSystem = (
        "BJD_TDB" if re.search("b[mtk]?jd|bary", said) else "HJD" if re.search("hm?jd|hel", said) else "JD_UTC"
    )
    if system == "JD_UTC" and scales == {"tdb"} and not re.search("geo|topo", said):
        raise UnreadableError(
            f"{ascii(table.heading(name))[:80]} may or may not be barycentric, which is up to 8 minutes: "
            "name it bjd or bmjd if it is, and otherwise give its time scale as TT"
        )
    return system, next(iter(scales), None), next(iter(offsets), _OFFSETS.get(name, 0))


def read_mjd(table: Columns, names: Iterable[str], scale: str = "utc", is_wanted: Bools | bool = True) -> Floats:
    """For each wanted row, from the first of these columns in which it has a time. A heading that names another
    time scale is converted to `scale`."""
    mjd = table.blank
    for name in names:
        if name not in table or not (is_open := np.isnan(mjd) & is_wanted).any():
            continue
        (_, own_scale, offset_days), (times, is_invalid) = clock_of(table, name), numbers(table.frame[name])
        if table.frame[name].dtype == np.float32 and (times > MJD_ZERO_JD).any():
            raise UnreadableError("its Julian dates are 32-bit floats, good to six hours: export 64-bit ones")
        stated = re.search(rf"(?i)\b{name} ?- ?(\d{{5,}}(\.\d+)?)", table.heading(TITLE))
        if stated and not offset_days and not (times > min(float(stated[1]), MAX_MJD)).any():
            offset_days = float(stated[1])
        is_jd = times > MJD_ZERO_JD - offset_days
        times = times + np.where(is_jd, offset_days - MJD_ZERO_JD, offset_days)
        times[~is_open] = np.nan
        table.mark(name, is_invalid & is_open, "is not a value that this column can hold")
        if "m" not in name:
            advice = "is a shortened Julian date: give its offset in the heading, as in HJD-2450000"
            table.mark(name, ~is_jd & ~np.isnan(times), advice)
        table.mark(name, (times > MAX_MJD) | (times < -MAX_MJD), "is neither a Julian date nor an MJD")
        if own_scale and own_scale != scale:
            times += (ahead_of_utc_s(scale, times) - ahead_of_utc_s(own_scale, times)) / DAY_S
        np.copyto(times, mjd, where=~is_open)
        mjd = times
    return mjd


def _mark_shortened(table: Columns, stars: Objects, name: str, mjd: Floats, is_wanted: Bools) -> None:
    """Days counted from about zero mislead nobody, unless a position has them corrected for the wrong season."""
    if (is_early := mjd < _MIN_MJD).any():
        is_undated = is_wanted & (stars.count(mjd >= _MIN_MJD) == 0)
        is_elapsed = (stars.count(mjd < _MAX_FIRST_DAY) > 0) & (stars.count(mjd < 0) == 0)
        if clock_of(table, name)[0] == "JD_UTC":
            is_elapsed &= stars.count(~np.isnan(table.positions[0])) == 0
        advice = "is before 1900: if it is a shortened date, give its offset in the heading, as in HJD-2450000"
        table.mark(name, is_early & (is_undated & ~is_elapsed)[stars.index], advice)


def best_times(table: Columns, stars: Objects, is_measured: Bools) -> tuple[Floats, NDArray[Any]]:
    """Each row's MJD and each star's kind of time, which is the best that dates all its measurements."""
    given = [name for name in TIMES if name in table]
    mjd, systems = table.blank, np.full(len(stars.names), None)
    is_open = np.ones(len(stars.names), bool)
    first_misses = None
    for system, names in map_reduce(given, lambda name: clock_of(table, name)[0]).items():
        times = read_mjd(table, names, "tdb" if system == "BJD_TDB" else "utc", is_open[stars.index])
        if (misses := is_measured & np.isnan(times)).any():
            misses &= np.isfinite([numbers(table.frame[name])[0] for name in given]).any(axis=0)
        first_misses = misses if first_misses is None else first_misses
        is_served = is_open & (stars.count(misses) == 0)
        if all("m" in name for name in names):
            _mark_shortened(table, stars, names[0], times, is_served)
        np.copyto(times, mjd, where=~is_served[stars.index])
        mjd, systems[is_served], is_open = times, system, is_open & ~is_served
        if not is_open.any():
            break
    else:
        complaint = "is blank, but other rows of its star have that kind of time: give them all one kind"
        table.mark(given[0], first_misses & is_open[stars.index], complaint)
    return mjd, systems
