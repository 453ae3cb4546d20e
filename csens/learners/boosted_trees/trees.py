"""Trees as lists of splits, and sending rows through them."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined, kernel

_BLOCK_ROWS = 512


class Trees(NamedTuple):
    """T trees of up to L leaves, with O scores in each.

    All rows start in leaf 0. Split s moves the rows of leaf `source[s]` whose input `column[s]`
    exceeds `threshold[s]` to leaf s + 1. That has no branches, so a vector of rows moves at once.
    """

    source: np.ndarray  # [T, L − 1]
    column: np.ndarray  # [T, L − 1], or −1 after a tree's last split
    threshold: np.ndarray  # [T, L − 1]
    values: np.ndarray  # [T, O, L]

    @classmethod
    def blank(cls, n_trees: int, n_leaves: int, n_scores: int) -> "Trees":
        shape = n_trees, n_leaves - 1
        values = np.zeros((n_trees, n_scores, n_leaves), np.float32)
        return cls(
            np.zeros(shape, np.uint8), np.full(shape, -1, np.int32), np.zeros(shape, "f4"), values
        )

    def take(self, trees: slice | np.ndarray) -> "Trees":
        return Trees(*(field[trees] for field in self))

    def check(self, n_inputs: int, n_scores: int) -> None:
        """The kernel trusts these shapes and indices."""
        source, column, threshold, values = self
        if not (
            [field.dtype for field in self] == [np.uint8, np.int32, np.float32, np.float32]
            and source.ndim == 2
            and source.shape == column.shape == threshold.shape
            and values.shape == (len(source), n_scores, source.shape[1] + 1)
            and (column < n_inputs).all()
        ):
            raise ValueError("the boosted trees do not fit together")


@inlined
def move_rows(leaves: np.ndarray, source: int, target: int, values: np.ndarray, cut: float) -> None:
    old, new = np.uint8(source), np.uint8(target)
    for row in range(np.uintp(len(leaves))):
        leaf = leaves[row]
        leaves[row] = new if (leaf == old) & (values[row] > cut) else leaf


@inlined
def add_leaf_values(scores: np.ndarray, values: np.ndarray, leaves: np.ndarray) -> None:
    for k in range(len(values)):
        own, table = scores[k], values[k]
        for row in range(np.uintp(len(leaves))):
            own[row] += table[leaves[row]]


@kernel
def sum_trees(trees: Trees, X: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The scores [O, Q] of X[rows]."""
    scores = np.empty((trees.values.shape[1], len(rows)), np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        inputs = np.empty((X.shape[1], len(block)), np.float32)
        for i, row in enumerate(block):
            for column in range(X.shape[1]):
                inputs[column, i] = X[row, column]
        leaves, sums = np.empty(len(block), np.uint8), np.zeros((len(scores), len(block)), "f4")
        _sum_block(trees, inputs, leaves, sums)
        for k in range(len(scores)):
            for i in range(len(block)):
                scores[k, start + i] = sums[k, i]
    return scores


@inlined
def _sum_block(trees: Trees, inputs: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    for t in range(len(trees.values)):
        leaves[:] = 0
        for s, column in enumerate(trees.column[t]):
            if column < 0:
                break
            move_rows(leaves, trees.source[t, s], s + 1, inputs[column], trees.threshold[t, s])
        add_leaf_values(sums, trees.values[t], leaves)
