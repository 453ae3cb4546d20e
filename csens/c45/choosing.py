"""Choosing a node's test by gain ratio.

Entropies here are in bits and multiplied by their weight, which makes them sums of w·log2(w).
A gain is the entropy saved on rows that have the value, over the weight of all the node's rows.
"""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined, subroutine
from csens.c45.ranking import POSITION_BITS, POSITION_MASK, Ranking, buckets, sort_keys
from csens.c45.samples import Sample, Table
from csens.c45.tree import TOLERANCE, weight_and_errors

# Each side of a cut needs this share of the weight per class, but never more than the cap.
_SIDE_SHARE = 0.1
_SIDE_CAP = 25.0
_SMALLEST_GAP = 1e-5
_GAIN_SLACK = 1e-3
_INVALID = (np.nan, np.nan, np.nan)

# Most weights are small whole numbers, and a look-up is several times quicker than a logarithm.
_WHOLE = np.arange(1 << 13)
_W_LOG_W = _WHOLE * np.log2(np.maximum(_WHOLE, 1))


class Search(NamedTuple):
    """What the search shares between nodes: labels, the least weight of a branch, and scratch."""

    labels: np.ndarray
    min_weight: float
    keys: np.ndarray
    spare: np.ndarray
    buckets: np.ndarray
    branches: np.ndarray
    """Class weights of each branch of a candidate test, and in the last row of all of them."""
    met: np.ndarray
    """Which categories a node's rows have; all false between uses."""
    scores: np.ndarray
    """Each column's gain, split information and threshold, shape [columns, 3]."""


@subroutine
def start_search(table: Table, min_weight: float) -> Search:
    n_columns, n_rows = table.values.shape
    widest = 2
    for n_categories in table.n_categories:
        widest = max(widest, n_categories)
    return Search(
        table.labels,
        min_weight,
        np.empty(n_rows, np.int64),
        np.empty(n_rows, np.int64),
        buckets(),
        np.empty((widest + 1, table.n_classes), np.float64),
        np.zeros(widest, np.bool_),
        np.empty((n_columns, 3), np.float64),
    )


@subroutine
def choose_test(
    table: Table,
    ranking: Ranking,
    averaged: np.ndarray,
    sample: Sample,
    weight: float,
    search: Search,
) -> tuple[int, float]:
    """The column and threshold with the best gain ratio among tests of at least average gain.

    `averaged` marks the columns that count towards the average. The column is -1 if no test helps.
    """
    scores = search.scores
    total_gain, n_averaged = 0.0, 0
    for column in range(len(scores)):
        ranks, levels = ranking.ranks[column], ranking.levels[column]
        if table.n_categories[column]:
            score = _score_categories(ranks, sample, weight, search)
        else:
            score = _score_cuts(ranks, levels, sample, weight, search)
        scores[column, 0], scores[column, 1], scores[column, 2] = score
        if averaged[column] and not np.isnan(score[0]):
            total_gain += score[0]
            n_averaged += 1

    best_column, best_ratio, threshold = -1, 0.0, np.nan
    for column in range(len(scores)):
        gain, information = scores[column, 0], scores[column, 1]
        if n_averaged and gain >= total_gain / n_averaged - _GAIN_SLACK and information > TOLERANCE:
            ratio = gain * weight / information
            if ratio > best_ratio + TOLERANCE:
                best_column, best_ratio, threshold = column, ratio, scores[column, 2]
    return best_column, threshold


@subroutine
def _score_categories(
    ranks: np.ndarray, sample: Sample, weight: float, search: Search
) -> tuple[float, float, float]:
    branches, met, seen = search.branches, search.met, search.keys
    # Visiting only the categories present keeps a column of identifiers from costing nodes × rows.
    n_seen = 0
    for i in range(len(sample.rows)):
        branch = ranks[sample.rows[i]]
        if branch >= 0:
            if not met[branch]:
                met[branch], seen[n_seen] = True, branch
                branches[branch] = 0.0
                n_seen += 1
            branches[branch, search.labels[sample.rows[i]]] += sample.weights[i]

    branches[-1] = 0.0
    known, remaining, spread, n_heavy = 0.0, 0.0, 0.0, 0
    for branch in seen[:n_seen]:
        met[branch] = False
        branch_weight = weight_and_errors(branches[branch])[0]
        known += branch_weight
        n_heavy += branch_weight > search.min_weight - TOLERANCE
        spread += _w_log_w(branch_weight)
        remaining += _entropy(branches[branch], branch_weight)
        for label in range(branches.shape[1]):
            branches[-1, label] += branches[branch, label]
    if n_heavy < 2:
        return _INVALID
    gain = (_entropy(branches[-1], known) - remaining) / weight
    return gain, _split_information(spread, known, weight), np.nan


@subroutine
def _score_cuts(
    ranks: np.ndarray, levels: np.ndarray, sample: Sample, weight: float, search: Search
) -> tuple[float, float, float]:
    rows, weights = sample
    keys, left, right = search.keys, search.branches[0], search.branches[1]
    left[:] = right[:] = 0.0
    n_known, known = 0, 0.0
    for i in range(len(rows)):
        if ranks[rows[i]] >= 0:
            keys[n_known] = ranks[rows[i]] << POSITION_BITS | i
            n_known += 1
            known += weights[i]
            right[search.labels[rows[i]]] += weights[i]
    keys = sort_keys(keys[:n_known], search.spare[:n_known], search.buckets)

    side = max(search.min_weight, min(_SIDE_SHARE * known / len(left), _SIDE_CAP)) - TOLERANCE
    entropy = _entropy(right, known)
    n_cuts, below = 0, 0.0
    best_gain, best_below, best_low, best_high = 0.0, 0.0, 0, 0
    for k in range(n_known - 1):
        i = keys[k] & POSITION_MASK
        left[search.labels[rows[i]]] += weights[i]
        right[search.labels[rows[i]]] -= weights[i]
        below += weights[i]
        low, high = keys[k] >> POSITION_BITS, keys[k + 1] >> POSITION_BITS
        if levels[low] + _SMALLEST_GAP < levels[high] and min(below, known - below) > side:
            n_cuts += 1
            gain = (entropy - _entropy(left, below) - _entropy(right, known - below)) / weight
            if gain > best_gain + TOLERANCE:
                best_gain, best_below, best_low, best_high = gain, below, low, high

    # Naming one cut among many costs bits, or columns with many values would win by chance.
    gain = best_gain - np.log2(max(n_cuts, 1)) / weight
    if gain < TOLERANCE:
        return _INVALID
    spread = _w_log_w(best_below) + _w_log_w(known - best_below)
    return gain, _split_information(spread, known, weight), _threshold(levels, best_low, best_high)


@subroutine
def _threshold(levels: np.ndarray, low: int, high: int) -> float:
    """The largest training value not above the midpoint, so that rules quote real values."""
    midpoint = levels[low] / 2 + levels[high] / 2
    while high - low > 1:
        middle = (low + high) // 2
        if levels[middle] - midpoint < TOLERANCE:
            low = middle
        else:
            high = middle
    return levels[low]


@subroutine
def _split_information(spread: float, known: float, weight: float) -> float:
    """`spread` is Σ w·log2(w) over the branches; rows with no value count as one more."""
    return _w_log_w(weight) - spread - _w_log_w(weight - known)


@inlined
def _entropy(class_weights: np.ndarray, total: float) -> float:
    entropy = _w_log_w(total)
    for label in range(len(class_weights)):
        entropy -= _w_log_w(class_weights[label])
    return entropy


@inlined
def _w_log_w(weight: float) -> float:
    if 0 <= weight < len(_W_LOG_W) and int(weight) == weight:
        return _W_LOG_W[int(weight)]
    return weight * np.log2(weight) if weight >= TOLERANCE else 0.0
