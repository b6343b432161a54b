"""Avro's whole numbers. The walk compiles this; containers call it as it stands, and so need no numba."""

import numpy as np
from numpy.typing import NDArray

_MAX_BITS = 70


def read_long(data: bytes | NDArray[np.uint8], at: int) -> tuple[int, int]:
    """A zigzag varint and the position after it, which is past the end if the varint is cut short or too long."""
    bits = shift = 0
    while shift < _MAX_BITS and 0 <= at < len(data):
        byte = int(data[at])
        bits |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFFFFFFFFFFFFFF) ^ -(bits & 1), at
    return 0, len(data) + 1
