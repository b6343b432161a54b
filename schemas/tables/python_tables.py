"""Astropy tables, pandas frames and plain arrays, as the same frame that a file gives."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.broker_exports import columns_of, is_nested
from rochelobe.schemas.tables.headings import Vocabulary, note, spelling

_MJD_ZERO = pd.Timestamp("1858-11-17", tz="UTC")
# What a header's keyword stands for, if it has this form. Any other OBJECT may name a field of many stars.
_KEYWORDS = {
    "OBJECT": ("object in header", r"(TIC|KIC|EPIC) ?\d+"),
    "TELESCOP": ("mission", "(?i)tess|kepler"),
    "RA_OBJ": ("ra in header", r"-?\d.*"),
    "DEC_OBJ": ("dec in header", r"-?\d.*"),
    **dict.fromkeys(("TESSMAG", "KEPMAG"), ("mag in header", r"\d.*")),
}
_PLACES = {"SOLA": "barycentric", "BARY": "barycentric", "HELI": "heliocentric", "LOCA": "topocentric"}
_PLACES |= {"TOPO": "topocentric", "GEOC": "geocentric"}
_UNNAMED_TIMES = ("time", "date", "datetime", "utc", "obstime", "dateobs", "timebincenter")


def frame_of(table: Any, vocabulary: Vocabulary) -> pd.DataFrame:
    """The known columns, with their rows numbered from one."""
    if isinstance(table, list) or (isinstance(table, Mapping) and is_nested(table)):
        table = columns_of(table if isinstance(table, list) else [table], vocabulary)
    plain = [pair for heading, column in _columns(table) for pair in _plain(str(heading), column)]
    if isinstance(keywords := getattr(table, "meta", None), Mapping):
        plain = [(_dated(heading, keywords), column) for heading, column in plain]
        plain += [
            (ours, keywords[k]) for k, (ours, form) in _KEYWORDS.items() if re.fullmatch(form, str(keywords.get(k)))
        ]
    positions = vocabulary.required_positions([heading for heading, _ in plain])
    columns = {name: _array(name, plain[at][1]) for name, at in positions.items()}
    lengths = {name: len(column) for name, column in columns.items() if pd.api.types.is_list_like(column)}
    if [is_list(columns[name][0]) for name in ("wavelength", "flux") if lengths.get(name)] == [False, True]:
        lengths["wavelength"] = lengths["flux"]  # one grid serves every row of fluxes
        columns["wavelength"] = pd.Series([np.asarray(columns["wavelength"])] * lengths["flux"])
    if len(set(lengths.values())) > 1:
        raise UnreadableError(f"its columns differ in length: {', '.join(f'{n} has {k}' for n, k in lengths.items())}")
    frame = pd.DataFrame(columns, pd.RangeIndex(max(lengths.values(), default=1)), copy=False)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="row")
    frame.attrs = {name: plain[at][0].strip() for name, at in positions.items()}
    return frame


def is_list(cell: object) -> bool:
    return isinstance(cell, np.ndarray | list | tuple | pd.Series)


def _dated(heading: str, keywords: Mapping[str, Any]) -> str:
    """With what a FITS header says of a column of times."""
    if (kind := spelling(heading)) not in ("time", "jd", "mjd"):
        return heading
    offset = ""
    for key in ("BJDREF", "MJDREF", "JDREF") if kind == "time" else ():
        parts = [keywords[key + part] for part in ("I", "F") if key + part in keywords] or [keywords.get(key)]
        if all(isinstance(part, int | float) for part in parts):
            zero = keywords["TIMEZERO"] if isinstance(keywords.get("TIMEZERO"), int | float) else 0
            kind, offset = key.removesuffix("REF"), f"{sum(parts) + zero:015.9f}"
            break
    place = str(keywords.get("TIMEREF") or keywords.get("TREFPOS"))[:4].upper()
    said = [_PLACES.get(place), keywords.get("TIMESYS"), keywords.get("TIMEUNIT"), note(heading)]
    return heading if kind == "time" else f"{kind} {offset}({' '.join(str(word) for word in said if word)})"


def _columns(table: Any) -> list[tuple[Any, Any]]:
    if isinstance(table, pd.DataFrame):
        levels = [name for name in table.index.names if isinstance(name, str) and name not in table.columns]
        return [*table.items(), *((name, table.index.get_level_values(name)) for name in levels)]
    if isinstance(table, Mapping):
        if table and all(isinstance(column, Mapping) for column in table.values()):  # as pandas writes its columns
            return list(pd.DataFrame(table, dtype=object).items())
        return list(table.items())
    if names := getattr(table, "colnames", None) or getattr(getattr(table, "dtype", None), "names", None):
        return [(name, table[name]) for name in names]
    raise UnreadableError(
        f"this {type(table).__name__} has no named columns: give an astropy table, a pandas frame, "
        "a structured array or a dict of columns"
    )


def _plain(heading: str, column: Any) -> Iterator[tuple[str, Any]]:
    """Bare values, under a heading that says what the column's type said. Astropy is not imported to ask."""
    if hasattr(column, "jd1"):
        is_interval = hasattr(column, "sec")
        yield (f"{heading} [d]", column.jd) if is_interval else _time(heading, column)
    elif hasattr(column, "transform_to"):
        position = column.icrs
        yield from (("ra", position.ra.deg), ("dec", position.dec.deg))
    elif getattr(getattr(column, "dtype", None), "kind", None) == "M":
        days = (pd.to_datetime(pd.Series(column), utc=True) - _MJD_ZERO) / pd.Timedelta(days=1)
        yield "time as mjd" if spelling(heading) in _UNNAMED_TIMES else heading, days
    elif not isinstance(column, pd.Series) and (unit := getattr(column, "unit", None)) is not None:
        yield f"{heading} [{unit}]", column.value
    elif isinstance(column, list | tuple) and column and all(hasattr(cell, "decompose") for cell in column):
        yield f"{heading} [{column[0].unit}]", [cell.to_value(column[0].unit) for cell in column]
    else:
        yield heading, column


def _time(heading: str, times: Any) -> tuple[str, Any]:
    """A heading such as hjd says what the times are. Failing that, TDB is taken to be barycentric."""
    from astropy.utils import iers

    if spelling(heading) in (*_UNNAMED_TIMES, "jd", "mjd"):
        mission = times.format if times.format.endswith("jd") else "d"  # lightkurve has btjd and bkjd
        heading = f"time as bmjd ({mission})" if times.scale == "tdb" else "time as mjd"
        with iers.conf.set_temp("auto_download", False):
            return heading, (times if times.scale == "tdb" else times.utc).mjd
    return heading, times.mjd if "mjd" in spelling(heading) else times.jd


def _array(name: str, column: Any) -> Any:
    """Masked cells become blank, and a second axis becomes a list in each cell."""
    if isinstance(column, Mapping):
        raise UnreadableError(f"{name} holds names with values, not a column")
    if isinstance(column, pd.Series | pd.Index):
        return column.array
    if isinstance(column, list | tuple):
        return pd.Series(column, dtype=object)  # a 64-bit id does not survive being a float
    mask = np.asarray(getattr(column, "mask", False))
    values = np.asarray(getattr(column, "unmasked", column))
    values = values.astype(values.dtype.newbyteorder("="), copy=False)  # FITS is big-endian
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    if mask.any():
        values = np.where(mask, np.array(np.nan if values.dtype.kind == "f" else None), values)
    if values.ndim > 2:
        raise UnreadableError(f"{name} has {values.ndim} axes")
    return values.item() if values.ndim == 0 else pd.Series(list(values)).array if values.ndim == 2 else values
