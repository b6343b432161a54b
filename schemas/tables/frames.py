"""A table in any format that we know into a frame with tidy column names, and its cells into numbers."""

import codecs
import json
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.errors import UnreadableError
from rochelobe.schemas.tables import parquet
from rochelobe.schemas.tables.astropy_files import read_ascii, read_fits, read_votable
from rochelobe.schemas.tables.broker_exports import read_zip
from rochelobe.schemas.tables.delimited import PADDING, read_delimited
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.python_tables import frame_of
from rochelobe.schemas.text import decode_text

BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>", "indef", "untrusted")

_PLAIN_NUMBER = r"(?i)[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"
_CELLS_AT_ONCE = 1 << 16
_SIGNATURE_BYTES = 1 << 14
_FORMATS: dict[str, tuple[bytes, Callable[[bytes, Vocabulary], Any]]] = {  # how each starts, and its reader
    "Parquet": (parquet.MAGIC, parquet.read_parquet),
    "zip": (rb"PK\x03\x04", lambda data, _: read_zip(data)),
    "JSON": (rb'(\xff\xfe)?[\s\0]*(\[[\s\0]*[{\]]|\{[\s\0]*["}])', lambda data, _: json.loads(decode_text(data))),
    "FITS": (rb"SIMPLE  =", read_fits),
    "MRT": (rb"(?s).*\nByte-by-byte Description of file", lambda data, _: read_ascii(data, "mrt")),
    "VOTable": (rb"(?s)\s*<.*<VOTABLE|\s*<VOTABLE", read_votable),
    "ECSV": (rb"# %ECSV", lambda data, _: read_ascii(data, "ecsv")),
    "IPAC": (rb"\\|(\|.*\n)+ +[^|\s]", lambda data, _: read_ascii(data, "ipac")),
}


def read_frame(data: bytes, names: Mapping[str, str], is_complete: Callable[[Collection[str]], bool]) -> pd.DataFrame:
    return frame_in(data, Vocabulary(names, is_complete))


def frame_in(data: bytes, vocabulary: Vocabulary) -> pd.DataFrame:
    """The columns that the vocabulary knows, by our names. The index holds each row's line, or else its number."""
    return next(frames_in(iter([data]), vocabulary))


def frames_in(parts: Iterator[bytes], vocabulary: Vocabulary) -> Iterator[pd.DataFrame]:
    """Of a file in parts that end with a line. Plain text gives a frame for each, and need not fit in memory."""
    first = next(parts, b"")
    start, parts = first[:_SIGNATURE_BYTES].removeprefix(codecs.BOM_UTF8), chain([first], parts)
    if not (name := next((name for name, (signature, _) in _FORMATS.items() if re.match(signature, start)), None)):
        return read_delimited([b"".join(parts)] if b"\0" in start else parts, vocabulary)  # UTF-16 cannot be cut
    try:
        with warnings.catch_warnings(action="ignore"):
            table = _FORMATS[name][1](b"".join(parts), vocabulary)
    except UnreadableError:
        raise
    except Exception as error:  # the libraries raise every kind
        raise UnreadableError(f"the {name} file is truncated or damaged: {ascii(str(error))[:200]}") from error
    return iter([frame_of(table, vocabulary)])


def numbers(column: "pd.Series[str]") -> tuple[Floats, Bools]:
    """The values, NaN where blank, and which cells hold something that is not a number."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
    with suppress(pa.ArrowInvalid):  # where every cell is plain, as the first few foretell
        if column.dtype == "str" and _floats(column.iloc[:100]).size:
            return _floats(column), np.zeros(len(column), bool)
    text = texts(column)
    with suppress(pa.ArrowInvalid):
        return _floats(text.mask(text == "")), np.zeros(len(column), bool)
    if not (is_plain := text.str.fullmatch(_PLAIN_NUMBER)).all() and text[~is_plain].str.contains(r"\d").any():
        text = text.str.replace("\N{MINUS SIGN}", "-").str.replace(r"\s+#.*", "", regex=True)
        text = _with_decimal_points(text.str.replace(r"(\d)[dD]([+-]\d+)$", r"\1e\2", regex=True))  # Fortran's exponent
        is_plain = text.str.fullmatch(_PLAIN_NUMBER)
    return _floats(text.where(is_plain)), (~is_plain & ~text.str.lower().isin(BLANKS)).to_numpy()


def _floats(text: "pd.Series[str]") -> Floats:
    """A part at a time, since fresh memory for all would cost as much as the parsing."""
    cells, values = pa.array(text), np.empty(len(text))
    for start in range(0, len(text), _CELLS_AT_ONCE):
        values[start : start + _CELLS_AT_ONCE] = cells[start : start + _CELLS_AT_ONCE].cast(pa.float64())
    return values


def texts(column: "pd.Series[str]") -> "pd.Series[str]":
    return column.astype("str").fillna("").str.strip(PADDING)


def factorized(column: "pd.Series[str]") -> tuple[Ints, "pd.Index[str]"]:
    """For each row an index into the different texts, which are in order of first appearance and tidied only once."""
    if str(column.dtype).startswith("dictionary<") and not column.hasnans:  # its codes need only be put in order
        chunks = pa.chunked_array(pa.array(column))
        cells = chunks.cast(pa.dictionary(pa.int32(), chunks.type.value_type)).combine_chunks()
        used = pd.unique(codes := np.asarray(cells.indices))
        ranks = np.zeros(len(cells.dictionary), np.intp)
        ranks[used] = np.arange(len(used))
        index, found = ranks[codes], cells.dictionary.take(used).to_pandas()
    else:
        index, found = pd.factorize(column.astype("str") if column.dtype == object else column, use_na_sentinel=False)
    tidy = texts(pd.Series(found)).str.replace("\N{NO-BREAK SPACE}", " ")
    merged, found = pd.factorize(tidy if tidy.str.isascii().all() else tidy.str.normalize("NFC"))
    return (index if len(found) == len(merged) else merged[index]), found


def _with_decimal_points(text: "pd.Series[str]") -> "pd.Series[str]":
    """The last of comma and point is the decimal mark. Where that may instead group thousands, the column decides."""
    text = text.str.replace("[ '\u2019\u00a0\u202f](\\d{3})", r"\1", regex=True)
    has_comma = text.str.contains(r",[^.]*$")
    if (may_group := text.str.fullmatch(r"[+-]?[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+)")).any():
        if text[~may_group].str.contains(r",\d{3}\.").any():
            has_comma &= ~may_group
        elif text[~may_group].str.contains(r"\.\d{3},").any():
            has_comma |= may_group
    return text.mask(has_comma, text.str.replace(".", "").str.replace(",", ".")).str.replace(",", "")
