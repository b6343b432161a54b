"""Just enough of FITS to read survey spectra, many times faster than a general parser.

A keyword is parsed only when it is asked for, and arrays are views of the file's bytes. The standard's rarer
forms, and headers that bend it, are first rewritten by astropy.
"""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.archives import ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO
from rochelobe.schemas.errors import UnreadableError

FITS_MAGIC = b"SIMPLE"
EXTENSION_MAGIC = b"XTENSION"
KEYWORD_BYTES = 8
CARD_BYTES = 80
BLOCK_BYTES = 2880
MAX_CARDS = 100_000
CARDS_AT_A_TIME = 144  # a LAMOST header
END_KEYWORD = b"END     "
MAX_AXES = 999
MAX_COLUMNS = 999
MAX_REWRITTEN_UNITS = 100
IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
COLUMN_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
COLUMN_BITS = dict(zip("XLBAIJEKDCPMQ", (1, 8, 8, 8, 16, 32, 32, 64, 64, 64, 64, 128, 128), strict=True))
VALUE = re.compile(rb" *= *(?:'([^']*(?:''[^']*)*)'|([^/]*))")
COLUMN_FORM = re.compile(rf"(\d*)([{''.join(COLUMN_BITS)}])")
IMPOSSIBLE_COUNT = re.compile(rb"(NAXIS|TFIELDS) *= *\+?0*[1-9]\d{3}", re.IGNORECASE)  # astropy would make room for it


class IrregularError(UnreadableError):
    """Not plain FITS: `rewritten` may make it so."""


class Header(NamedTuple):
    data: bytes
    start: int
    keywords: bytes  # of each card in turn, in upper case

    def text(self, keyword: str) -> str | None:
        if (card := _find_card(self.keywords, keyword.ljust(KEYWORD_BYTES).encode())) is None:
            return None
        start = self.start + card * CARD_BYTES
        value = VALUE.match(self.data, start + KEYWORD_BYTES, start + CARD_BYTES)
        return (value and (value[1] or value[2] or b"").decode("latin-1").strip()) or None

    def number(self, keyword: str) -> float | None:
        """None if the keyword is absent or is not a finite number."""
        try:
            value = float((self.text(keyword) or "nan").upper().replace("D", "E"))
        except ValueError:
            return None
        return value if math.isfinite(value) else None

    def integer(self, keyword: str, lowest: int = 0, highest: float = math.inf) -> int:
        value = self.number(keyword)
        if value is None or not value.is_integer() or not lowest <= value <= highest:
            raise IrregularError(f"garbled FITS header: {keyword} is {self.text(keyword) or 'missing'!r}")
        return int(value)


class Hdu(NamedTuple):
    header: Header
    bitpix: int
    shape: tuple[int, ...]
    data: memoryview

    @property
    def is_table(self) -> bool:
        return (self.header.text("XTENSION") or "IMAGE").upper() != "IMAGE"

    def image(self) -> NDArray[Any]:
        if not self.data or (self.header.start and self.is_table):
            raise IrregularError("an image is missing from the FITS file")
        pixels = np.frombuffer(self.data, IMAGE_TYPES[self.bitpix]).reshape(self.shape)
        return self._scaled(pixels, "BSCALE", "BZERO", "BLANK")

    def titles(self) -> list[str]:
        """Of a table's columns, in upper case."""
        numbers = range(1, self.header.integer("TFIELDS", highest=MAX_COLUMNS) + 1)
        return [(self.header.text(f"TTYPE{number}") or "").upper() for number in numbers]

    def column(self, name: str) -> NDArray[Any]:
        """A numeric column of a binary table, with its rows laid end to end."""
        if self.header.text("XTENSION") != "BINTABLE" or len(self.shape) != 2 or self.bitpix != 8 or not self.data:
            raise IrregularError(f"the table that should hold {name} is missing or empty")
        rows = np.frombuffer(self.data, "u1").reshape(self.shape)
        start = 0
        for number in range(1, self.header.integer("TFIELDS", highest=MAX_COLUMNS) + 1):
            form = COLUMN_FORM.match(self.header.text(f"TFORM{number}") or "")
            end = start + math.ceil(int(form[1] or 1) * COLUMN_BITS[form[2]] / 8) if form else 0
            if not form or end > rows.shape[1]:
                raise IrregularError(f"garbled FITS header: TFORM{number} does not fit the table")
            if (self.header.text(f"TTYPE{number}") or "").upper() == name and form[2] in COLUMN_TYPES:
                values = rows[:, start:end].ravel().view(COLUMN_TYPES[form[2]])
                return self._scaled(values, f"TSCAL{number}", f"TZERO{number}", f"TNULL{number}")
            start = end
        raise IrregularError(f"the FITS table has no numeric column {name}")

    def _scaled(self, values: NDArray[Any], scale_keyword: str, zero_keyword: str, null_keyword: str) -> NDArray[Any]:
        if values.dtype.kind != "f" and (is_null := values == self.header.number(null_keyword)).any():
            values = np.where(is_null, np.nan, values)
        scale, zero = self.header.number(scale_keyword) or 1.0, self.header.number(zero_keyword) or 0.0
        return values if (scale, zero) == (1, 0) else values * scale + zero


class FitsFile:
    """Units that are never asked for are not looked at, so they may be damaged or missing."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._unread = _read_hdus(data)
        self.primary = next(self._unread)
        self._read = [self.primary]

    def units(self) -> Iterator[Hdu]:
        yield from self._read[:]
        for hdu in self._unread:
            self._read.append(hdu)
            yield hdu

    @property
    def first_extension(self) -> Hdu:
        for hdu in islice(self.units(), 1, 2):
            return hdu
        raise UnreadableError("truncated or garbled FITS file: nothing follows its first header")

    def keywords(self, hdu: Hdu) -> Callable[[str], str | None]:
        """A unit's own, or else the file's."""
        return lambda keyword: hdu.header.text(keyword) or self.primary.header.text(keyword)


def _read_hdus(data: bytes) -> Iterator[Hdu]:
    start = 0
    while start == 0 or (start < len(data) and EXTENSION_MAGIC.startswith(data[start : start + KEYWORD_BYTES].upper())):
        header = _read_header(data, start)
        if start and header.text("ZIMAGE") == "T":
            raise IrregularError("garbled FITS file: its compressed image cannot be inflated")
        bitpix = header.integer("BITPIX", lowest=min(IMAGE_TYPES))
        if bitpix not in IMAGE_TYPES:
            raise IrregularError(f"garbled FITS header: BITPIX is {bitpix}")
        axes = range(header.integer("NAXIS", highest=MAX_AXES), 0, -1)
        shape = tuple(header.integer(f"NAXIS{axis}") for axis in axes)
        first = _whole_blocks(start + (len(header.keywords) // KEYWORD_BYTES + 1) * CARD_BYTES)
        last = first + (math.prod(shape) * abs(bitpix) // 8 if shape else 0)
        if last > len(data):
            raise UnreadableError(f"truncated FITS file: it has {len(data)} bytes, fewer than its headers describe")
        yield Hdu(header, bitpix, shape, memoryview(data)[first:last])
        start = _whole_blocks(last + max(int(header.number("PCOUNT") or 0), 0))


def rewritten(data: bytes) -> bytes | None:
    """As plain FITS: standard cards, images inflated, and binary columns of fixed width. None if astropy cannot."""
    from astropy.io import fits

    if IMPOSSIBLE_COUNT.search(data):
        return None
    room_bytes = max(ALWAYS_ALLOWED_BYTES, MAX_COMPRESSION_RATIO * len(data))
    plain, stream = fits.HDUList(), io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(data)) as hdus:
            for hdu in islice(hdus, MAX_REWRITTEN_UNITS):
                # Every row of a table may point at its whole heap.
                room_bytes -= abs(hdu.size) + abs(hdu.header.get("PCOUNT", 0) * hdu.header.get("NAXIS2", 0))
                if room_bytes < 0:
                    return None
                hdu.verify("silentfix+ignore")
                if hdu.is_image:
                    plain.append((fits.ImageHDU if plain else fits.PrimaryHDU)(hdu.data, hdu.header))
                    continue
                plain.append(fits.BinTableHDU(_fixed_width(hdu), hdu.header))
                plain[-1].header.update({f"TUNIT{n}": unit for n, unit in enumerate(hdu.columns.units, 1) if unit})
            plain.writeto(stream, output_verify="silentfix+ignore")
    except Exception:  # its parsers raise every kind, and the caller's own complaint is the clearer
        return None
    return stream.getvalue()


def _fixed_width(hdu: Any) -> Any:
    """The table as it is, or as one row if its rows vary in length."""
    from astropy.table import Table

    columns = [np.asarray(hdu.data[name]) for name in hdu.columns.names]
    if any(column.dtype == object for column in columns):
        columns = [np.hstack(list(column))[None] for column in columns]
    return Table(columns, names=hdu.columns.names)


def _read_header(data: bytes, start: int) -> Header:
    n_cards = min((len(data) - start) // CARD_BYTES, MAX_CARDS)
    column = np.ndarray(n_cards, f"S{KEYWORD_BYTES}", data, start, (CARD_BYTES,))
    parts: list[bytes] = []
    for first in range(0, n_cards, CARDS_AT_A_TIME):
        part = column[first : first + CARDS_AT_A_TIME].tobytes().upper().replace(b"\0", b" ")
        if (last := _find_card(part, END_KEYWORD)) is not None:
            return Header(data, start, b"".join([*parts, part[: last * KEYWORD_BYTES]]))
        parts.append(part)
    raise IrregularError("truncated or garbled FITS file: a header has no END card")


def _find_card(keywords: bytes, keyword: bytes) -> int | None:
    found = keywords.find(keyword)
    while found > 0 and found % KEYWORD_BYTES:
        found = keywords.find(keyword, found + 1)
    return None if found < 0 else found // KEYWORD_BYTES


def _whole_blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES
