"""A fitted tree as flat arrays, and what its tests and leaves mean."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined

TOLERANCE = 1e-6
"""Weights, gains and values closer than this are equal, so that rounding decides no tie."""
_TINY_TOLERANCE = 1e-3  # Relative, for thresholds that TOLERANCE would dwarf.


class Tree(NamedTuple):
    """A C4.5 tree. Node 0 is the root, and a node's children are consecutive and come after it.

    Attributes
    ----------
    n_branches : ndarray of shape (n_nodes,)
        0 at a leaf, where the next three fields mean nothing.
    first_child : ndarray of shape (n_nodes,)
        Where branch 0 leads.
    column : ndarray of shape (n_nodes,)
        The column that is tested.
    threshold : ndarray of shape (n_nodes,)
        The largest value that takes branch 0, or NaN for a branch per category.
    class_weights : ndarray of shape (n_nodes, n_classes)
        The training weight that reaches each node.
    n_nodes, n_leaves : int

    Examples
    --------
    >>> from csens import C45Classifier
    >>> C45Classifier().fit([[1], [2], [3], [4]], [0, 0, 1, 1]).tree_.n_branches.tolist()
    [2, 0, 0]
    """

    n_branches: np.ndarray
    first_child: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    class_weights: np.ndarray

    @property
    def n_nodes(self) -> int:
        return len(self.n_branches)

    @property
    def n_leaves(self) -> int:
        return int((self.n_branches == 0).sum())


@inlined
def branch_of(value: float, threshold: float) -> int:
    """The branch that a known value takes."""
    if np.isnan(threshold):
        return int(value)
    return int(value - threshold > min(TOLERANCE, _TINY_TOLERANCE * abs(threshold)))


@inlined
def copy_test(source: Tree, node: int, target: Tree, place: int) -> None:
    """Give `place` in `target` the test and the children of `node` in `source`."""
    target.n_branches[place] = source.n_branches[node]
    target.first_child[place] = source.first_child[node]
    target.column[place] = source.column[node]
    target.threshold[place] = source.threshold[node]


@inlined
def weight_and_errors(class_weights: np.ndarray) -> tuple[float, float]:
    """The weight of a leaf, and how much of it lies outside its heaviest class."""
    total = heaviest = 0.0
    for weight in class_weights:
        total += weight
        heaviest = max(heaviest, weight)
    return total, total - heaviest


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """The first class, along the last axis, that ties for the highest probability."""
    return np.argmax(probabilities > probabilities.max(-1, keepdims=True) - TOLERANCE, axis=-1)
