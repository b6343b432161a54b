"""LightGBM's models, run through its C library.

Its Python package imports scikit-learn, pandas and most of SciPy, which takes as long as classifying 3,000 spectra.
"""

import ctypes
import re
import runpy
import weakref
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.models.cv.trees import Trees, raw_scores, read_trees
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError

_MIN_BATCH = 32  # from which our own loop is well ahead, with the same scores
# As in LightGBM's c_api.h.
_DATA_TYPES = {np.dtype(np.float32): 0, np.dtype(np.float64): 1}
_RAW_SCORE, _CONTRIBUTIONS = 1, 3


class Booster:
    """A model with one output. It starts no threads, so a process that holds one can fork."""

    def __init__(self, path: Path) -> None:
        self._handle, n_classes = ctypes.c_void_p(), ctypes.c_int()
        try:
            # Told where each tree starts, LightGBM reads them on threads, and a fault there aborts the process.
            self._text = text = re.sub("\ntree_sizes=.*", "", path.read_text(encoding="utf-8")).encode()
            if b"end of trees" not in text:  # LightGBM would read past the end and crash
                raise ValueError("it is cut short, or is another kind of file")
            _call("BoosterLoadModelFromString", text, ctypes.byref(ctypes.c_int()), ctypes.byref(self._handle))
            weakref.finalize(self, _call, "BoosterFree", self._handle).atexit = False
            _call("BoosterGetNumClasses", self._handle, ctypes.byref(n_classes))
            if n_classes.value != 1:
                raise ValueError(f"it has {n_classes.value} outputs")
            self.feature_names = text.partition(b"\nfeature_names=")[2].partition(b"\n")[0].decode().split()
        except (OSError, ValueError) as error:
            raise RochelobeError(f"{path} cannot be read as a LightGBM model: {error}") from error

    def scores(self, table: NDArray[Any]) -> Floats:
        """The raw score of each row."""
        if len(table) >= _MIN_BATCH and table.shape[1] == len(self.feature_names) and self._trees:
            return raw_scores(self._trees, table)
        return self._predict(table, _RAW_SCORE, 1)[:, 0]

    def contributions(self, table: NDArray[Any]) -> Floats:
        """The SHAP value of each cell."""
        return self._predict(table, _CONTRIBUTIONS, len(self.feature_names) + 1)[:, :-1]

    @cached_property
    def _trees(self) -> Trees | None:
        return read_trees(self._text, len(self.feature_names))

    def _predict(self, table: NDArray[Any], kind: int, width: int) -> Floats:
        table, found = np.ascontiguousarray(table), np.empty((len(table), width))
        rows = (table.ctypes, _DATA_TYPES[table.dtype], *table.shape, True)
        every_tree = (0, -1)
        answer = (ctypes.byref(ctypes.c_int64()), found.ctypes)
        _call("BoosterPredictForMat", self._handle, *rows, kind, *every_tree, b"num_threads=1", *answer)
        return found


def _call(function: str, *arguments: object) -> None:
    if getattr(_library(), f"LGBM_{function}")(*arguments):
        raise ValueError(_library().LGBM_GetLastError().decode(errors="replace"))


@cache
def _library() -> Any:
    """Found by the package's own script, since where it lies depends on how it was installed."""
    package: Any = find_spec("lightgbm")
    library = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library
