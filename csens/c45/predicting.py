"""Sending new rows down a tree."""

import numpy as np

from csens._runtime.compiling import inlined, kernel
from csens.c45.tree import Tree, branch_of, weight_and_errors
from csens.errors import InputError

_ABREAST = 16


def predict_proba(tree: Tree, codes: np.ndarray) -> np.ndarray:
    """Return each row's class probabilities. The work runs without the GIL.

    Parameters
    ----------
    tree : Tree
    codes : ndarray of shape (n_rows, n_columns)
        Numbers and category indices, NaN where missing.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)

    Examples
    --------
    >>> import numpy as np
    >>> from csens.c45 import fit_tree, predict_proba
    >>> tree = fit_tree(np.arange(4.0)[:, None], np.array([0]), np.array([0, 0, 1, 1]), 2)
    >>> predict_proba(tree, np.array([[3.0]])).tolist()
    [[0.0, 1.0]]
    """
    return descend(tree, codes)[0]


def descend(tree: Tree, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities [rows, classes], and the node that most of each row ends at."""
    probabilities = np.zeros((len(codes), tree.class_weights.shape[1]))
    ends = np.zeros(len(codes), np.int64)
    # Numba compiles again for each layout, and for arrays that are read-only.
    tree = Tree(*(np.require(field, requirements=["C", "W"]) for field in tree))
    codes = np.require(codes, float, ["C", "W"])
    if codes.ndim != 2 or not _descend(tree, codes, probabilities, ends):
        needed = 1 + tree.column[tree.n_branches > 0].max(initial=-1)
        raise InputError(f"codes has shape {codes.shape}, but the tree needs {needed} columns.")
    return probabilities, ends


@kernel
def _descend(tree: Tree, codes: np.ndarray, probabilities: np.ndarray, ends: np.ndarray) -> bool:
    """Fill in the two results, touching only nodes that rows reach. False if a column is absent."""
    nodes, shares = np.empty(len(tree.column), np.int64), np.empty(len(tree.column), np.float64)
    for row in range(len(codes)):
        if row % _ABREAST == 0:
            _pass_thresholds(tree, codes[row : row + _ABREAST], ends[row : row + _ABREAST])
        nodes[0], shares[0] = ends[row], 1.0
        n_pending, largest_share = 1, 0.0
        while n_pending:
            n_pending -= 1
            end, share = nodes[n_pending], shares[n_pending]
            parent = end
            while tree.n_branches[end]:
                column, first = np.uintp(tree.column[end]), tree.first_child[end]
                if column >= codes.shape[1]:
                    return False
                if np.isnan(codes[row, column]):
                    for child in range(first, first + tree.n_branches[end]):
                        if _weight(tree, child) > 0:
                            nodes[n_pending] = child
                            shares[n_pending] = share * _weight(tree, child) / _weight(tree, end)
                            n_pending += 1
                    share = 0.0
                    break
                branch = branch_of(codes[row, column], tree.threshold[end])
                if not 0 <= branch < tree.n_branches[end]:
                    break
                parent, end = end, first + branch
            # A category that no training row brought here is answered by the node that tests it.
            node, weight = end, _weight(tree, end)
            if weight == 0:
                node, weight = parent, _weight(tree, parent)
            for label in range(probabilities.shape[1]):
                probabilities[row, label] += share * tree.class_weights[node, label] / weight
            if share > largest_share:
                ends[row], largest_share = end, share
    return True


@inlined
def _pass_thresholds(tree: Tree, codes: np.ndarray, nodes: np.ndarray) -> None:
    """Move rows down while they meet known numbers, side by side so that none waits for memory."""
    moving = True
    while moving:
        moving = False
        for row in range(len(nodes)):
            node = np.uintp(nodes[row])
            column, threshold = np.uintp(tree.column[node]), tree.threshold[node]
            is_test = tree.n_branches[node] == 2 and column < codes.shape[1]
            if is_test and not np.isnan(codes[row, column] + threshold):
                nodes[row] = tree.first_child[node] + branch_of(codes[row, column], threshold)
                moving = True


@inlined
def _weight(tree: Tree, node: int) -> float:
    return weight_and_errors(tree.class_weights[node])[0]
