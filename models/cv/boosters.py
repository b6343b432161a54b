"""LightGBM's saved models, run without it. The tests hold them to its own answers.

Importing LightGBM takes as long as classifying 3,000 spectra, and it scores a batch six times more slowly.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rochelobe.models.cv.trees import Trees, raw_scores, shap_values
from rochelobe.schemas.arrays import Floats
from rochelobe.schemas.errors import RochelobeError

_OTHER_KINDS = re.compile(r"\n(?:is_linear=1|num_cat=[1-9]|average_output)")
_BLANKS_GO_LEFT, _ZERO_IS_BLANK, _NAN_IS_BLANK = 2, 4, 8  # bits of a split's decision_type


class Booster:
    """A model with one output, numeric splits and constant leaves, as `rochelobe retrain` makes them."""

    def __init__(self, path: Path) -> None:
        try:
            text = path.read_text(encoding="utf-8")
            self.feature_names = text.partition("\nfeature_names=")[2].partition("\n")[0].split()
            self._trees = _read_trees(text, len(self.feature_names))
        except (OSError, ValueError) as error:
            raise RochelobeError(f"{path} cannot be read as a LightGBM model: {error}") from error

    def scores(self, table: NDArray[Any]) -> Floats:
        """The raw score of each row."""
        return raw_scores(self._trees, self._checked(table.T))

    def contributions(self, row: NDArray[Any]) -> Floats:
        """The SHAP value of each feature."""
        return shap_values(self._trees, self._checked(row))

    def _checked(self, features: NDArray[Any]) -> Floats:
        if len(features) != len(self.feature_names):
            raise RochelobeError(f"the model takes {len(self.feature_names)} features, not {len(features)}")
        return np.ascontiguousarray(features, float)


def _read_trees(text: str, n_features: int) -> Trees:
    """The loops check no index, so every one is checked here."""

    def field(name: str, kind: type, size: int | None = None) -> NDArray[Any]:
        values: NDArray[Any] = np.fromstring(" ".join(re.findall(rf"\n{name}=(.*)", text)).strip(), kind, sep=" ")
        if size not in (None, len(values)):
            raise ValueError(f"its {name} has {len(values)} values, not {size}")
        return values

    if "\nend of trees" not in text or not (n_leaves := field("num_leaves", int)).size:
        raise ValueError("it is cut short, or is another kind of file")
    if (n_outputs := field("num_class", int, 1)[0]) != 1:
        raise ValueError(f"it has {n_outputs} outputs")
    leaves = [field(name, float, n_leaves.sum()) for name in ("leaf_count", "leaf_value")]
    n_splits = (n_leaves - 1).repeat(n_leaves - 1)  # of each split's tree
    feature, kinds, left, right = (
        field(name, int, len(n_splits)) for name in ("split_feature", "decision_type", "left_child", "right_child")
    )
    threshold, split_count = (field(name, float, len(n_splits)) for name in ("threshold", "internal_count"))
    if _OTHER_KINDS.search(text) or (kinds & _ZERO_IS_BLANK).any():
        raise ValueError("it has categories, linear leaves, averaged trees or zeros for blanks")
    own = np.arange(len(n_splits)) - np.cumsum(n_leaves - 1).repeat(n_leaves - 1) + n_splits
    children = np.array([left, right])
    is_linked = np.where(children < 0, ~children <= n_splits, (own < children) & (children < n_splits))
    if not (is_linked & (feature >= 0) & (feature < n_features)).all():
        raise ValueError("a tree is damaged")
    is_nan_left = np.where(kinds & _NAN_IS_BLANK, kinds & _BLANKS_GO_LEFT > 0, threshold >= 0)
    return Trees(n_leaves, feature, threshold, is_nan_left, left, right, split_count, *leaves)
