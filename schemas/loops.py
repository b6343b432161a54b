"""How loops are compiled. By default they keep the rules of floating point, so that NaN can mean unknown."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from rochelobe.schemas.arrays import Floats, Floats32

P = ParamSpec("P")
R = TypeVar("R")


class Compiler:
    def __init__(self, shared_files: Iterable[Path] = (), fastmath: bool = False) -> None:
        """numba renews a cached loop when its own file changes, but must be told of any other that it uses."""
        self._edition = zlib.crc32(b"".join(path.read_bytes() for path in [Path(__file__), *sorted(shared_files)]))
        self._options = {"fastmath": fastmath, "error_model": "numpy"}

    def loop(self, function: Callable[P, R]) -> Callable[P, R]:
        """Compile on first use, cache on disk, and release the GIL."""
        function.__qualname__ += f"_{self._edition:08x}"  # it names the cache file
        compiled = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **self._options)(function)
        return cast(Callable[P, R], compiled)

    def inner(self, function: Callable[P, R]) -> Callable[P, R]:
        """A part of a loop. It can make no array, and so is spared counting references to any, and compiles quickly."""
        return cast(Callable[P, R], register_jitable(_nrt=False, **self._options)(function))


loop, inner = Compiler().loop, Compiler().inner


@inner
def ranked(values: Floats | Floats32, rank: int) -> float:
    """The value that sorting would put at this index. Reorders `values`, which hold no NaN."""
    low, high, dice = 0, len(values) - 1, len(values)
    while low < high:
        dice = (dice * 1103515245 + 12345) & 0x7FFFFFFF  # no shape of curve is always split badly
        pivot, left, right = values[low + (dice >> 4) % (high - low + 1)], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < rank else low, right if rank < left else high
    return values[rank]  # type: ignore[no-any-return]


@inner
def quantile(values: Floats, share: float) -> float:
    """As numpy's, but NaN if there are none. Reorders `values`."""
    if not len(values):
        return np.nan
    place = share * (len(values) - 1)
    below, part = ranked(values, int(place)), place - int(place)
    return (1 - part) * below + part * ranked(values, int(place) + 1) if part else below
