"""An astropy table into a file, in the format that the file's ending names."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.io import votable
from astropy.table import Column, Table

from rochelobe.broker.display.printing import no_formula
from rochelobe.schemas.errors import RochelobeError

_ROWS_AT_ONCE = 10_000
_XML_SPELLINGS = {
    "U": (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")),
    "f": (("nan", "NaN"), ("-inf", "-Inf"), ("inf", "+Inf")),
}

_Content = TypeVar("_Content")


def write_csv(table: Table, destination: Path | TextIO) -> None:
    frame = table.to_pandas()
    for name in (name for name in table.colnames if table[name].dtype.kind == "U"):
        frame[name] = frame[name].map(no_formula, na_action="ignore")
    frame.to_csv(destination, index=False)


def _write_ecsv(table: Table, path: Path) -> None:
    """Astropy would leave an id such as #1 unquoted, and then read its row as a comment."""
    table[:0].write(path, format="ascii.ecsv")
    table.to_pandas().to_csv(path, mode="a", sep=" ", header=False, index=False, quoting=csv.QUOTE_NONNUMERIC)


def _write_parquet(table: Table, path: Path) -> None:
    table.write(path, format="parquet")


def _write_votable(table: Table, path: Path) -> None:
    """Astropy writes the header. It would take ten times as long over the rows."""
    document = votable.from_table(table[:0])
    for field in document.get_first_table().fields:
        if field.datatype == "bit":  # which not every reader takes for true and false
            field.datatype = "boolean"
    document.to_xml(empty := io.BytesIO())
    head, closing, tail = empty.getvalue().decode().rpartition("</TABLE>")
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{head}<DATA><TABLEDATA>\n")
        for start in range(0, len(table), _ROWS_AT_ONCE):
            columns = (_xml_texts(column[start : start + _ROWS_AT_ONCE]) for column in table.itercols())
            rows = pc.binary_join_element_wise(*columns, "</TD><TD>", null_handling="replace")
            file.writelines(f"<TR><TD>{row}</TD></TR>\n".replace("<TD></TD>", "<TD/>") for row in rows.to_pylist())
        file.write(f"</TABLEDATA></DATA>{closing}{tail}")


def _xml_texts(column: Column) -> pa.Array:
    cells = pa.array(np.asarray(column), mask=np.ma.getmaskarray(column))
    if column.dtype == bool:
        return pc.if_else(cells, "T", "F")
    cells = cells.cast(pa.string())
    for old, new in _XML_SPELLINGS.get(column.dtype.kind, ()):
        cells = pc.replace_substring(cells, old, new)
    return cells


WRITERS: dict[str, Callable[[Table, Path], None]] = {
    ".csv": write_csv,
    ".ecsv": _write_ecsv,
    ".parquet": _write_parquet,
    ".vot": _write_votable,
    ".xml": _write_votable,
}


@contextmanager
def whole_file(
    path: Path, writers: Mapping[str, Callable[[_Content, Path], None]]
) -> Iterator[Callable[[_Content], None]]:
    """A function that replaces the file in one step. What cannot be written is refused on entering."""
    if (write := writers.get(path.suffix.lower())) is None or path.is_dir():
        raise RochelobeError(f"{path} must be a file whose name ends in {', '.join(writers)}")

    def save(content: _Content) -> None:
        with _writing(path):
            write(content, draft := Path(folder.name, path.name))
            draft.replace(path)

    with _writing(path):
        folder = tempfile.TemporaryDirectory(prefix=".rochelobe-", dir=path.parent)
    with folder:
        yield save


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RochelobeError(f"cannot write {path}: {error.strerror}") from error
