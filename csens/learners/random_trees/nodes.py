"""The table of nodes, and sending rows down it."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import kernel


class Nodes(NamedTuple):
    """Tree after tree, each starting at its root.

    A test sends a row `ahead` nodes on if its input is at most `value`, and else one further. A
    leaf is a chain with one node for each class in it, so that many classes cost no room.
    """

    column: np.ndarray  # The input that a test reads; in a leaf, ~class.
    value: np.ndarray  # A test's threshold; in a leaf, the class's share.
    ahead: np.ndarray  # In a leaf, the distance to its next class, or 0 after the last.
    sizes: np.ndarray  # [M], nodes in each tree

    def check(self, n_inputs: int, n_classes: int) -> None:
        """The kernel trusts that every step leads forwards, to a node that exists."""
        column, value, ahead, sizes = self
        is_test = column >= 0
        if not (
            [field.dtype for field in self] == [np.int32, np.float32, np.int32, np.int64]
            and (sizes.ndim == 1 and ((sizes > 0) & (sizes <= column.size)).all())
            and column.shape == value.shape == ahead.shape == (sizes.sum(),)
            and ((column >= -n_classes) & (column < n_inputs) & (ahead >= is_test)).all()
            and (np.arange(len(ahead)) + ahead + is_test < len(ahead)).all()
        ):
            raise ValueError("the trees' nodes do not fit together")


@kernel
def descend(
    nodes: Nodes, X: np.ndarray, mask: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Add each tree's class shares for X[start:stop] to out [M, Q, K] or [1, Q, K].

    `mask` [M, Q] picks each tree's rows; an empty one means all.
    """
    column, value, ahead, sizes = nodes
    scratch = np.empty((3, stop - start), np.uintp)
    rows, places, ends = scratch[0], scratch[1], scratch[2]
    root = 0
    for m in range(len(sizes)):
        n_moving = 0
        for row in range(start, stop):
            rows[n_moving], places[n_moving] = row, root
            n_moving += len(mask) == 0 or mask[m, row]
        # All rows take a step in turn, with no branch to mispredict and no step to wait for.
        while n_moving:
            n_before, n_moving = n_moving, 0
            for i in range(n_before):
                row, node = rows[i], places[i]
                ends[row - np.uintp(start)] = node
                goes_right = X[row, np.uintp(max(column[node], 0))] > value[node]
                rows[np.uintp(n_moving)] = row
                places[np.uintp(n_moving)] = node + np.uintp(ahead[node] + goes_right)
                n_moving += column[node] >= 0
        own = out[m % len(out)]
        for row in range(start, stop):
            node = ends[row - start]
            while (len(mask) == 0 or mask[m, row]) and column[node] < 0:
                own[row, np.uintp(~column[node])] += value[node]
                if ahead[node] == 0:
                    break
                node += np.uintp(ahead[node])
        root += sizes[m]
