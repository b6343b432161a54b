"""Boosted trees as arrays: the score of a row, and each feature's share in it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rochelobe.schemas.arrays import Bools, Floats, Ints
from rochelobe.schemas.loops import inner, loop

_Leaves = NDArray[np.int32]


class Trees(NamedTuple):
    """Each array holds one tree after another, a split before its children. As in the file, the child ~n is leaf n."""

    n_leaves: Ints
    feature: Ints
    threshold: Floats
    is_nan_left: Bools
    left: Ints
    right: Ints
    split_count: Floats  # of the rows in training that reached it
    leaf_count: Floats
    leaf_value: Floats


def raw_scores(trees: Trees, columns: Floats) -> Floats:
    """Each split is tried on a whole batch at once, which suits the vector units."""
    most, scores = trees.n_leaves.max(), np.zeros(columns.shape[1])
    # For each split and row, the leaf that the row reaches from there. Counted from the end, leaves reach themselves.
    reached = np.zeros((2 * most, len(scores)), np.int32)
    reached[most:] = np.arange(most)[::-1, None]
    _add_scores(trees, columns, reached, scores)
    return scores


def shap_values(trees: Trees, row: Floats) -> Floats:
    """A leaf's weight is a product over the features on its path. A known feature gives 1 or 0, as the row follows its
    splits or not, and an unknown one the share of training that did. A feature's Shapley value is its effect on that
    product, integrated as the chance that each of the others is known goes from 0 to 1.
    """
    points, weights = np.polynomial.legendre.leggauss(trees.n_leaves.max() // 2 + 1)  # exact for the longest path
    shares = np.zeros(len(row))
    _add_shares(trees, row, (points + 1) / 2, weights / 2, shares)
    return shares


@inner
def _goes_left(value: float, threshold: float, is_nan_left: bool) -> bool:
    return (value <= threshold) | (np.isnan(value) & is_nan_left)  # type: ignore[no-any-return]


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
        root = 0 if n_leaves > 1 else ~0
        for row in range(len(scores)):
            scores[row] += trees.leaf_value[first_leaf + reached[root, row]]
        first_split, first_leaf = first_split + n_leaves - 1, first_leaf + n_leaves


@inner
def _choose(values: Floats, threshold: float, is_nan_left: bool, lefts: _Leaves, rights: _Leaves, own: _Leaves) -> None:
    for row in range(len(values)):
        left, right = lefts[row], rights[row]
        own[row] = left if _goes_left(values[row], threshold, is_nan_left) else right


@loop
def _add_shares(trees: Trees, row: Floats, points: Floats, weights: Floats, shares: Floats) -> None:
    known, unknown, path = np.ones(len(row)), np.ones(len(row)), np.empty(len(row), np.int64)
    is_on_path, product = np.zeros(len(row), np.bool_), np.empty(len(points))
    first_split = first_leaf = 0
    for n_leaves in trees.n_leaves:
        parent = np.full(2 * n_leaves, -1)
        for split in range(n_leaves - 1):
            parent[trees.left[first_split + split]] = parent[trees.right[first_split + split]] = split
        for leaf in range(n_leaves):
            node, count, length = ~leaf, trees.leaf_count[first_leaf + leaf], 0
            while parent[node] >= 0:
                at = first_split + parent[node]
                feature = trees.feature[at]
                if not is_on_path[feature]:
                    is_on_path[feature], path[length] = True, feature
                    length += 1
                is_left = _goes_left(row[feature], trees.threshold[at], trees.is_nan_left[at])
                known[feature] *= is_left == (trees.left[at] == node)
                unknown[feature] *= count / trees.split_count[at]
                node, count = parent[node], trees.split_count[at]
            for point in range(len(points)):
                product[point] = trees.leaf_value[first_leaf + leaf] * weights[point]
            for feature in path[:length]:
                for point in range(len(points)):
                    product[point] *= unknown[feature] + points[point] * (known[feature] - unknown[feature])
            for feature in path[:length]:
                gain, total = known[feature] - unknown[feature], 0.0
                for point in range(len(points)):
                    total += product[point] / (unknown[feature] + points[point] * gain)
                shares[feature] += gain * total if gain else 0
                known[feature], unknown[feature], is_on_path[feature] = 1, 1, False
        first_split, first_leaf = first_split + n_leaves - 1, first_leaf + n_leaves
