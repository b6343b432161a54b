"""Text with separators, as people save it, into a frame. We find the header; Arrow splits the rows."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from rochelobe.schemas.archives import MAX_COMPRESSION_RATIO
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import HIDDEN_IDS, TITLE, NoHeaderError, Vocabulary
from rochelobe.schemas.tables.names import LOOSE_IDS
from rochelobe.schemas.text import decode_text

MAX_TITLE_LINES = 1000
PADDING = ' \t\r\n\0"\N{NO-BREAK SPACE}\N{BYTE ORDER MARK}'

_MAX_LINE_BYTES = 1 << 16  # of those that are looked at for a header
_BLOCK_BYTES = 1 << 24
_SMALL_BLOCK_BYTES = 1 << 20
_SEPARATORS = (",", ";", "\t", "|", " ")
_COMMENT = r" *(?:#|%|//|```|[-=+|: ]*(?:---|===)[-=+|:,; \t]*$)"
_SPREADSHEET_ERROR = r"#(?:N/A|[A-Z/0]+[!?])"
_WHY_SHORT = "a cell is missing, or a second table needs its own file"
_NUMBER = re.compile(r"\s*[-+<>]?\.?\d[-+\d.,:eEDhdms°'\" ]*")
_UNIT = re.compile(r"(?i)\s*([(\[][^\d,]{1,20}[)\]]|d|days?|deg(rees)?|m?mag|[num]?jy|h:m:s|nm|um|angstroms?|å)\s*")
# With its offset and its unit, if they follow.
_WORD = re.compile(r'(?i)"([^"]*)"|(\S+(?:(?<=jd) ?[-+] ?\d{5}\S*)?(?: [(\[][^)\]]{0,40}[)\]])?)')


@dataclass(frozen=True, slots=True)
class _Header:
    separator: str
    cells: list[str]
    positions: dict[str, int]  # of our names
    line: int


def read_delimited(parts: Iterable[bytes], vocabulary: Vocabulary) -> Iterator[pd.DataFrame]:
    """Frames whose index holds each row's line. Each part ends with a line."""
    header, title, lines_before = None, "", 0
    for part in parts:
        rows = part if part.isascii() else decode_text(part).encode()
        rows = rows.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rows else rows
        start = 0
        if header is None:
            lines = list(islice(io.BytesIO(rows), MAX_TITLE_LINES))
            header = _find_header([line[:_MAX_LINE_BYTES].decode(errors="ignore") for line in lines], vocabulary)
            above = b"".join(lines[: header.line])
            title, start, lines_before = above.decode(), len(above), header.line
        n_lines = rows.count(b"\n", start)
        frame = _regular_rows(rows, start, header, lines_before, n_lines, vocabulary.numbers)
        if frame is None:
            frame = _known_cells(_split(rows, start, header, lines_before, n_lines), header, rows)
        frame.attrs |= {name: header.cells[at].strip() for name, at in header.positions.items()} | {TITLE: title}
        yield frame
        lines_before += n_lines


def _find_header(lines: list[str], vocabulary: Vocabulary) -> _Header:
    """The last line to name the columns before a row that fits it, since a title may mention them too."""
    header = misfit = None
    for number, line in enumerate(lines, 1):
        is_comment = re.match(_COMMENT, line)
        if is_comment and header and not lines[header.line - 1].lstrip().startswith(("#", "%", "//")):
            continue
        for separator in _SEPARATORS if re.search("[a-z]{2}", line, re.IGNORECASE) else ():
            cells = _cells(line.lstrip("#%/ "), separator)
            if (len(cells) > 1 or separator == ",") and (positions := vocabulary.positions(cells)):
                header = _Header(separator, cells, positions, number)
                break
        else:
            if header and line.strip() and not is_comment:
                for separator in (header.separator, *_SEPARATORS):
                    if len(row := _cells(line, separator)) == len(header.cells):
                        return _with_units(replace(header, separator=separator), row, number)
                if header.separator != " " and header.separator in line:
                    return header
                header, misfit = None, header
    if header := header or (misfit if misfit and misfit.separator != " " else None):
        return header
    for number, line in enumerate(lines if vocabulary.unnamed else ()):
        for separator in (*_SEPARATORS[1:], ","):  # a comma may be a decimal one
            row = _cells(line.partition(" #")[0], separator)
            if len(row) > 1 and all(_NUMBER.fullmatch(cell) and cell[-1] != "," for cell in row[:2]):
                names = vocabulary.unnamed[: len(row)]
                cells = [*names, *[""] * (len(row) - len(names))]
                return _Header(separator, cells, {name: at for at, name in enumerate(names)}, number)
    fault = f"none of its first {MAX_TITLE_LINES} lines names the columns that are needed"
    if misfit:
        fault = f"line {misfit.line} names {len(misfit.cells)} columns, but the next row does not fit them"
    raise NoHeaderError(fault + vocabulary.advice)


def _with_units(header: _Header, row: list[str], line: int) -> _Header:
    if any(map(_NUMBER.fullmatch, row)) or not any(map(_UNIT.fullmatch, row)):
        return header
    cells = [f"{cell} [{unit}]" if unit.strip(" -") else cell for cell, unit in zip(header.cells, row, strict=True)]
    return replace(header, cells=cells, line=line)


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(line.partition(" # ")[0])]
    with suppress(csv.Error):
        return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])
    return [line]


def _regular_rows(
    text: bytes, start: int, header: _Header, lines_before: int, n_lines: int, numbers: Collection[str]
) -> pd.DataFrame | None:
    """As a program writes them, with `numbers` read at once, in half the memory. None if any line is otherwise."""
    at = {name: str(position) for name, position in header.positions.items()}
    n_rows = n_lines + (not text.endswith(b"\n"))
    if header.separator == " " or not at.keys() & numbers or n_rows * len(header.cells) > len(text) - start:
        return None
    # Arrow's own pool and NumPy ask for huge pages, which on a virtual machine can cost more than the parsing.
    pool = pa.system_memory_pool()
    floats = {at[name]: np.frombuffer(pa.allocate_buffer(8 * n_rows, pool)) for name in at if name in numbers}
    words: dict[str, list[pa.Array]] = {column: [] for column in ("0", *at.values()) if column not in floats}
    repeating = {at[name]: pa.dictionary(pa.int32(), pa.string()) for name in ("object_id", "band") if name in at}
    types = dict.fromkeys(floats, pa.float64()) | dict.fromkeys(words, pa.large_string()) | repeating
    source, row = pa.BufferReader(memoryview(text)[start:]), 0
    try:
        for block in arrow_csv.open_csv(source, *_arrow_options(text, header, types, _SMALL_BLOCK_BYTES), pool):
            for column, values in floats.items():
                values[row : row + len(block)] = block[column]
            for column, parts in words.items():
                parts.append(block[column])
            row += len(block)
    except pa.ArrowInvalid:
        return None
    if not 0 < row == n_rows or np.logical_and.reduce([*map(np.isnan, floats.values())]).any():
        return None
    if any((pc.min(getattr(part, "dictionary", part)).as_py() or "0") < "0" for part in words.get("0", ())):
        return None  # perhaps a comment
    lines = pd.RangeIndex(lines_before + 1, lines_before + n_rows + 1, name="line")
    columns: dict[str, Any] = dict(floats)
    for column, parts in words.items():
        cells = pa.chunked_array(parts)
        columns[column] = (
            pd.array(cells.combine_chunks(pool), pd.ArrowDtype(cells.type))
            if column in repeating
            else cells.to_pandas().array
        )
    return pd.DataFrame({name: columns[column] for name, column in at.items()}, lines, copy=False)


def _split(text: bytes, start: int, header: _Header, lines_before: int, n_lines: int) -> pd.DataFrame:
    """The first column and the known ones, by position. The rows begin at `start`, and are not copied."""
    width = len(header.cells)
    if width * n_lines > max(_BLOCK_BYTES, MAX_COMPRESSION_RATIO * (len(text) - start) // 8):
        raise UnreadableError(f"its header has {width} columns, but its {n_lines} lines are nearly empty")
    if header.separator == " ":
        lines = io.BytesIO(text[start:])
        text, start = b"".join(b" ".join(line.partition(b" # ")[0].split()) + b"\n" for line in lines), 0
    rows = memoryview(text)[start:]
    misfits: dict[int, str] = {}

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        misfits[lines_before + row.number] = row.text
        return "skip"

    wanted = [str(position) for position in sorted({0, *header.positions.values()})]
    options = _arrow_options(text, header, dict.fromkeys(wanted, pa.large_string()), _BLOCK_BYTES, set_aside)
    try:
        cells = arrow_csv.read_csv(pa.BufferReader(rows or b"\n"), *options).to_pandas()
    except pa.ArrowInvalid as error:
        raise UnreadableError(f"it has a line or a quotation of over {_BLOCK_BYTES >> 20} MiB") from error
    if (n_rows := len(cells) + len(misfits)) < n_lines + (not text.endswith(b"\n", start)):
        _check_quotes(text[start:], header, lines_before)
    cells.index = pd.RangeIndex(lines_before + 1, lines_before + n_rows + 1).difference(list(misfits))
    if mended := {line: [row[int(at)] for at in wanted] for line, row in _mended(misfits, header, len(cells))}:
        cells = pd.concat([cells, pd.DataFrame(list(mended.values()), list(mended), wanted)]).sort_index()
    return pd.DataFrame(cells).rename(columns=int).rename_axis("line")


def _arrow_options(
    text: bytes, header: _Header, types: dict[str, pa.DataType], block_bytes: int, on_misfit: object = None
) -> tuple[arrow_csv.ReadOptions, arrow_csv.ParseOptions, arrow_csv.ConvertOptions]:
    """To read the columns in `types`, which are named for their positions."""
    names = [*map(str, range(len(header.cells)))]
    reading = arrow_csv.ReadOptions(use_threads=False, block_size=block_bytes, column_names=names)
    parsing = arrow_csv.ParseOptions(ignore_empty_lines=False, invalid_row_handler=on_misfit)
    parsing.delimiter, parsing.newlines_in_values = header.separator, b'"' in text
    wanted = {"include_columns": list(types), "column_types": types}
    return (
        reading,
        parsing,
        arrow_csv.ConvertOptions(check_utf8=False, null_values=[""], strings_can_be_null=True, **wanted),
    )


def _mended(misfits: dict[int, str], header: _Header, n_fitting: int) -> Iterator[tuple[int, list[str]]]:
    """Separators may trail a row, and most rows may leave out a last column of remarks. No other cell may be missing,
    since those after it would move under the wrong heading."""
    width, positions = len(header.cells), header.positions
    rows = {line: _cells(text, header.separator) for line, text in misfits.items() if not re.match(_COMMENT, text)}
    last_needed = max(position for name, position in positions.items() if not name.startswith("status"))
    is_habit = len(rows) > n_fitting and header.separator != " "
    usual_width = pd.Series(map(len, rows.values())).mode()[0] if is_habit else width
    for line, row in rows.items():
        if "".join(row[width:]).strip():
            raise UnreadableError(f"line {line} has more than the header's {width} columns")
        if len(row) < min(width, max(usual_width, last_needed + 1)) and "".join(row).strip():
            if positions.get("object_id") != 0 or "mag" not in positions:
                raise UnreadableError(f"line {line} has fewer than the header's {width} columns: {_WHY_SHORT}")
            row[1:] = ["(its row lacks a cell)"] * width  # which spoils only this star
        yield line, row + [""] * (width - len(row))


def _check_quotes(rows: bytes, header: _Header, lines_before: int) -> None:
    """A note may run over several lines, but a stray quotation mark takes in whole rows, up to the next one."""
    separator = header.separator.encode()
    for cell in re.finditer(rb'(?m)(?:^|(?<=%b))"(?:[^"]++|"")*+"?' % re.escape(separator), rows):
        if b"\n" in cell[0] and cell[0].count(separator) >= len(header.cells) - 1:
            line = lines_before + rows.count(b"\n", 0, cell.start()) + 1
            raise UnreadableError(f"line {line} opens a quotation mark that takes in the rows after it: close it")


def _known_cells(cells: pd.DataFrame, header: _Header, text: bytes) -> pd.DataFrame:
    """Without comments, rules, empty rows and repeats of the header."""
    first = cells[0]
    marked = first[first < "0"].str.lstrip()
    comments = marked[marked.str.match(_COMMENT) & ~marked.str.fullmatch(_SPREADSHEET_ERROR)]
    frame = pd.DataFrame({name: cells[position] for name, position in header.positions.items()})
    headings = [header.cells[position].strip(PADDING) for position in header.positions.values()]
    # Only a row whose most telling cell starts with no digit can be one of the others.
    telling = frame[next((name for name in ("mag", "ra", "flux") if name in frame), frame.columns[-1])]
    is_other = ~telling.between("0", ":").to_numpy()
    if len(comments) and len(comments) == (first > "").sum():  # so these number or name the rows
        comments = comments[~comments.str.match(r"#\w")]
    elif len(comments) and any(header.positions.get(name) == 0 for name in ("object_id", *LOOSE_IDS)):
        # An id such as #1 or "#A1", unless it is that of another row with a mark before it.
        is_own = comments.str.match(r"#\w") & ~comments.str[1:].isin(first.unique())
        measured = comments[is_own & comments.index.isin(first.index[~is_other])]
        quoted = measured[measured.isin([found.decode() for found in re.findall(rb'\n"(#[^"\n]*)"', text)])]
        comments = comments[~(is_own & (comments.str.match(r"#\d") | comments.isin(quoted)))]
        frame.attrs[HIDDEN_IDS] = "\n".join(measured[measured.duplicated() & measured.isin(comments)].unique())
    others = pd.DataFrame({name: column[is_other].fillna("").str.strip(PADDING) for name, column in frame.items()})
    others = others.drop(comments.index, errors="ignore")
    repeats = others[others.isin(headings).sum(axis=1) > min(len(headings) - 1, 1)]
    if (changed := repeats.index[(repeats != headings).any(axis=1)]).size:
        raise UnreadableError(f"line {changed[0]} starts a table with other columns: give each table its own file")
    is_empty = pd.DataFrame({name: column.str.strip("-=+:") == "" for name, column in others.items()}).all(axis=1)
    unwanted = comments.index.union(repeats.index).union(others.index[is_empty])
    return frame.drop(unwanted) if len(unwanted) else frame
