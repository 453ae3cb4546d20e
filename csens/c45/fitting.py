"""From a code matrix to a finished tree: grow, prune, tidy."""

from numbers import Real
from statistics import NormalDist

import numpy as np

from csens.c45.growing import grow
from csens.c45.pruning import prune
from csens.c45.samples import Sample, Table
from csens.c45.tree import TOLERANCE, Tree
from csens.data.labels import check_weights
from csens.errors import InputError

# A column with this many categories per row gains much by chance, and would skew the average.
_MANY_CATEGORIES = 0.3
_TINY = 1e-4


def fit_tree(
    codes: np.ndarray,
    n_categories: np.ndarray,
    labels: np.ndarray,
    n_classes: int,
    weights: np.ndarray | None = None,
    *,
    confidence: float | None = 0.25,
    min_branch_weight: float = 2.0,
) -> Tree:
    """Fit a C4.5 tree. The heavy work runs without the GIL.

    Parameters
    ----------
    codes : ndarray of shape (n_rows, n_columns)
        Finite numbers and category indices, NaN where missing.
    n_categories : ndarray of shape (n_columns,)
        How many categories each column declares; 0 for a numeric one.
    labels : ndarray of shape (n_rows,)
        Class indices below `n_classes`.
    n_classes : int
    weights : ndarray of shape (n_rows,), optional
        How many rows each one counts as.
    confidence : float or None, default=0.25
    min_branch_weight : float, default=2
        As in `C45Classifier`.

    Returns
    -------
    Tree

    Examples
    --------
    >>> import numpy as np
    >>> from csens.c45 import fit_tree
    >>> tree = fit_tree(np.arange(4.0)[:, None], np.array([0]), np.array([0, 0, 1, 1]), 2)
    >>> tree.n_leaves
    2
    """
    _check_settings(confidence, min_branch_weight)
    weights = check_weights(weights, len(codes))
    _check_indices(codes, n_categories, labels, n_classes)
    if not weights.all():  # A weightless row must not even supply a threshold.
        codes, labels, weights = codes[weights > 0], labels[weights > 0], weights[weights > 0]
    # C4.5 never separates values within 1e-5, so columns of tiny numbers are magnified meanwhile.
    largest = np.fmax.reduce(np.abs(codes[:, n_categories == 0]))
    exponents = np.zeros(len(n_categories), int)
    exponents[n_categories == 0] = np.where(largest < _TINY, -np.frexp(largest)[1], 0)
    table = Table(
        np.require((np.ldexp(codes, exponents) if exponents.any() else codes).T, float, ["C", "W"]),
        n_categories.astype(np.int64),
        labels.astype(np.int64),
        int(n_classes),
    )
    everyone = Sample(np.arange(len(labels), dtype=np.int64), weights.copy())
    many = n_categories > max(0, _MANY_CATEGORIES * weights.sum() - TOLERANCE)
    averaged = ~many | many.all()
    orders = table.values[n_categories == 0].argsort()

    tree = grow(table, orders, averaged, everyone, float(min_branch_weight))
    if confidence is not None:
        prune(tree, table, everyone, float(confidence), -NormalDist().inv_cdf(confidence))
    tree = _reachable(tree)
    tests = tree.n_branches > 0
    tree.threshold[tests] = np.ldexp(tree.threshold[tests], -exponents[tree.column[tests]])
    return tree


def _reachable(tree: Tree) -> Tree:
    """Drop the nodes that pruning cut off, and number the rest level by level."""
    first_child, n_branches = tree.first_child.tolist(), tree.n_branches.tolist()
    nodes = [0]
    for node in nodes:
        nodes.extend(range(first_child[node], first_child[node] + n_branches[node]))
    kept = Tree(*(field[np.array(nodes)] for field in tree))
    return kept._replace(first_child=1 + kept.n_branches.cumsum() - kept.n_branches)


def _check_settings(confidence: float | None, min_branch_weight: float) -> None:
    if confidence is not None and not (isinstance(confidence, Real) and 0 < confidence <= 0.5):
        raise InputError(
            f"confidence must be above 0 and at most 0.5, or None not to prune; got {confidence!r}."
        )
    if not (isinstance(min_branch_weight, Real) and min_branch_weight > TOLERANCE):
        raise InputError(f"min_branch_weight must be above {TOLERANCE}; got {min_branch_weight!r}.")


def _check_indices(
    codes: np.ndarray, n_categories: np.ndarray, labels: np.ndarray, n_classes: int
) -> None:
    """The kernels check no index, so a wrong one would corrupt memory."""
    if codes.shape != (*labels.shape, *n_categories.shape):
        raise InputError(
            f"codes has shape {codes.shape}, but there are {len(labels)} labels and "
            f"{len(n_categories)} category counts."
        )
    if not ((labels >= 0) & (labels < n_classes)).all():
        raise InputError(f"Labels must be class indices from 0 to {n_classes - 1}.")
