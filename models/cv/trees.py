"""A LightGBM model's trees as arrays. Each split is tried on a whole batch at once, which suits the vector units."""

import re
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.loops import inner, loop

_Leaves = NDArray[np.int32]

_RARER_KINDS = re.compile(rb"\n(?:is_linear=1|num_cat=[1-9]|average_output|num_leaves=1\b)")
_BLANKS_GO_LEFT, _ZERO_IS_BLANK, _NAN_IS_BLANK = 2, 4, 8  # bits of a split's decision_type


class Trees(NamedTuple):
    """The splits of each tree in turn, each before its children. As in the file, the child ~n is leaf n."""

    n_leaves: Ints
    feature: Ints
    threshold: Floats
    is_nan_left: Bools
    left: Ints
    right: Ints
    leaf_value: Floats


def read_trees(text: bytes, n_features: int) -> Trees | None:
    """None unless they are plain, with numeric splits and constant leaves, and whole."""

    def field(name: str, kind: type) -> NDArray[Any]:
        return np.fromstring(b" ".join(re.findall(rb"\n%b=(.*)" % name.encode(), text)), kind, sep=" ")

    kinds, threshold = field("decision_type", int), field("threshold", float)
    if _RARER_KINDS.search(text) or (kinds & _ZERO_IS_BLANK).any() or kinds.shape != threshold.shape:
        return None
    n_leaves, feature, left, right = (
        field(name, int) for name in ("num_leaves", "split_feature", "left_child", "right_child")
    )
    is_nan_left = np.where(kinds & _NAN_IS_BLANK, kinds & _BLANKS_GO_LEFT > 0, threshold >= 0)
    trees = Trees(n_leaves, feature, threshold, is_nan_left, left, right, field("leaf_value", float))
    n_splits = (n_leaves - 1).repeat(n_leaves - 1)
    if {len(part) for part in trees[1:-1]} != {len(n_splits)} or len(trees.leaf_value) != n_leaves.sum():
        return None
    is_sound = (feature >= 0) & (feature < n_features) & (np.maximum(left, right) < n_splits)
    return trees if (is_sound & (~np.minimum(left, right) <= n_splits)).all() and is_sound.size else None


def raw_scores(trees: Trees, table: NDArray[Any]) -> Floats:
    most, scores = trees.n_leaves.max(), np.zeros(len(table))
    # For each split and row, the leaf that the row reaches from there. Counted from the end, leaves reach themselves.
    reached = np.zeros((2 * most, len(table)), np.int32)
    reached[most:] = np.arange(most)[::-1, None]
    _add_scores(trees, np.ascontiguousarray(table.T, float), reached, scores)
    return scores


@loop
def _add_scores(trees: Trees, columns: Floats, reached: _Leaves, scores: Floats) -> None:
    """As three functions it is four times quicker: no references are counted, and `_choose` is vectorised."""
    _add_each_tree(trees, columns, reached, scores)


@inner
def _add_each_tree(trees: Trees, columns: Floats, reached: _Leaves, scores: Floats) -> None:
    first_split = first_leaf = 0
    for n_leaves in trees.n_leaves:
        for split in range(n_leaves - 2, -1, -1):
            at = first_split + split
            values, threshold, is_nan_left = columns[trees.feature[at]], trees.threshold[at], trees.is_nan_left[at]
            _choose(values, threshold, is_nan_left, reached[trees.left[at]], reached[trees.right[at]], reached[split])
        for row in range(len(scores)):
            scores[row] += trees.leaf_value[first_leaf + reached[0, row]]
        first_split, first_leaf = first_split + n_leaves - 1, first_leaf + n_leaves


@inner
def _choose(values: Floats, threshold: float, is_nan_left: bool, lefts: _Leaves, rights: _Leaves, own: _Leaves) -> None:
    for row in range(len(values)):
        left, right = lefts[row], rights[row]
        own[row] = left if (values[row] <= threshold) | (np.isnan(values[row]) & is_nan_left) else right
