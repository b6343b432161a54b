"""Compiled loops that keep the rules of floating point, so that NaN can stand for what is unknown."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from rochelobe.schemas.arrays import Floats

P = ParamSpec("P")
R = TypeVar("R")

# numba renews a cached loop when its own file changes, but not when this one does.
_EDITION = zlib.crc32(Path(__file__).read_bytes())


def loop(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk, and release the GIL. It may use only its own file and this one."""
    function.__qualname__ += f"_{_EDITION:08x}"  # it names the cache file
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    return cast(Callable[P, R], compiled)


def inner(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a loop. It can make no array, and so is spared counting references to any, and compiles quickly."""
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))


@inner
def ranked(values: Floats, rank: int) -> float:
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
