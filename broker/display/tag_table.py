"""Tags and verdicts as a table for TOPCAT and astropy: flat columns, ids as text, and a unit on every measure."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from astropy.table import MaskedColumn, Table

from rochelobe.broker.display.flat_columns import COLUMNS, flat_row
from rochelobe.broker.display.table_writers import WRITERS, whole_file
from rochelobe.schemas.rows import Row, subject_of
from rochelobe.schemas.text import printable

_ROWS_AT_ONCE = 2000
_UNITS = {"deg": "deg", "arcsec": "arcsec", "days": "d", "jd": "d", "mjd": "d", "mag": "mag", "angstrom": "0.1 nm"}
_UNITS |= {"km_s": "km / s", "s_per_year": "s / yr", "minutes": "min"}
_UCDS = {"tag_id": "meta.id;meta.main", "ra_deg": "pos.eq.ra;meta.main", "dec_deg": "pos.eq.dec;meta.main"}
_TYPES = {"string": pa.string(), "boolean": pa.bool_(), "int": pa.int64(), "long": pa.int64(), "double": pa.float64()}
_SCHEMA = pa.schema({name: _TYPES[avro_type] for name, (avro_type, _) in COLUMNS.items()})


class TagTable:
    """A row for each verdict or revision. It takes each object's revisions in rising order, and keeps them packed."""

    def __init__(self) -> None:
        self._packed: list[pa.RecordBatch] = []
        self._loose: list[dict[str, Any]] = []
        self._latest_row: dict[str, int] = {}
        self._overtaken: list[int] = []

    def __len__(self) -> int:
        return len(self._packed) * _ROWS_AT_ONCE + len(self._loose)

    def add(self, row: Row) -> None:
        if row.get("tag_id"):
            if (earlier := self._latest_row.get(subject := subject_of(row))) is not None:
                self._overtaken.append(earlier)
            self._latest_row[subject] = len(self)
        self._loose.append(flat_row(row))
        if len(self._loose) == _ROWS_AT_ONCE:
            self._packed.append(pa.RecordBatch.from_pylist(self._loose, _SCHEMA))
            self._loose = []

    def as_astropy(self) -> Table:
        packed = pa.Table.from_batches([*self._packed, pa.RecordBatch.from_pylist(self._loose, _SCHEMA)])
        table = described(packed, {name: description for name, (_, description) in COLUMNS.items()})
        table["is_current"][self._overtaken] = False
        return table


def _unpacked(cells: pa.ChunkedArray) -> tuple[Any, Any]:
    """The values, and which are missing."""
    if cells.type in (pa.string(), pa.large_string()):
        words = cells.fill_null("").combine_chunks().dictionary_encode()
        # XML cannot hold a control character.
        values = np.array(list(map(printable, words.dictionary.to_pylist())), str)[words.indices.to_numpy()]
        return values, values == ""
    filled = cells.fill_null(np.nan if cells.type == pa.float64() else pa.scalar(0).cast(cells.type))
    return np.array(filled), np.array(cells.is_null())


def described(cells: pa.Table, descriptions: Mapping[str, str]) -> Table:
    """Those columns, each with the unit that its name ends in."""
    columns = []
    for name, description in descriptions.items():
        measure = "_" + name.removesuffix("_low").removesuffix("_high")
        unit = next((unit for ending, unit in _UNITS.items() if measure.endswith(f"_{ending}")), None)
        meta = {"ucd": _UCDS[name]} if name in _UCDS else None
        values, is_missing = _unpacked(cells[name])
        columns.append(MaskedColumn(values, name, mask=is_missing, unit=unit, description=description, meta=meta))
    return Table(columns, copy=False)


@contextmanager
def table_file(path: Path) -> Iterator[TagTable]:
    """A table that is written on leaving, in one step. What cannot be written is refused on entering."""
    with whole_file(path, WRITERS) as save:
        table, has_failed = TagTable(), True
        try:
            yield table
            has_failed = False
        finally:
            if len(table) or not has_failed:  # a cluster out of reach must not empty yesterday's file
                save(table.as_astropy())
                if has_failed:
                    logging.getLogger(__name__).warning("%s is not complete: it has the rows read so far", path)
