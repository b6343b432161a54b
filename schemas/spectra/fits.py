"""Just enough of FITS to read survey spectra, many times faster than a general parser.

A keyword is parsed only when it is asked for, and arrays are views of the file's bytes.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.errors import UnreadableError

FITS_MAGIC = b"SIMPLE  ="
EXTENSION_MAGIC = b"XTENSION="
KEYWORD_BYTES = 8
CARD_BYTES = 80
BLOCK_BYTES = 2880
MAX_CARDS = 100_000
CARDS_AT_A_TIME = 144  # a LAMOST header
END_KEYWORD = b"END     "
MAX_AXES = 999
MAX_COLUMNS = 999
IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
COLUMN_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
COLUMN_BITS = dict(zip("XLBAIJEKDCPMQ", (1, 8, 8, 8, 16, 32, 32, 64, 64, 64, 64, 128, 128), strict=True))
VALUE = re.compile(rb"= *(?:'((?:[^']|'')*)'|([^/]*))")
COLUMN_FORM = re.compile(rf"(\d*)([{''.join(COLUMN_BITS)}])")


@dataclass(frozen=True, slots=True)
class Header:
    data: bytes
    starts: dict[bytes, int]  # of each keyword's card

    def text(self, keyword: str) -> str | None:
        start = self.starts.get(keyword.ljust(KEYWORD_BYTES).encode())
        value = None if start is None else VALUE.match(self.data, start + KEYWORD_BYTES, start + CARD_BYTES)
        return (value and (value[1] or value[2] or b"").decode("latin-1").strip()) or None

    def number(self, keyword: str) -> float | None:
        """None if the keyword is absent or is not a finite number."""
        try:
            value = float((self.text(keyword) or "").replace("D", "E"))
        except ValueError:
            return None
        return value if math.isfinite(value) else None

    def integer(self, keyword: str, lowest: int = 0, highest: float = math.inf) -> int:
        value = self.number(keyword)
        if value is None or not value.is_integer() or not lowest <= value <= highest:
            raise UnreadableError(f"garbled FITS header: {keyword} is {self.text(keyword) or 'missing'!r}")
        return int(value)


@dataclass(frozen=True, slots=True)
class Hdu:
    header: Header
    bitpix: int
    shape: tuple[int, ...]
    data: memoryview

    def image(self) -> NDArray[Any]:
        if not self.data or self.header.text("XTENSION") not in (None, "IMAGE"):
            raise UnreadableError("an image is missing from the FITS file")
        pixels = np.frombuffer(self.data, IMAGE_TYPES[self.bitpix]).reshape(self.shape)
        return self._scaled(pixels, "BSCALE", "BZERO")

    def column(self, name: str) -> NDArray[Any]:
        """A numeric column of a binary table, whatever the case of its name, with its rows laid end to end."""
        if self.header.text("XTENSION") != "BINTABLE" or len(self.shape) != 2 or self.bitpix != 8 or not self.data:
            raise UnreadableError(f"the table that should hold {name} is missing or empty")
        rows = np.frombuffer(self.data, "u1").reshape(self.shape)
        start = 0
        for number in range(1, self.header.integer("TFIELDS", highest=MAX_COLUMNS) + 1):
            form = COLUMN_FORM.match(self.header.text(f"TFORM{number}") or "")
            end = start + math.ceil(int(form[1] or 1) * COLUMN_BITS[form[2]] / 8) if form else 0
            if not form or end > rows.shape[1]:
                raise UnreadableError(f"garbled FITS header: TFORM{number} does not fit the table")
            if (self.header.text(f"TTYPE{number}") or "").upper() == name and form[2] in COLUMN_TYPES:
                values = rows[:, start:end].ravel().view(COLUMN_TYPES[form[2]])
                return self._scaled(values, f"TSCAL{number}", f"TZERO{number}")
            start = end
        raise UnreadableError(f"the FITS table has no numeric column {name}")

    def _scaled(self, values: NDArray[Any], scale_keyword: str, zero_keyword: str) -> NDArray[Any]:
        scale, zero = self.header.number(scale_keyword) or 1.0, self.header.number(zero_keyword) or 0.0
        return values if (scale, zero) == (1, 0) else values * scale + zero


def read_hdus(data: bytes) -> Iterator[Hdu]:
    """The file's units in order. Those that the caller never asks for are not looked at."""
    start = 0
    while start == 0 or (start < len(data) and EXTENSION_MAGIC.startswith(data[start : start + len(EXTENSION_MAGIC)])):
        header = _read_header(data, start)
        bitpix = header.integer("BITPIX", lowest=min(IMAGE_TYPES))
        if bitpix not in IMAGE_TYPES:
            raise UnreadableError(f"garbled FITS header: BITPIX is {bitpix}")
        axes = range(header.integer("NAXIS", highest=MAX_AXES), 0, -1)
        shape = tuple(header.integer(f"NAXIS{axis}") for axis in axes)
        first = _whole_blocks(header.starts[END_KEYWORD] + CARD_BYTES)
        last = first + (math.prod(shape) * abs(bitpix) // 8 if shape else 0)
        if last > len(data):
            raise UnreadableError(f"truncated FITS file: it has {len(data)} bytes, fewer than its headers describe")
        yield Hdu(header, bitpix, shape, memoryview(data)[first:last])
        start = _whole_blocks(last + max(int(header.number("PCOUNT") or 0), 0))


def _read_header(data: bytes, start: int) -> Header:
    n_cards = min((len(data) - start) // CARD_BYTES, MAX_CARDS)
    column = np.ndarray(n_cards, f"S{KEYWORD_BYTES}", data, start, (CARD_BYTES,))
    keywords: list[bytes] = []
    for first in range(0, n_cards, CARDS_AT_A_TIME):
        keywords += (more := column[first : first + CARDS_AT_A_TIME].tolist())
        if END_KEYWORD in more:
            last = first + more.index(END_KEYWORD)
            backwards = range(start + last * CARD_BYTES, start - 1, -CARD_BYTES)  # so that the first of two cards wins
            return Header(data, dict(zip(keywords[last::-1], backwards, strict=True)))
    raise UnreadableError("truncated or garbled FITS file: a header has no END card")


def _whole_blocks(size: int) -> int:
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES
