"""FITS tables, VOTable, IPAC, ECSV and the journals' machine-readable tables, which astropy reads."""

import io
import re
import warnings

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
                table = Table.read(io.BytesIO(data), format="fits", unit_parse_strict="silent")
            elif format_name == "VOTable":
                safe = io.BytesIO(_UNTRUSTED_ATTRIBUTES.sub(rb"ignored_\1", data))
                table = Table.read(safe, format="votable", use_names_over_ids=True)
            else:
                table = Table.read(decode_text(data).splitlines(), format=f"ascii.{format_name.lower()}", guess=False)
    except Exception as error:  # its parsers raise every kind
        raise UnreadableError(f"the {format_name} file cannot be read: {ascii(str(error))[:200]}") from error
    return frame_of(table, vocabulary)
