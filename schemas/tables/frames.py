"""A table in any format that we know into a frame with tidy column names, and its cells into numbers."""

import codecs
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.tables import broker_exports, parquet
from rochelobe.schemas.tables.astropy_files import astropy_format, read_astropy_file
from rochelobe.schemas.tables.delimited import PADDING, read_delimited
from rochelobe.schemas.tables.headings import Vocabulary
from rochelobe.schemas.tables.python_tables import frame_of

IsComplete = Callable[[Collection[str]], bool]  # whether these of our names are enough

BLANKS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "<na>", "indef", "untrusted")

_PLAIN_NUMBER = r"(?i)[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|inf|infinity)"
_SIGNATURE_BYTES = 1 << 14
_JSON_START = re.compile(rb'(\xff\xfe)?[\s\0]*(\[[\s\0]*[{\]]|\{[\s\0]*["}])')  # in UTF-16 too


def read_frame(
    data: bytes, names: Mapping[str, str], is_complete: IsComplete, unnamed: Sequence[str] = ()
) -> pd.DataFrame:
    """The columns that `names` knows, renamed by it. The index holds each row's line, or else its number.

    The keys of `names` are in lower case, letters and digits only; an earlier one wins over a later one.
    Rows of numbers under no known header take the names in `unnamed`.
    """
    return frame_in(data, Vocabulary(names, is_complete, unnamed))


def frame_in(data: bytes, vocabulary: Vocabulary) -> pd.DataFrame:
    start = data[:_SIGNATURE_BYTES].removeprefix(codecs.BOM_UTF8)
    if start.startswith(parquet.MAGIC):
        return parquet.read_parquet(data, vocabulary)
    if start.startswith(broker_exports.ZIP_MAGIC):
        return frame_of(broker_exports.read_zip(data), vocabulary)
    if _JSON_START.match(start):
        return frame_of(broker_exports.read_json(data), vocabulary)
    if format_name := astropy_format(start):
        return read_astropy_file(data, format_name, vocabulary)
    return next(read_delimited([data], vocabulary))


def is_delimited(start: bytes) -> bool:
    start = start[:_SIGNATURE_BYTES].removeprefix(codecs.BOM_UTF8)
    is_other = start.startswith((parquet.MAGIC, broker_exports.ZIP_MAGIC)) or _JSON_START.match(start)
    return not (is_other or astropy_format(start) or b"\0" in start)


def iter_frames(parts: Iterable[bytes], names: Mapping[str, str], is_complete: IsComplete) -> Iterator[pd.DataFrame]:
    """As `read_frame`, for text too large to hold at once. Each part ends with a line."""
    return read_delimited(parts, Vocabulary(names, is_complete))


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
    return np.array(pa.array(text).cast(pa.float64()))


def texts(column: "pd.Series[str]") -> "pd.Series[str]":
    return column.astype("str").fillna("").str.strip(PADDING)


def factorized(column: "pd.Series[str]") -> tuple[Ints, "pd.Index[str]"]:
    """For each row an index into the different texts, which are in order of first appearance and tidied only once."""
    index, found = pd.factorize(column.astype("str") if column.dtype == object else column, use_na_sentinel=False)
    tidy = texts(pd.Series(found)).str.replace("\N{NO-BREAK SPACE}", " ")
    merged, found = pd.factorize(tidy if tidy.str.isascii().all() else tidy.str.normalize("NFC"))
    return merged[index], found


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
