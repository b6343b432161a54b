"""Alerts that come as nested names and values, from JSON, turned into the rows that the Avro walk gives."""

import json
import math
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np

from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.avro.projection import Record, Wanted, text_code
from rochelobe.schemas.avro.walk import MAX_ROWS
from rochelobe.schemas.errors import UnreadableError

_MAX_BRACKETS = 4 * MAX_ROWS


def parse_object(text: bytes) -> dict[str, Any]:
    """`text` begins with a brace."""
    if text.count(b"{") + text.count(b"[") > _MAX_BRACKETS:
        raise UnreadableError(f"the JSON has over {_MAX_BRACKETS:,} objects and lists")
    try:
        parsed: dict[str, Any] = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"the JSON is truncated, damaged or nests too deeply: {error}") from error
    return parsed


def field_names(alert: dict[str, Any]) -> Collection[str]:
    """Two levels deep. A list is judged by its first row."""
    return {*alert, *(f"{name}.{inner}" for name in alert for inner in next(_rows(alert[name]), ()))}


def pick(alert: dict[str, Any], wanted: Wanted) -> Record:
    values = {}
    for name in wanted.values:
        outer, _, inner = name.rpartition(".")
        if inner in (holder := next(_rows(alert.get(outer)), {}) if outer else alert):
            values[name] = holder[inner]
    rows = [(table, row) for table, name in enumerate(wanted.tables) for row in _rows(alert.get(name))]
    if len(rows) > MAX_ROWS:
        raise UnreadableError(f"the alert has over {MAX_ROWS:,} rows of history")
    columns = [_column(name, [row.get(name) for _, row in rows], name in wanted.texts) for name in wanted.columns]
    return Record(values, wanted.columns, np.column_stack([[table for table, _ in rows], *columns]))


def _rows(value: Any) -> Iterator[dict[str, Any]]:
    return (row for row in (value if isinstance(value, list) else [value]) if isinstance(row, dict))


def _column(name: str, cells: list[Any], is_text: bool) -> Floats:
    convert: Callable[[Any], float] = text_code if is_text else float
    try:
        return np.array([math.nan if cell is None else convert(cell) for cell in cells], float)
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        raise UnreadableError(f"the alert has a {name} that is not {'text' if is_text else 'a number'}") from error
