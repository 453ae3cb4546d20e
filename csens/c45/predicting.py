"""Sending new rows down a tree."""

import numpy as np

from csens.c45.tree import Tree, branch_of
from csens.compiling import kernel
from csens.errors import InputError


def predict_proba(tree: Tree, codes: np.ndarray) -> np.ndarray:
    """Return class probabilities [rows, classes] for `codes` [rows, columns], without the GIL."""
    return descend(tree, codes)[0]


def descend(tree: Tree, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities [rows, classes], and the node that most of each row ends at."""
    needed = 1 + tree.column[tree.n_branches > 0].max(initial=-1)
    if codes.ndim != 2 or codes.shape[1] < needed:
        raise InputError(f"codes has shape {codes.shape}, but the tree needs {needed} columns.")
    probabilities = np.zeros((len(codes), tree.class_weights.shape[1]))
    ends = np.zeros(len(codes), np.int64)
    # Numba compiles again for each layout, and for arrays that are read-only.
    tree = Tree(*(np.require(field, requirements=["C", "W"]) for field in tree))
    codes = np.require(codes, float, ["C", "W"])
    _descend(tree, tree.class_weights.sum(axis=1), codes, probabilities, ends)
    return probabilities, ends


@kernel
def _descend(
    tree: Tree, weights: np.ndarray, codes: np.ndarray, probabilities: np.ndarray, ends: np.ndarray
) -> None:
    nodes, shares = np.empty(len(weights), np.int64), np.empty(len(weights), np.float64)
    for row in range(len(codes)):
        nodes[0], shares[0] = 0, 1.0
        n_pending, largest_share = 1, 0.0
        while n_pending:
            n_pending -= 1
            node, share = nodes[n_pending], shares[n_pending]
            end = node
            while tree.n_branches[node]:
                value = codes[row, tree.column[node]]
                first = tree.first_child[node]
                if np.isnan(value):
                    for child in range(first, first + tree.n_branches[node]):
                        if weights[child] > 0:
                            nodes[n_pending] = child
                            shares[n_pending] = share * weights[child] / weights[node]
                            n_pending += 1
                    share = 0.0
                    break
                # A category that no training row brought here is answered by this node.
                branch = branch_of(value, tree.threshold[node])
                if not 0 <= branch < tree.n_branches[node]:
                    break
                end = first + branch
                if weights[end] == 0:
                    break
                node = end
            for label in range(probabilities.shape[1]):
                probabilities[row, label] += share * tree.class_weights[node, label] / weights[node]
            if share > largest_share:
                ends[row], largest_share = end, share
