"""The search's loops, which use one another across files and may reorder their sums. Arguments must be finite."""

from pathlib import Path

import numpy as np

from rochelobe.schemas.arrays import Floats32
from rochelobe.schemas.loops import Compiler

LANES = 16  # in the widest vector, which fills a cache line

_COMPILER = Compiler(Path(__file__).parent.glob("*.py"), fastmath=True)

kernel, part = _COMPILER.loop, _COMPILER.inner


@kernel
def work_rows(rows: int, count: int) -> Floats32:
    """Zeros in whole, aligned vectors. A loop's remainder is slow, and so is a load from two cache lines."""
    size = -(-count // LANES) * LANES
    spare = np.zeros(rows * size + LANES, np.float32)
    start = -np.int64(spare.ctypes.data) // spare.itemsize % LANES
    return spare[start : start + rows * size].reshape(rows, size)
