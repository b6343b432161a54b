"""FITS tables, VOTable, IPAC, ECSV and the journals' machine-readable tables, which astropy reads."""

import html
import io
import re
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.parquet import check_inflation
from rochelobe.schemas.text import decode_text

_BYTES_PER_CHARACTER = 4  # and astropy gives every row of a text column the width of the longest
# Astropy would fetch a linked stream, and make room for as many rows as the file claims.
_UNTRUSTED_ATTRIBUTES = (b"href", b"nrows")
_PLAIN_CELL = r"^>(?P<text>[^<]*)</TD>|^ */>"
_PLAIN_INTEGER = r"(?:0|-?[1-9]\d*)?"
_ARRAY_SIZE = re.compile(rb"""arraysize\s*=\s*["'](\d{1,18})""")


def read_ascii(data: bytes, format_name: str) -> Any:
    from astropy.table import Table

    check_inflation(_BYTES_PER_CHARACTER * max(map(len, io.BytesIO(data))) * data.count(b"\n"), len(data))
    return Table.read(decode_text(data).splitlines(), format=f"ascii.{format_name}", guess=False)


def read_votable(data: bytes, vocabulary: Vocabulary) -> Any:
    """Astropy takes a microsecond or two over each cell, so it is left only the header if the rows are plain."""
    from astropy.table import Table

    width = sum(map(int, _ARRAY_SIZE.findall(data)))
    check_inflation(_BYTES_PER_CHARACTER * width * (data.count(b"<TR") + 1), len(data))
    for name in _UNTRUSTED_ATTRIBUTES:
        data = re.sub(rb"%b(?<=\b%b)(?=\s*=)" % (name, name), b"ignored_" + name, data)
    read = partial(Table.read, format="votable", use_names_over_ids=True)
    start, end = data.find(b"<TABLEDATA>"), data.find(b"</TABLEDATA>")
    if 0 < start < end and b"null=" not in data[:start] and data.find(b"<!", start, end) < 0:
        header = read(io.BytesIO(data[:start] + b"<TABLEDATA>" + data[end:]))
        with suppress(ValueError):
            return _plain_cells(data[start:end], list(header.itercols()), vocabulary)
    return read(io.BytesIO(data))


def _plain_cells(rows: bytes, fields: list[Any], vocabulary: Vocabulary) -> dict[str, Any]:
    """The known columns as floats or text, and None for the rest. Raises ValueError unless their cells are plain."""
    columns = dict.fromkeys(field.name if field.unit is None else f"{field.name} [{field.unit}]" for field in fields)
    headings, width = list(columns), len(fields)
    cells = pc.split_pattern(pa.array([rows], pa.large_binary()).cast(pa.large_string()), "<TD").values[1:]
    ends = np.flatnonzero(pc.match_substring(cells, "</TR>"))
    if not len(cells) == len(ends) * width > 0 or (ends % width != width - 1).any():
        raise ValueError("the rows do not fit the header")
    for at in vocabulary.required_positions(headings).values():
        found, field = pc.extract_regex(cells.take(ends - (width - 1 - at)), _PLAIN_CELL), fields[at]
        if found.null_count or field.ndim > 1 or (field.dtype == object and "_votable_string_dtype" not in field.meta):
            raise ValueError("a cell is not plain")
        text = found.field(0).to_pandas().str.strip()
        if field.dtype.kind in "iu" and not text.str.fullmatch(_PLAIN_INTEGER).all():
            raise ValueError("an integer is not plain")
        text = text.map(html.unescape) if text.str.contains("&", regex=False).any() else text
        text = text.mask((text == "") | ((text == "?") & (field.dtype == bool)))
        columns[headings[at]] = text.astype(field.dtype) if field.dtype.kind == "f" else text
    return columns


def read_fits(data: bytes, vocabulary: Vocabulary) -> Any:
    """The one that has the needed columns, or else the first of all, with the primary header's keywords too."""
    from astropy.io import fits
    from astropy.table import Table

    units = fits.open(io.BytesIO(data))
    tables = [unit for unit in units if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
    if not tables:
        raise UnreadableError("it holds no table")
    chosen, *others = [unit for unit in tables if vocabulary.positions(unit.columns.names)] or tables[:1]
    if others:
        raise UnreadableError(f"{1 + len(others)} of its tables have the columns: give each table its own file")
    has_astropy_times = chosen.header.get("JDREF") == 0 and "TREFPOS" in chosen.header
    table = Table.read(chosen, unit_parse_strict="silent", mask_invalid=False, astropy_native=has_astropy_times)
    table.meta = {**units[0].header, **table.meta}
    return table
