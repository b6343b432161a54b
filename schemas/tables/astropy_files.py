"""FITS tables, VOTable, IPAC, ECSV and the journals' machine-readable tables, which astropy reads."""

import io
import re
from functools import partial
from typing import Any

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.parquet import check_inflation
from rochelobe.schemas.text import decode_text

_BYTES_PER_CHARACTER = 4  # and astropy gives every row of a text column the width of the longest
# Astropy would fetch a linked stream, and make room for as many rows as the file claims.
_UNTRUSTED_ATTRIBUTES = (b"href", b"nrows")
_ARRAY_SIZE = re.compile(rb"""arraysize\s*=\s*["'](\d{1,18})""")


def read_ascii(data: bytes, format_name: str) -> Any:
    from astropy.table import Table

    check_inflation(_BYTES_PER_CHARACTER * max(map(len, io.BytesIO(data))) * data.count(b"\n"), len(data))
    return Table.read(decode_text(data).splitlines(), format=f"ascii.{format_name}", guess=False)


def read_votable(data: bytes, vocabulary: Vocabulary) -> Any:
    """Parsing a cell is slow, so the header is read first, and then only the known columns. The rest are None."""
    from astropy.table import Table

    width = sum(map(int, _ARRAY_SIZE.findall(data)))
    check_inflation(_BYTES_PER_CHARACTER * width * (data.count(b"<TR") + 1), len(data))
    for name in _UNTRUSTED_ATTRIBUTES:
        data = re.sub(rb"%b(?<=\b%b)(?=\s*=)" % (name, name), b"ignored_" + name, data)
    read = partial(Table.read, format="votable", use_names_over_ids=True)
    start, end = data.find(b"<TABLEDATA>"), data.find(b"</TABLEDATA>")
    if not 0 < start < end:
        return read(io.BytesIO(data))
    names = read(io.BytesIO(data[:start] + b"<TABLEDATA>" + data[end:])).colnames
    known = sorted(set(vocabulary.required_positions(names).values()))
    columns = read(io.BytesIO(data), columns=known).itercols()
    return dict.fromkeys(names) | {names[at]: column for at, column in zip(known, columns, strict=True)}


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
