"""Alerts that a broker's client has saved as Parquet or JSON, made into messages again."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rochelobe.schemas.errors import UnreadableError

MAX_VALUES_PER_BYTE = 100

_PARQUET_MAGIC = b"PAR1"
_ALERTS_AT_ONCE = 64
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?[\s\[]*\{")
_JSON_ALERT = re.compile(rb'"(?:alert|candidate|diaSource)"\s*:\s*\{')
_LINE_OBJECT = re.compile(r"(?s).+?(?:\n(?=\{)|\Z)")
_BETWEEN_OBJECTS = re.compile(r"[\ufeff\s,\[\]]*")


def saved_alerts(data: bytes) -> Iterator[bytes] | None:
    """A JSON message for each alert in the file, or None if it is not a file of alerts."""
    if data.startswith(_PARQUET_MAGIC):
        return _from_parquet(data)
    return _from_json(data) if _JSON_START.match(data) and _JSON_ALERT.search(data) else None


def _from_json(data: bytes) -> Iterator[bytes]:
    """One message, a list of them, or one after another."""
    text, decoder, end = data.decode(errors="replace"), json.JSONDecoder(), 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        try:
            _, end = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            # The damaged message is refused when it is decoded, and those on later lines are not lost with it.
            yield from (match[0].rstrip(", ]\r\n").encode() for match in _LINE_OBJECT.finditer(text, gap.end()))
            return
        yield text[gap.end() : end].encode()


def _from_parquet(data: bytes) -> Iterator[bytes] | None:
    import pyarrow as pa  # these take longer to import than most files to read
    import pyarrow.parquet as pq

    from rochelobe.schemas.alerts.surveys import LAYOUTS

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        records = {field.name for field in file.schema_arrow if pa.types.is_struct(field.type)}
    except (pa.ArrowException, OSError, ValueError):
        return None  # the reader of tables says what is wrong
    if records.isdisjoint(layout.wanted.tables[0] for layout in LAYOUTS):
        return None
    wanted = {name for layout in LAYOUTS for name in (*layout.needs, *layout.wanted.names)}
    # A list adds two levels to a path: prv_candidates.list.element.jd.
    paths = {index: column.path for index, column in enumerate(file.schema)}
    return _rows(file, {i: path for i, path in paths.items() if re.sub(r"\..*\.", ".", path) in wanted}, len(data))


def _rows(file: Any, paths: dict[int, str], size_bytes: int) -> Iterator[bytes]:
    import pyarrow as pa

    groups = map(file.metadata.row_group, range(file.num_row_groups))
    if sum(group.column(index).num_values for group in groups for index in paths) > MAX_VALUES_PER_BYTE * size_bytes:
        raise UnreadableError(f"the Parquet file claims over {MAX_VALUES_PER_BYTE} values for each of its bytes")
    try:
        for batch in file.iter_batches(_ALERTS_AT_ONCE, columns=list(paths.values()), use_threads=False):
            yield from (json.dumps(alert, separators=(",", ":")).encode() for alert in batch.to_pylist())
    except (pa.ArrowException, OSError, ValueError, TypeError) as error:
        raise UnreadableError(f"the Parquet file is damaged, or has a column of the wrong type: {error}") from error
