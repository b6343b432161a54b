"""An astropy table into a file. Astropy describes the columns, but takes a minute over 100,000 rows: those we write."""

import base64
import csv
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import votable
from astropy.table import MaskedColumn, Table
from numpy.typing import NDArray

from rochelobe.broker.display.printing import no_formula

_ROWS_AT_ONCE = 6000  # a multiple of three, so that the parts of base64 join without padding


def _write_csv(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(table.colnames)
        writer.writerows([no_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in _rows(table))


def _write_ecsv(table: Table, path: Path) -> None:
    """All text is quoted, since a line that starts with # is a comment."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table[:0].write(file, format="ascii.ecsv")
        csv.writer(file, delimiter=" ", quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(_rows(table))


def _rows(table: Table) -> Iterator[tuple[Any, ...]]:
    """With None where a cell is masked."""
    for start in range(0, len(table), _ROWS_AT_ONCE):
        yield from zip(*(column[start : start + _ROWS_AT_ONCE].tolist() for column in table.itercols()), strict=True)


def _write_parquet(table: Table, path: Path) -> None:
    table.write(path, format="parquet")


def _write_votable(table: Table, path: Path) -> None:
    """As BINARY2, in which a row is a bit for each null cell, and then the cells."""
    document, header = votable.from_table(table[:0]), io.BytesIO()
    cells = list(map(_binary_cells, table.itercols()))
    for field, column in zip(document.get_first_table().fields, cells, strict=True):
        if field.datatype == "bit":  # astropy and the standard disagree on which bit of the byte that is
            field.datatype = "boolean"
        elif field.datatype == "unicodeChar":
            field.arraysize = str(column.itemsize // 2)
    document.to_xml(header)
    before, end_of_table, after = header.getvalue().rpartition(b"</TABLE>")
    nulls = np.packbits(np.column_stack([column.mask for column in table.itercols()]), axis=1)
    with path.open("wb") as file:
        file.write(before + b'<DATA><BINARY2><STREAM encoding="base64">\n')
        for start in range(0, len(table), _ROWS_AT_ONCE):
            rows = np.rec.fromarrays([column[start : start + _ROWS_AT_ONCE] for column in (*nulls.T, *cells)])
            file.write(base64.b64encode(rows.tobytes()))
        file.write(b"\n</STREAM></BINARY2></DATA>" + end_of_table + after)


def _binary_cells(column: MaskedColumn) -> NDArray[Any]:
    values = np.asarray(column)
    if values.dtype.kind == "U":
        encoded = [text.encode("utf-16-be", "replace") for text in values.tolist()]
        return np.array(encoded, f"S{max(map(len, encoded), default=0) or 2}")
    return np.where(values, b"T", b"F") if values.dtype == bool else values.astype(values.dtype.newbyteorder(">"))


WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".csv": _write_csv,
    ".ecsv": _write_ecsv,
    ".parquet": _write_parquet,
    ".vot": _write_votable,
    ".xml": _write_votable,
}
