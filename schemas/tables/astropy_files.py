"""FITS tables, VOTable, IPAC, ECSV and the journals' machine-readable tables, which astropy reads."""

import io
import re
import warnings
from typing import Any

import pandas as pd

from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.parquet import check_inflation
from rochelobe.schemas.tables.python_tables import frame_of
from rochelobe.schemas.text import decode_text

_SIGNATURES = {
    "FITS": re.compile(rb"SIMPLE  ="),
    "MRT": re.compile(rb"(?s).*\nByte-by-byte Description of file"),
    "VOTable": re.compile(rb"\s*<.*<VOTABLE|\s*<VOTABLE", re.DOTALL),
    "ECSV": re.compile(rb"# %ECSV"),
    "IPAC": re.compile(rb"\\|(\|.*\n)+ +[^|\s]"),
}
_BYTES_PER_CHARACTER = 4
# Astropy would fetch a linked stream, and make room for as many rows as the file claims.
_UNTRUSTED_ATTRIBUTES = re.compile(rb"\b(href|nrows)(?=\s*=)")
_ARRAY_SIZE = re.compile(rb"""arraysize\s*=\s*["'](\d{1,18})""")


def astropy_format(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if signature.match(start)), None)


def read_astropy_file(data: bytes, format_name: str, vocabulary: Vocabulary) -> pd.DataFrame:
    from astropy.table import Table

    # Astropy gives every row of a text column the width of the longest.
    if format_name == "FITS":
        width, rows = 1, len(data) // _BYTES_PER_CHARACTER
    elif format_name == "VOTable":
        width, rows = sum(map(int, _ARRAY_SIZE.findall(data))), data.count(b"<TR") + 1
    else:
        width, rows = max(map(len, io.BytesIO(data))), data.count(b"\n")
    check_inflation(_BYTES_PER_CHARACTER * width * rows, len(data))
    try:
        with warnings.catch_warnings(action="ignore"):
            if format_name == "FITS":
                table = _fits_table(data, vocabulary)
            elif format_name == "VOTable":
                safe = io.BytesIO(_UNTRUSTED_ATTRIBUTES.sub(rb"ignored_\1", data))
                table = Table.read(safe, format="votable", use_names_over_ids=True)
            else:
                table = Table.read(decode_text(data).splitlines(), format=f"ascii.{format_name.lower()}", guess=False)
    except Exception as error:  # its parsers raise every kind
        raise UnreadableError(f"the {format_name} file cannot be read: {ascii(str(error))[:200]}") from error
    return frame_of(table, vocabulary)


def _fits_table(data: bytes, vocabulary: Vocabulary) -> Any:
    """The first that has the needed columns, or else the first of all, with the primary header's keywords too."""
    from astropy.io import fits
    from astropy.table import Table

    units = fits.open(io.BytesIO(data))
    tables = [unit for unit in units if isinstance(unit, fits.BinTableHDU | fits.TableHDU)]
    if not tables:
        raise ValueError("it holds no table")
    chosen = next((unit for unit in tables if vocabulary.positions(unit.columns.names)), tables[0])
    has_astropy_times = chosen.header.get("JDREF") == 0 and "TREFPOS" in chosen.header
    table = Table.read(chosen, unit_parse_strict="silent", mask_invalid=False, astropy_native=has_astropy_times)
    table.meta = {**units[0].header, **table.meta}
    return table
