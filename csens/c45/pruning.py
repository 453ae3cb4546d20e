"""Error-based pruning with subtree raising."""

import numpy as np

from csens._runtime.compiling import kernel, subroutine
from csens.c45.samples import Sample, Table, count_classes, divide
from csens.c45.tree import TOLERANCE, Tree, copy_test, weight_and_errors

# The smaller tree wins unless it is expected to make this many more errors.
_SLACK = 0.1 + TOLERANCE


@kernel
def prune(tree: Tree, table: Table, everyone: Sample, confidence: float, z: float) -> None:
    """Prune in place, from the leaves up. `z` is the normal quantile of 1 − `confidence`."""
    errors = np.zeros(len(tree.column), np.float64)
    opened = np.zeros(len(tree.column), np.int64)
    pending = [(0, everyone)]
    while pending:
        node, sample = pending[-1]
        if not opened[node]:
            # A subtree that was raised has gained rows since it was last counted.
            count_classes(table, sample, tree.class_weights[node])
            _push_children(tree, table, node, sample, pending)
            opened[node] = True
            continue
        opened[node] = False

        errors[node] = _leaf_errors(tree.class_weights[node], confidence, z)
        if tree.n_branches[node]:
            as_is, heaviest, heaviest_weight = 0.0, node, 0.0
            first = tree.first_child[node]
            for child in range(first, first + tree.n_branches[node]):
                as_is += errors[child]
                weight = weight_and_errors(tree.class_weights[child])[0]
                if weight > heaviest_weight - TOLERANCE:
                    heaviest, heaviest_weight = child, weight
            if_raised = _subtree_errors(tree, table, heaviest, sample, confidence, z)
            if errors[node] < min(as_is, if_raised) + _SLACK:
                tree.n_branches[node] = 0
            elif if_raised < as_is + _SLACK:
                copy_test(tree, heaviest, tree, node)
                continue  # Still pending, so it is counted and pruned again.
            else:
                errors[node] = as_is
        pending.pop()


@subroutine
def _subtree_errors(
    tree: Tree, table: Table, top: int, sample: Sample, confidence: float, z: float
) -> float:
    """The errors to expect of the subtree at `top`, had it been given `sample`."""
    errors = 0.0
    class_weights = np.empty(table.n_classes, np.float64)
    pending = [(top, sample)]
    while pending:
        node, sample = pending.pop()
        _push_children(tree, table, node, sample, pending)
        if tree.n_branches[node] == 0:
            count_classes(table, sample, class_weights)
            errors += _leaf_errors(class_weights, confidence, z)
    return errors


@subroutine
def _push_children(
    tree: Tree, table: Table, node: int, sample: Sample, pending: list[tuple[int, Sample]]
) -> None:
    if tree.n_branches[node]:
        values = table.values[tree.column[node]]
        parts = divide(sample, values, tree.threshold[node], tree.n_branches[node])
        for branch in range(len(parts)):
            pending.append((tree.first_child[node] + branch, parts[branch]))


@subroutine
def _leaf_errors(class_weights: np.ndarray, confidence: float, z: float) -> float:
    """The upper confidence limit on the errors of a leaf."""
    weight, errors = weight_and_errors(class_weights)
    if weight < TOLERANCE:
        return 0.0
    if errors >= 1:
        return _wilson_limit(weight, errors, z)
    # The normal approximation fails below one error, but the limit at none is exact.
    at_none = weight * (1 - confidence ** (1 / weight))
    return at_none + errors * (_wilson_limit(weight, 1.0, z) - at_none)


@subroutine
def _wilson_limit(weight: float, errors: float, z: float) -> float:
    corrected = errors + 0.5
    if corrected >= weight:
        return max(weight, errors)
    margin = z * np.sqrt(corrected * (1 - corrected / weight) + z * z / 4)
    return (corrected + z * z / 2 + margin) / (1 + z * z / weight)
