"""Tags and verdicts read back from what `tail`, `classify` and the web page save."""

import io
import json
import re
from collections.abc import Collection, Iterator
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from rochelobe.broker.archives.offline import Refuse
from rochelobe.broker.display.flat_columns import COLUMNS
from rochelobe.broker.display.printing import FORMULA_STARTS
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.light_curve import MJD_ZERO_JD, TimeSystem
from rochelobe.schemas.measures import GEOMETRY_NAMES
from rochelobe.schemas.rows import Row
from rochelobe.schemas.tables.columns import Columns
from rochelobe.schemas.tables.frames import numbers, read_frame, texts
from rochelobe.schemas.tables.headings import spelling
from rochelobe.schemas.tables.names import LOOSE_IDS, NAMES
from rochelobe.schemas.tables.parquet import MAGIC

_HEADER_BYTES = 1 << 16
_MARK = re.compile(rb"primary.?minimum.?jd", re.IGNORECASE)
_JSON_LINES = re.compile(rb'[^{]{0,9}\{[^\n]*"label": ?"[^\n]*"(probabilities|revision)"|[^{]{0,9}\{[^\n]*"tag_id"')
_REQUIRED = ("object_id", "period_days", "primary_minimum_jd")
_OF_TAGS = ("tag_id", "revision", "withdrawn", "spectrum_id", "cv_label", "cv_probability")
_OF_TABLES = ("is_current", "kind", "probability", "is_new", "known_as", "known_catalogue", "known_separation_arcsec")
_USUAL_NAMES = {spelt: name for spelt, name in NAMES.items() if name in ("object_id", "period_days", "ra", "dec")}
_USUAL_NAMES |= dict.fromkeys(map(spelling, LOOSE_IDS), "object_id")
_LATEST_JD = 2_525_000  # in 2201
_NESTED = ("geometry", "known")
_TYPES: dict[str, Any] = {"string": str, "boolean": bool}
_TRUTHS = {"true": True, "t": True, "1": True, "1.0": True, "false": False, "f": False, "0": False, "0.0": False}


def is_saved(data: bytes) -> bool:
    start = data if data.startswith(MAGIC) else data[:_HEADER_BYTES].replace(b"\0", b"")  # Parquet's header is last
    return bool(_JSON_LINES.match(start) or _MARK.search(start))


def read_saved(name: str, data: bytes, fields: Collection[str], refuse: Refuse) -> Iterator[Row]:
    """With at least `fields`, and those that a rule asks about. A row that cannot be read is refused alone."""
    is_lines = _JSON_LINES.match(data[:_HEADER_BYTES].replace(b"\0", b""))
    try:
        rows = _json_lines(data, fields) if is_lines else _table_rows(data, fields)
        for place, row in rows:
            if isinstance(row, str):
                refuse(f"{name}, {place}", row)
            elif row.get("primary_minimum_jd") and not row.get("object_id"):
                refuse(f"{name}, {place}", "its object_id is blank")
            elif not MJD_ZERO_JD <= (row.get("primary_minimum_jd") or MJD_ZERO_JD) <= _LATEST_JD:
                refuse(f"{name}, {place}", "its primary_minimum_jd is not a whole Julian date, like 2460000.5")
            elif row.get("time_system") not in (None, *get_args(TimeSystem)):
                refuse(f"{name}, {place}", f"its time_system is none of {', '.join(get_args(TimeSystem))}")
            else:
                yield row
    except (UnreadableError, UnicodeError) as error:
        refuse(name, f"it is no table of tags or verdicts, with {', '.join(_REQUIRED)}: {error}")


class _Known(BaseModel):
    catalogue: str
    name: str | None = None
    separation_arcsec: float


class _Estimate(BaseModel):
    value: float


class _Nested(BaseModel):
    """What is used of the fields that a printed CSV holds as JSON."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    probabilities: dict[str, float] | None = None
    geometry: dict[str, _Estimate] | None = None
    known: list[_Known] | None = None


def _fault(error: ValidationError) -> str:
    place = error.errors()[0]["loc"]
    return f"its {place[0]} is not valid" if place else "it is no tag or verdict in JSON"


def _json_lines(data: bytes, fields: Collection[str]) -> Iterator[tuple[str, Row | str]]:
    types: dict[str, Any] = {name: (_TYPES.get(COLUMNS[name][0], float) | None, None) for name in (*fields, *_OF_TAGS)}
    line_model = create_model("Line", __base__=_Nested, **types)
    for number, line in enumerate(io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)), 1):
        if line.strip():
            try:
                yield f"line {number}", line_model.model_validate_json(line).model_dump()
            except ValidationError as error:
                yield f"line {number}", _fault(error)


def _table_rows(data: bytes, fields: Collection[str]) -> Iterator[tuple[str, Row | str]]:
    names = {spelling(name): name for name in (*fields, *_OF_TAGS, *_OF_TABLES, *GEOMETRY_NAMES, *_NESTED)}
    frame = read_frame(data, names | _USUAL_NAMES, lambda found: all(name in found for name in _REQUIRED))
    table = Columns(frame)
    ra_deg, dec_deg = table.positions
    frame = frame.assign(ra_deg=ra_deg, dec_deg=dec_deg, period_days=table.numbers("period_days"))
    columns = {}
    faults: dict[int, str] = {}
    for name in frame.columns.difference(["ra", "dec"]):
        columns[name], is_wrong = _cells(frame[name], COLUMNS.get(name, ("string",))[0])
        faults |= dict.fromkeys(np.flatnonzero(is_wrong).tolist(), f"its {name} is not a number")
    for at in np.flatnonzero(frame[["ra_deg", "period_days"]].isna().any(axis=1)).tolist():
        try:
            table.check(np.array([at]))
        except UnreadableError as error:
            faults[at] = "its " + str(error).partition(": ")[2]
    rows = (row for batch in pa.table(columns).to_batches(1000) for row in batch.to_pylist())
    for at, (number, row) in enumerate(zip(frame.index, rows, strict=True)):
        try:
            yield f"{frame.index.name} {number}", faults.get(at) or _nested(row)
        except (ValueError, RecursionError):
            yield f"{frame.index.name} {number}", f"its {' or '.join(_NESTED)} is not valid"


def _cells(column: "pd.Series[Any]", avro_type: str) -> tuple[pa.Array, Any]:
    """With null for a blank, and which cells should be numbers but are not."""
    if avro_type not in ("string", "boolean"):
        values, is_wrong = numbers(column)
        return pa.array(values, from_pandas=True), is_wrong | np.isinf(values)
    text = texts(column)
    if avro_type == "boolean":
        return pa.array(text.str.lower().map(_TRUTHS), pa.bool_(), from_pandas=True), False
    text = text.mask(text.str.startswith(tuple(f"'{start}" for start in FORMULA_STARTS)), text.str[1:])
    return pa.array(text.mask(text == ""), from_pandas=True), False


def _nested(flat: dict[str, Any]) -> Row:
    """As a rule expects it."""
    row = flat | {"label": (flat.get("label") or "").lower() or None}
    row["time_system"] = (flat.get("time_system") or "").upper() or None
    if nested := {name: json.loads(flat[name]) for name in _NESTED if flat.get(name)}:
        row |= _Nested.model_validate(nested).model_dump()
    row["probabilities"] = {row["label"]: flat.get("probability")}
    row["withdrawn"] = flat.get("withdrawn") or flat.get("is_current") is False
    if not flat.get("geometry"):
        row["geometry"] = {name: {"value": flat[name]} for name in GEOMETRY_NAMES if flat.get(name) is not None}
    if flat.get("is_new"):
        row["known"] = []
    elif flat.get("known_as") and not flat.get("known"):
        star = {"catalogue": flat.get("known_catalogue"), "separation_arcsec": flat.get("known_separation_arcsec") or 0}
        row["known"] = [star | {"name": flat["known_as"]}]
    return row
