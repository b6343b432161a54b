"""CSV and Parquet, as people save them, into a frame with tidy column names and numbers."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from rochelobe.schemas.arrays import Bools, Floats
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.text import decode_text

PARQUET_MAGIC = b"PAR1"
MAX_TITLE_LINES = 200

IsComplete = Callable[[Collection[str]], bool]  # whether these of our names are enough

_SPARE_COLUMNS = 4
_SEPARATORS = (",", ";", "\t", "|", " ")
_BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>")
_UNIT = re.compile(r"[(\[].*")
_NOT_A_WORD = re.compile(r"[\W_]+")


class NoHeaderError(UnreadableError):
    """No line of the file names the columns that are needed."""


@dataclass(frozen=True, slots=True)
class _Header:
    separator: str
    cells: list[str]
    positions: dict[str, int]  # of our names


def read_frame(data: bytes, names: Mapping[str, str], is_complete: IsComplete) -> pd.DataFrame:
    """The columns that `names` knows, renamed by it. The index holds each row's line, or in Parquet its number.

    The keys of `names` are in lower case, letters and digits only; an earlier one wins over a later one.
    """
    if data.startswith(PARQUET_MAGIC):
        return _read_parquet(data, names, is_complete)
    return pd.concat(iter_frames([data], names, is_complete))


def iter_frames(parts: Iterable[bytes], names: Mapping[str, str], is_complete: IsComplete) -> Iterator[pd.DataFrame]:
    """As `read_frame`, for text too large to hold at once. Each part ends with a line."""
    header = None
    lines_before = 0
    for part in parts:
        text = io.StringIO(decode_text(part), newline=None)
        if header is None:
            header, lines_before = _find_header(text, names, is_complete)
        rows = text.read()
        yield _read_rows(rows, header, lines_before)
        lines_before += rows.count("\n")


def _find_header(text: io.StringIO, names: Mapping[str, str], is_complete: IsComplete) -> tuple[_Header, int]:
    for line_number in range(1, MAX_TITLE_LINES + 1):
        line = text.readline(1 << 16).lstrip("# \N{BYTE ORDER MARK}").rstrip("\n")
        for separator in _SEPARATORS:
            cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator), [])
            if is_complete(columns := _known_columns(cells, names)):
                positions = {name: _only_position(name, found) for name, found in columns.items()}
                return _Header(separator, cells, positions), line_number
    raise NoHeaderError(f"none of its first {MAX_TITLE_LINES} lines names the columns that are needed")


def _known_columns(header: list[str], names: Mapping[str, str]) -> dict[str, list[int]]:
    """For each of our names, its positions in `header`: one, unless the file repeats a name."""
    spellings = [_NOT_A_WORD.sub("", _UNIT.sub("", cell)).lower() for cell in header]
    columns: dict[str, list[int]] = {}
    for spelling, name in names.items():
        if spelling in spellings and name not in columns:
            columns[name] = [position for position, found in enumerate(spellings) if found == spelling]
    return columns


def _only_position(name: str, positions: list[int]) -> int:
    if len(positions) > 1:
        raise UnreadableError(f"it has {len(positions)} columns named {name}: keep one")
    return positions[0]


def _read_parquet(data: bytes, names: Mapping[str, str], is_complete: IsComplete) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        header = file.schema_arrow.names
        columns = _known_columns(header, names)
        if not is_complete(columns):
            raise NoHeaderError(f"its columns are {ascii(', '.join(header))[:300]}")
        table = file.read([header[_only_position(*column)] for column in columns.items()])
        # Nullable integers, since a 64-bit id does not survive being a float.
        frame: pd.DataFrame = table.rename_columns(list(columns)).to_pandas(
            ignore_metadata=True, types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get
        )
    except (pa.ArrowException, OSError, ValueError) as error:
        raise UnreadableError(f"the Parquet file is truncated or damaged: {error}") from error
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))


def _read_rows(rows: str, header: _Header, lines_before: int) -> pd.DataFrame:
    width = len(header.cells)
    # A first row of our own fixes the width, with spare columns for separators that trail a row.
    ruler = header.separator.join("x" * (width + _SPARE_COLUMNS))
    try:
        cells = pd.read_csv(
            io.StringIO(ruler + "\n" + re.sub(r"(?m)^#.*", "", rows)),
            sep=r"\s+" if header.separator == " " else header.separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )[1:]
    except ValueError as error:
        fault = re.sub(r"(?<=line )\d+|(?<=row )\d+", lambda found: str(int(found[0]) + lines_before - 1), str(error))
        raise UnreadableError(f"a row does not fit the header's {width} columns: {fault.strip()}") from error
    cells.index = pd.RangeIndex(lines_before + 1, lines_before + 1 + len(cells), name="line")
    if (spilling := cells.index[(cells.iloc[:, width:] != "").any(axis=1)]).size:
        raise UnreadableError(f"line {spilling[0]} has more than the header's {width} columns")
    frame = pd.DataFrame({name: cells[position].str.strip() for name, position in header.positions.items()})
    repeats_header = (frame == [header.cells[position].strip() for position in header.positions.values()]).all(axis=1)
    return frame[(frame != "").any(axis=1) & ~repeats_header]


def numbers(column: "pd.Series[str]") -> tuple[Floats, Bools]:
    """The values, NaN where blank, and which cells hold something that is not a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    text = texts(column).str.replace("\N{MINUS SIGN}", "-").str.replace("[ '\u00a0\u202f](\\d{3})", r"\1", regex=True)
    # The last of comma and point is the decimal mark, and the other groups thousands.
    text = text.mask(text.str.contains(r",[^.]*$"), text.str.replace(".", "").str.replace(",", ".")).str.replace(
        ",", ""
    )
    values = pd.to_numeric(text, errors="coerce").to_numpy(float, na_value=np.nan)
    return values, np.isnan(values) & ~text.str.lower().isin(_BLANKS).to_numpy()


def texts(column: "pd.Series[str]") -> "pd.Series[str]":
    return column.astype("str").fillna("").str.strip()
