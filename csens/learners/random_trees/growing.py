"""Growing trees. A node's rows stay sorted by class, so scoring a cut is one sum for each class."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined, kernel
from csens._runtime.seeds import below, stream
from csens.learners.random_trees.nodes import Nodes

_THRESHOLD_STEPS = 1024


class Columns(NamedTuple):
    columns: np.ndarray  # [I, N]
    weights: np.ndarray  # [N], whole numbers, whose sums are exact
    n_classes: int


class Growth(NamedTuple):
    n_cuts: int
    min_leaf: int


class _Scratch(NamedTuple):
    rows: np.ndarray  # Each node owns a span of these.
    spare: np.ndarray
    spans: np.ndarray  # [nodes, 2]
    edges: np.ndarray  # Where each of a node's classes starts in `rows`, then where the last ends.
    totals: np.ndarray  # The weight of each of a node's classes.


@kernel
def grow(
    table: Columns,
    labels: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
    key: int,
    first_member: int,
    growth: Growth,
    nodes: Nodes,
) -> None:
    """Grow tree m on rows[m, :counts[m]] with labels[m]. `nodes` has room for two for each row."""
    most = counts.max()
    scratch = _Scratch(
        np.empty(most, np.uint32),
        np.empty(most, np.uint32),
        np.empty((2 * most, 2), np.int64),
        np.empty(table.n_classes + 1, np.int64),
        np.empty(table.n_classes, np.int64),
    )
    root = 0
    for m in range(len(labels)):
        _sort_by_class(rows[m, : counts[m]], labels[m], scratch)
        scratch.spans[0, 0], scratch.spans[0, 1] = 0, counts[m]
        state = stream(key, first_member + m)
        nodes.sizes[m] = _grow_tree(table, labels[m], state, growth, scratch, nodes, root)
        root += nodes.sizes[m]


@inlined
def _sort_by_class(rows: np.ndarray, labels: np.ndarray, scratch: _Scratch) -> None:
    places = scratch.edges
    places[:] = 0
    for row in rows:
        places[labels[row] + 1] += 1
    for label in range(1, len(places)):
        places[label] += places[label - 1]
    for row in rows:
        scratch.rows[places[labels[row]]] = row
        places[labels[row]] += 1


@inlined
def _grow_tree(
    table: Columns,
    labels: np.ndarray,
    state: np.uint64,
    growth: Growth,
    scratch: _Scratch,
    nodes: Nodes,
    root: int,
) -> int:
    """Return the tree's size. Tests grow up from the root; leaves' chains follow at the end."""
    spans = scratch.spans
    node, size = 0, 1
    while node < size:
        start, stop = spans[node, 0], spans[node, 1]
        column, threshold = -1, np.float32(0)
        if stop - start >= 2 * growth.min_leaf:
            n_present = _find_classes(table, labels, start, stop, scratch)
            if n_present > 1:
                state, column, threshold = _choose_cut(table, n_present, state, growth, scratch)
        nodes.column[root + node], nodes.value[root + node] = column, threshold
        if column >= 0:
            middle = _divide(table.columns[column], threshold, start, stop, scratch)
            nodes.ahead[root + node] = size - node
            spans[size, 0], spans[size, 1] = start, middle
            spans[size + 1, 0], spans[size + 1, 1] = middle, stop
            size += 2
        node += 1

    for node in range(size):
        if nodes.column[root + node] < 0:
            n_present = _find_classes(table, labels, spans[node, 0], spans[node, 1], scratch)
            weight, link = scratch.totals[:n_present].sum(), root + node
            for i in range(n_present):
                if i:
                    nodes.ahead[link], link, size = root + size - link, root + size, size + 1
                nodes.column[link] = ~labels[scratch.rows[scratch.edges[i]]]
                nodes.value[link], nodes.ahead[link] = scratch.totals[i] / weight, 0
    return size


@inlined
def _find_classes(
    table: Columns, labels: np.ndarray, start: int, stop: int, scratch: _Scratch
) -> int:
    """Fill the scratch's edges and totals for a span of rows; return how many classes it has."""
    n_present, previous = 0, -1
    for place in range(start, stop):
        row = scratch.rows[np.uintp(place)]
        if labels[row] != previous:
            previous = labels[row]
            scratch.edges[n_present], scratch.totals[n_present] = place, 0
            n_present += 1
        scratch.totals[np.uintp(n_present - 1)] += table.weights[row]
    scratch.edges[n_present] = stop
    return n_present


@inlined
def _choose_cut(
    table: Columns, n_present: int, state: np.uint64, growth: Growth, scratch: _Scratch
) -> tuple[np.uint64, int, np.float32]:
    """The best of some random cuts, each between two rows of unlike classes. -1 if none is found.

    Such cuts fall where the rows are, however skewed the column.
    """
    rows, edges = scratch.rows, scratch.edges
    start, size, n_inputs = edges[0], edges[n_present] - edges[0], len(table.columns)
    best_column, best_threshold, best_purity = -1, np.float32(0), 0.0
    n_tried = 0
    for _ in range(4 * growth.n_cuts + 2 * n_inputs):  # Two rows may well agree in a column.
        state, one = below(state, size)
        own = 0
        while edges[own + 1] <= start + one:
            own += 1
        own_size = edges[own + 1] - edges[own]
        state, other = below(state, size - own_size)
        other += own_size * (start + other >= edges[own])
        state, column = below(state, n_inputs)
        values = table.columns[column]
        low, high = values[rows[start + one]], values[rows[start + other]]
        if low == high:
            continue
        low, high = min(low, high), max(low, high)
        state, step = below(state, _THRESHOLD_STEPS)
        threshold = np.float32(low + (high - low) * (step + 0.5) / _THRESHOLD_STEPS)
        purity = _purity(table, values, threshold, n_present, growth.min_leaf, scratch)
        if purity > best_purity:
            best_column, best_threshold, best_purity = column, threshold, purity
        n_tried += 1
        if n_tried == growth.n_cuts:
            break
    return state, best_column, best_threshold


@inlined
def _purity(
    table: Columns,
    values: np.ndarray,
    threshold: np.float32,
    n_present: int,
    min_leaf: int,
    scratch: _Scratch,
) -> float:
    """The weight less the Gini impurity of both sides, or 0 if a side has too few rows."""
    edges = scratch.edges
    n_left = 0
    left = right = left_squares = right_squares = 0.0
    for i in range(n_present):
        weight = 0
        for place in range(np.uintp(edges[i]), np.uintp(edges[i + 1])):
            row = scratch.rows[place]
            goes_left = values[row] <= threshold
            n_left += goes_left
            weight += table.weights[row] * goes_left
        here, there = float(weight), float(scratch.totals[i] - weight)
        left, left_squares = left + here, left_squares + here * here
        right, right_squares = right + there, right_squares + there * there
    if min(n_left, edges[n_present] - edges[0] - n_left) < min_leaf:
        return 0.0
    return left_squares / left + right_squares / right


@inlined
def _divide(
    values: np.ndarray, threshold: np.float32, start: int, stop: int, scratch: _Scratch
) -> int:
    """Move the rows that go left to the front, keeping each side's order; return their end."""
    rows, spare = scratch.rows, scratch.spare
    middle, n_right = start, 0
    for place in range(start, stop):
        row = rows[np.uintp(place)]
        goes_left = values[row] <= threshold
        rows[np.uintp(middle)] = spare[np.uintp(n_right)] = row
        middle += goes_left
        n_right += not goes_left
    for i in range(n_right):
        rows[np.uintp(middle + i)] = spare[i]
    return middle
