"""Growing a tree until no test helps."""

import numpy as np

from csens._runtime.compiling import kernel, subroutine
from csens.c45.choosing import choose_test, start_search
from csens.c45.ranking import rank
from csens.c45.samples import Sample, Table, count_classes, divide
from csens.c45.tree import TOLERANCE, Tree, copy_test, weight_and_errors

_COLLAPSE_SLACK = 1e-3


@kernel
def grow(
    table: Table, orders: np.ndarray, averaged: np.ndarray, everyone: Sample, min_weight: float
) -> Tree:
    """Return the unpruned tree, with unreachable nodes among its own."""
    ranking, search = rank(table, orders), start_search(table, min_weight)
    n_nodes = np.int64(1)
    tree = _leaves(n_nodes, table.n_classes)
    pending = [(n_nodes - 1, everyone)]
    while pending:
        node, sample = pending.pop()
        count_classes(table, sample, tree.class_weights[node])
        weight, errors = weight_and_errors(tree.class_weights[node])
        if errors < TOLERANCE or weight < 2 * min_weight - TOLERANCE:
            continue
        column, threshold = choose_test(table, ranking, averaged, sample, weight, search)
        if column < 0:
            continue
        n_branches = table.n_categories[column] or 2
        if n_nodes + n_branches > len(tree.column):
            tree = _enlarged(tree, 2 * (n_nodes + n_branches))
        tree.n_branches[node], tree.first_child[node] = n_branches, n_nodes
        tree.column[node], tree.threshold[node] = column, threshold
        for part in divide(sample, table.values[column], threshold, n_branches):
            pending.append((n_nodes, part))
            n_nodes += 1
    _collapse(tree)
    return tree


@subroutine
def _collapse(tree: Tree) -> None:
    """Make a leaf of each subtree that gets no more training rows right than a leaf would."""
    errors = np.zeros(len(tree.column), np.float64)
    for node in range(len(errors) - 1, -1, -1):
        as_leaf = weight_and_errors(tree.class_weights[node])[1]
        if tree.n_branches[node] == 0:
            errors[node] = as_leaf
        for branch in range(tree.n_branches[node]):
            errors[node] += errors[tree.first_child[node] + branch]
        if errors[node] >= as_leaf - _COLLAPSE_SLACK:
            tree.n_branches[node] = 0


@subroutine
def _leaves(n_nodes: int, n_classes: int) -> Tree:
    return Tree(
        np.zeros(n_nodes, np.int64),
        np.zeros(n_nodes, np.int64),
        np.zeros(n_nodes, np.int64),
        np.zeros(n_nodes, np.float64),
        np.zeros((n_nodes, n_classes), np.float64),
    )


@subroutine
def _enlarged(tree: Tree, n_nodes: int) -> Tree:
    larger = _leaves(n_nodes, tree.class_weights.shape[1])
    for node in range(len(tree.column)):
        copy_test(tree, node, larger, node)
        for label in range(tree.class_weights.shape[1]):
            larger.class_weights[node, label] = tree.class_weights[node, label]
    return larger
