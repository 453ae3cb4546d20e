"""The training table, and how its rows flow down a tree."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined, subroutine
from csens.c45.tree import branch_of


class Table(NamedTuple):
    values: np.ndarray
    """Numbers and category codes, NaN where missing. Shape [columns, rows]."""
    n_categories: np.ndarray
    """0 for a numeric column, shape [columns]."""
    labels: np.ndarray
    n_classes: int


class Sample(NamedTuple):
    """The rows that reach a node. One that lacks a value tested above has lost some weight."""

    rows: np.ndarray
    weights: np.ndarray


@inlined
def count_classes(table: Table, sample: Sample, class_weights: np.ndarray) -> None:
    class_weights[:] = 0.0
    for i in range(len(sample.rows)):
        class_weights[table.labels[sample.rows[i]]] += sample.weights[i]


@subroutine
def divide(sample: Sample, values: np.ndarray, threshold: float, n_branches: int) -> list[Sample]:
    """A sample per branch. A row with no value joins each, in proportion to their known weight."""
    rows, weights = sample
    branches, gaps = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    sizes, branch_weights = np.zeros(n_branches, np.int64), np.zeros(n_branches, np.float64)
    n_gaps, known_weight = 0, 0.0
    for i in range(len(rows)):
        if np.isnan(values[rows[i]]):
            branches[i] = -1
            gaps[n_gaps] = i
            n_gaps += 1
        else:
            branch = branches[i] = branch_of(values[rows[i]], threshold)
            sizes[branch] += 1
            branch_weights[branch] += weights[i]
            known_weight += weights[i]

    # The samples are views of one block, so that a wide test costs two allocations too.
    ends = np.empty(n_branches, np.int64)
    end = 0
    for branch in range(n_branches):
        end += sizes[branch] + n_gaps * (branch_weights[branch] > 0)
        ends[branch] = end
    block = Sample(np.empty(end, np.int64), np.empty(end, np.float64))
    samples = []
    start = 0
    for branch in range(n_branches):
        end = ends[branch]
        samples.append(Sample(block.rows[start:end], block.weights[start:end]))
        for gap in range(end - start - sizes[branch]):
            slot = start + sizes[branch] + gap
            block.rows[slot] = rows[gaps[gap]]
            block.weights[slot] = weights[gaps[gap]] * branch_weights[branch] / known_weight
        ends[branch], start = start, end  # From here on, where the branch's next row goes.
    for i in range(len(rows)):
        if branches[i] >= 0:
            slot = ends[branches[i]]
            block.rows[slot], block.weights[slot] = rows[i], weights[i]
            ends[branches[i]] += 1
    return samples
