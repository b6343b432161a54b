"""The nested forms in which brokers hand out a light curve, flattened to a row for each epoch."""

import csv
import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.parquet import check_inflation
from rochelobe.schemas.text import decode_text

Row = Mapping[str, Any]

_ALERCE_PARTS = ("detections", "non_detections", "forced_photometry")
_LASAIR_PARTS = ("candidates", "forcedphot", "diaSourcesList", "diaForcedSourcesList")
_PARTS = (*_ALERCE_PARTS, *_LASAIR_PARTS)
_IDS = ("objectId", "oid", "diaObjectId")
_BYTES_IN_MEMORY = 20  # for each byte of CSV


def read_zip(data: bytes) -> Row:
    """ALeRCE's download of one object, with the rows of all its tables."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if PurePath(member.filename).stem in _ALERCE_PARTS]
        if not members:
            raise UnreadableError("it is a spreadsheet or a zip file: save it as CSV, or unpack it")
        if len({PurePath(member.filename).parent for member in members}) > 1:
            raise UnreadableError("it holds the downloads of several objects: give each its own zip file")
        check_inflation(_BYTES_IN_MEMORY * sum(member.file_size for member in members), len(data))
        texts = [decode_text(archive.read(member)) for member in members]
    # Unlike DictReader, zip() does not pad a short row to the width of the header.
    tables = [list(csv.reader(io.StringIO(text, newline=None))) for text in texts]
    return {"detections": [dict(zip(table[0], row, strict=False)) for table in tables for row in table[1:] if row]}


def is_nested(record: Row) -> bool:
    return any(isinstance(record.get(part), list) for part in _PARTS)


def columns_of(records: Sequence[Any], vocabulary: Vocabulary) -> dict[Any, Any]:
    """By heading, with None for one that is not wanted."""
    rows = [row for record in _checked(records) for row in (_rows_within(record) if is_nested(record) else [record])]
    if not rows:
        raise UnreadableError("the table has no rows")
    keys = list(dict.fromkeys(key for row in rows for key in row))
    wanted = [keys[at] for at in vocabulary.required_positions(list(map(str, keys))).values()]
    return dict.fromkeys(keys) | {key: [row.get(key) for row in rows] for key in wanted}


def _rows_within(record: Row) -> Iterator[Row]:
    """Limits often leave out the id, which then comes from the object, or from the other rows if they agree."""
    rows = [row for part in _PARTS if isinstance(record.get(part), list) for row in _checked(record[part])]
    ids = {key: {str(row[key]) for row in (record, *rows) if row.get(key)} for key in _IDS}
    shared = {key: values.pop() for key, values in ids.items() if len(values) == 1}
    for row in rows:
        extra = row.get("extra_fields")
        own = {"objectId" if key == "objectid" else key: value for key, value in row.items()}  # Lasair's forced rows
        yield {**(extra if isinstance(extra, Mapping) else {}), **own, **shared}


def _checked(records: Sequence[Any]) -> Sequence[Row]:
    for record in records:
        if not isinstance(record, Mapping):
            raise UnreadableError(f"a row must be names with values, not {ascii(record)[:40]}")
    return records
