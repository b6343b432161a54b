"""The one way in which numerical loops are compiled."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, cache on disk, and release the GIL. Arguments must be finite."""
    compiled = numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    return cast(Callable[P, R], compiled)
