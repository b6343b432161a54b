"""One photometric alert, whichever survey sent it."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from more_itertools import map_reduce

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.astro.positions import sky_position
from rochelobe.schemas.astro.times import DAY_S
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.history import BANDS, FIRST_MJD, LAST_MJD, Epochs, History, Position

MAX_ID_LENGTH = 200
MAX_DAYS_AHEAD = 7
LIMIT_BOUND_SIGMAS = 5

_UNIX_EPOCH_MJD = 40587


@dataclass(slots=True, eq=False)  # a frozen one takes five times as long to make
class Alert:
    survey: str
    object_id: str
    alert_id: str
    position: Position | None
    is_asteroid: bool
    has_total_flux: bool
    has_reference_source: bool
    is_brighter: bool  # than the reference image
    record: Record
    read_epochs: Callable[[Record], Epochs]  # put off, since triage drops many alerts

    def history(self) -> History:
        return read_histories([self])[self]


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """One way in which a survey's alerts arrive."""

    name: str
    needs: tuple[str, ...]  # fields, such as "candidate.jd", without which it is some other layout
    wanted: Wanted
    read_alert: Callable[[Record], Alert]
    unwrap_json: Callable[[dict[str, Any]], dict[str, Any]] | None = None  # to where `wanted` looks


class Totals(NamedTuple):
    """What a survey makes of the stored epochs of several stars, one star after another."""

    mjd: Floats  # UTC, at mid-exposure
    flux_njy: Floats  # NaN if it cannot be known
    zero_point_group: Ints  # each star's are above those of the stars before


def band_indices(names: Floats) -> Floats:
    """From a column of text to indices into BANDS; NaN for another band."""
    band = np.full(len(names), np.nan)
    for index, name in enumerate(BANDS):
        band[names == text_code(name)] = index
    return band


def nearest(mjd: Floats, others_mjd: Floats) -> Ints:
    """For each time, the index of the nearest of the others, which are in order."""
    return np.searchsorted((others_mjd[1:] + others_mjd[:-1]) / 2, mjd)


def nearest_lenders(mjd: Floats, lends: Bools, group: Ints) -> Ints:
    """For each epoch, the nearest of its group that `lends`; or -1. Those of one group are in order of time."""
    order = group.argsort(kind="stable")
    group, mjd, lends = group[order], mjd[order], lends[order]
    rows = np.arange(len(order))
    before = np.maximum.accumulate(np.where(lends, rows, 0))
    after = np.minimum.accumulate(np.where(lends, rows, len(rows) - 1)[::-1])[::-1]
    has_before, has_after = (lends[side] & (group[side] == group) for side in (before, after))
    chosen = np.where(has_after & ~(has_before & (mjd <= (mjd[before] + mjd[after]) / 2)), after, before)
    lender = np.empty_like(order)
    lender[order] = np.where(has_before | has_after, order[chosen], -1)
    return lender


def read_histories(alerts: Iterable[Alert]) -> dict[Alert, History]:
    """Many alerts' rows are converted as one table, which costs little more than one alert's."""
    histories = {}
    for (read_epochs, _), alike in map_reduce(alerts, attrgetter("read_epochs", "record.column_names")).items():
        epochs = read_epochs(replace(alike[0].record, rows=np.concatenate([alert.record.rows for alert in alike])))
        is_usable = (epochs["time_s"] > 0) & (epochs["time_s"] < (_latest_mjd() - FIRST_MJD) * DAY_S)
        ends = np.append(0, is_usable.cumsum())[np.cumsum([0, *(len(alert.record.rows) for alert in alike)])]
        epochs = epochs.compress(is_usable)  # ten times as fast as indexing, for records
        for alert, (start, end) in zip(alike, pairwise(ends.tolist()), strict=True):
            histories[alert] = History(alert.survey, alert.object_id, alert.position, epochs[start:end])
    return histories


def _latest_mjd() -> float:
    """The latest position stands and the latest epochs are never thinned, so none may be from the future."""
    return min(_UNIX_EPOCH_MJD + time.time() / DAY_S + MAX_DAYS_AHEAD, LAST_MJD)


def checked_id(value: object, name: str) -> str:
    """An id as text that is safe in a key, a log line or a terminal."""
    text = str(value).strip() if type(value) in (str, int) else ""
    if not text or len(text) > MAX_ID_LENGTH or not text.isprintable() or "\N{REPLACEMENT CHARACTER}" in text:
        raise UnreadableError(f"{name} must be 1 to {MAX_ID_LENGTH} printable characters, not {ascii(value)[:60]}")
    return text


def checked_position(mjd: float, ra_deg: float, dec_deg: float) -> Position:
    if not FIRST_MJD <= mjd < _latest_mjd():
        raise UnreadableError(f"the alert's time, MJD {mjd:.10g}, is before 1995 or in the future")
    ra, dec = sky_position(ra_deg, dec_deg)
    if ra is None or dec is None:
        raise UnreadableError(f"the alert's position, RA {ra_deg:g} and Dec {dec_deg:g}, is not on the sky")
    return Position(float(mjd), ra, dec)
