"""An astropy table into a file, in the format that the file's ending names."""

import csv
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, TypeVar

from astropy.io import votable
from astropy.table import Table

from rochelobe.broker.display.printing import no_formula
from rochelobe.schemas.errors import RochelobeError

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


class _PlainRows:
    """A masked array whose cells are Python's own values, which astropy writes several times faster than numpy's."""

    data = property(lambda self: _PlainRows(self._rows.data))
    mask = property(lambda self: _PlainRows(self._rows.mask))

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int) -> Any:
        return self._rows.item(row)


def _write_votable(table: Table, path: Path) -> None:
    document = votable.from_table(table)
    element = document.get_first_table()
    element.array = _PlainRows(element.array)
    for field in element.fields:
        if field.datatype == "bit":  # which not every reader takes for true and false
            field.datatype = "boolean"
            field.converter = votable.converters.get_converter(field)
    document.to_xml(str(path))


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
