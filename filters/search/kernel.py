"""The one way in which numerical loops are compiled."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba
from numba.extending import register_jitable

P = ParamSpec("P")
R = TypeVar("R")

# numba renews a cached loop when its own file changes, but not when a loop or constant that it uses from another does.
_EDITION = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk, and release the GIL. Arguments must be finite."""
    function.__qualname__ += f"_{_EDITION:08x}"  # it names the cache file
    compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    return cast(Callable[P, R], compiled)


def part(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a kernel. It can make no array, and so is spared counting references to any, and compiles quickly."""
    return cast(Callable[P, R], register_jitable(_nrt=False, fastmath=True, error_model="numpy")(function))
