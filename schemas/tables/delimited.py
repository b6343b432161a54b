"""Text with separators, as people save it, into a frame of text cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import pandas as pd

from rochelobe.schemas.archives import MAX_COMPRESSION_RATIO
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import NoHeaderError, Vocabulary, with_headings
from rochelobe.schemas.tables.units import KNOWN_UNITS
from rochelobe.schemas.text import decode_text

MAX_TITLE_LINES = 200

_MAX_HEADER_LENGTH = 1 << 16
_CELLS_AT_ONCE = 1 << 20
_SPARE_COLUMNS = 4
_SEPARATORS = (",", ";", "\t", "|", " ")
_LINE = re.compile(rb".*\n|.+")
_RULED_LINE = rb"(?=[-=+|:,; \t]++$).*?(?:---|===)"
_SPREADSHEET_ERROR = rb"N/A|(?:REF|VALUE|NUM|NULL|DIV/0)!|NAME\?"
_COMMENT = re.compile(rb"(?m)^ *+(?:#(?!" + _SPREADSHEET_ERROR + rb")|%|//|```|" + _RULED_LINE + rb").*")
_BRACKETED = re.compile(r"[(\[][^\d,]{1,20}[)\]]")
_WORD = re.compile(r'"([^"]*)"|(\S+(?: [(\[][^)\]]{0,40}[)\]])?)')  # with its unit, if one follows


@dataclass(frozen=True, slots=True)
class _Header:
    separator: str
    cells: list[str]
    positions: dict[str, int]  # of our names
    is_comment: bool
    line: int
    end_byte: int


def read_delimited(parts: Iterable[bytes], vocabulary: Vocabulary) -> Iterator[pd.DataFrame]:
    """Frames whose index holds each row's line. Each part ends with a line."""
    header = None
    lines_before = 0
    for part in parts:
        rows = decode_text(part).replace("\r\n", "\n").replace("\r", "\n").encode()
        if header is None:
            header = _find_header(rows, vocabulary)
            rows, lines_before = rows[header.end_byte :], header.line
        rows = _COMMENT.sub(b"", rows)
        _check_shape(rows, header, lines_before)
        n_rows = 0
        for cells in _split_rows(rows, header, lines_before):
            n_rows += len(cells)
            yield _known_cells(cells, header)
        if n_rows < rows.count(b"\n", 0, -1) + 1:
            _check_quotes(rows, header, lines_before)
        lines_before += rows.count(b"\n")


def _find_header(text: bytes, vocabulary: Vocabulary) -> _Header:
    """The last line to name the columns before a row that fits it, since a title may mention them too."""
    header = misfit = None
    for number, found in enumerate(islice(_LINE.finditer(text), MAX_TITLE_LINES), 1):
        line = found[0][:_MAX_HEADER_LENGTH].decode(errors="ignore").strip("\n\N{BYTE ORDER MARK}")
        is_comment = bool(_COMMENT.match(line.encode()))
        if is_comment and header and not header.is_comment:
            continue
        for separator in _SEPARATORS:
            cells = _cells(line.lstrip("#%/ "), separator)
            if positions := vocabulary.positions(cells):
                header = _Header(separator, cells, positions, is_comment, number, found.end())
                break
        else:
            if header and line.strip() and not is_comment:
                row = _cells(line, header.separator)
                if len(row) == len(header.cells) and (cells := _with_units(header, row)):
                    return replace(header, cells=cells, line=number, end_byte=found.end())
                if len(row) == len(header.cells) or (len(row) > 1 and header.separator != " "):
                    return header
                header, misfit = None, header
    if header := header or (misfit if misfit and misfit.separator != " " else None):
        return header
    if misfit:
        raise NoHeaderError(f"line {misfit.line} names {len(misfit.cells)} columns, but the next row does not fit them")
    raise NoHeaderError(f"none of its first {MAX_TITLE_LINES} lines names the columns that are needed")


def _with_units(header: _Header, row: list[str]) -> list[str]:
    """The headings with their units, if `row` holds those and not values."""
    units = [row[position].strip().lower() for position in header.positions.values()]
    if any(units) and all(unit in KNOWN_UNITS or unit in ("", "-") or _BRACKETED.fullmatch(unit) for unit in units):
        return [
            f"{heading} [{unit}]" if unit.strip() else heading for heading, unit in zip(header.cells, row, strict=True)
        ]
    return []


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _check_shape(rows: bytes, header: _Header, lines_before: int) -> None:
    width, lines = len(header.cells), rows.count(b"\n") + 1
    if width * lines > max(_CELLS_AT_ONCE, MAX_COMPRESSION_RATIO * len(rows) // 8):
        raise UnreadableError(f"its header has {width} columns, but its {lines} lines are nearly empty")
    last = rows[rows.rfind(b"\n") + 1 :]
    if header.separator != " " and 0 < last.count(header.separator.encode()) < max(header.positions.values()):
        raise UnreadableError(f"it ends in the middle of line {lines_before + lines}: is the file cut short?")


def _check_quotes(rows: bytes, header: _Header, lines_before: int) -> None:
    """A note may run over several lines, but a stray quotation mark takes in whole rows, up to the next one."""
    reader = csv.reader(io.StringIO(rows.decode()), delimiter=header.separator, skipinitialspace=True)
    separator, line = header.separator.strip(" ") or None, lines_before + 1
    with suppress(csv.Error):  # a cell of over 128 kB
        for cells in reader:
            if any("\n" in cell and len(cell.split(separator)) >= len(header.cells) for cell in cells):
                break
            line = lines_before + reader.line_num + 1
        else:
            return
    raise UnreadableError(f"line {line} opens a quotation mark that takes in the rows after it: close or remove it")


def _split_rows(rows: bytes, header: _Header, lines_before: int) -> Iterator[pd.DataFrame]:
    """A few at a time, since until they are packed the cells take ten times the memory of the file."""
    width = len(header.cells)
    # Text is packed only in the columns that we know, since packing takes as long as splitting.
    types = dict.fromkeys(range(width + _SPARE_COLUMNS), "object") | dict.fromkeys(header.positions.values(), "str")
    # A first row of our own fixes the width, with spare columns for separators that trail a row.
    ruler = header.separator.join("x" * (width + _SPARE_COLUMNS)).encode()
    try:
        for cells in pd.read_csv(
            io.BytesIO(ruler + b"\n" + rows),
            sep=r"\s+" if header.separator == " " else header.separator,
            header=None,
            names=range(width + _SPARE_COLUMNS),
            index_col=False,
            dtype=types,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=_CELLS_AT_ONCE // width,
        ):
            yield cells.set_axis(pd.Index(cells.index + lines_before, name="line")).loc[lines_before + 1 :]
    except ValueError as error:
        fault = re.sub(r"(?<=line )\d+|(?<=row )\d+", lambda found: str(int(found[0]) + lines_before - 1), str(error))
        raise UnreadableError(f"a row does not fit the header's {width} columns: {fault.strip()}") from error


def _known_cells(cells: pd.DataFrame, header: _Header) -> pd.DataFrame:
    width = len(header.cells)
    if (spilling := cells.index[cells.iloc[:, width:].any(axis=1)]).size:
        raise UnreadableError(f"line {spilling[0]} has more than the header's {width} columns")
    if header.separator == " " and (short := cells.index[(cells[0] != "") & (cells[width - 1] == "")]).size:
        raise UnreadableError(f"line {short[0]} has fewer than {width} values, and spaces do not show which is missing")
    frame = pd.DataFrame({name: cells[position].str.strip() for name, position in header.positions.items()})
    headings = [header.cells[position].strip() for position in header.positions.values()]
    may_be_headers = frame[frame.isin(headings).sum(axis=1) > min(len(headings) - 1, 1)]
    if (changed := may_be_headers.index[(may_be_headers != headings).any(axis=1)]).size:
        raise UnreadableError(f"line {changed[0]} starts a table with other columns: give each table its own file")
    is_row = (frame != "").any(axis=1) & ~frame.index.isin(may_be_headers.index)
    return with_headings(frame[is_row], header.cells, header.positions)
