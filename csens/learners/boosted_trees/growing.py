"""Growing one tree, best leaf first, from histograms of the rows' gradients.

A histogram's cell is one short vector: three gradients and a hessian. More than three classes are
projected onto three at random (Iosipoi and Vakhrushev, "SketchBoost", 2022), so a tree costs about
the same however many classes there are.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from csens._runtime.compiling import inlined
from csens._runtime.seeds import below
from csens._runtime.vectors import address
from csens.learners.boosted_trees.binning import Bins
from csens.learners.boosted_trees.trees import Trees, move_rows

N_GRADIENTS = HESSIAN = 3
CELL = 4
_ABREAST = 4  # Columns that share a pass, so that no sum waits for the one before it.
_LEAST_HESSIAN = 1e-3
_START, _STOP, _COLUMN, _BIN, _SLOT = range(5)


class Growth(NamedTuple):
    n_columns: int  # That a tree may use
    min_leaf: int
    l2: float
    random_cuts: bool


class Grower(NamedTuple):
    """One thread's scratch memory."""

    cells: np.ndarray  # [N, CELL], of the rows in the sample
    rows: np.ndarray  # The sample. Each leaf owns a span of it.
    spare: np.ndarray
    leaves: np.ndarray  # [N], each row's leaf, whether it is in the sample or not
    columns: np.ndarray  # Those that can be cut. The tree's own come first.
    offsets: np.ndarray  # Where each of the tree's columns starts in a histogram
    histograms: np.ndarray  # [L, bins, CELL]
    facts: np.ndarray  # [L, 5]: each leaf's span, its best cut, and the slot of its histogram
    gains: np.ndarray  # [L]


def make_grower(bins: Bins, n_leaves: int, n_columns: int) -> Grower:
    n_rows, sizes = bins.codes.shape[1], np.sort(bins.sizes)[::-1]
    return Grower(
        np.zeros((n_rows, CELL), np.float32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows + 1, np.uint32),
        np.empty(n_rows, np.uint8),
        np.flatnonzero(bins.sizes > 1),
        np.zeros(n_columns + 1, np.int64),
        np.empty((n_leaves, sizes[:n_columns].sum() + sizes[0], CELL), np.float32),
        np.empty((n_leaves, 5), np.int64),
        np.empty(n_leaves),
    )


@intrinsic
def _add_cell(typing: Any, target: Any, place: Any, source: Any, row: Any) -> Any:
    """target[place] += source[row], in one instruction."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        total, term = (
            builder.bitcast(
                address(context, builder, kind, array, [index, cgutils.intp_t(0)]),
                ir.VectorType(ir.FloatType(), CELL).as_pointer(),
            )
            for kind, array, index in ((target, *values[:2]), (source, *values[2:]))
        )
        sums = builder.fadd(builder.load(total, align=4), builder.load(term, align=4))
        builder.store(sums, total, align=4)

    return types.void(target, types.intp, source, types.intp), generate


@inlined
def grow(
    bins: Bins, n_rows: int, growth: Growth, state: np.uint64, grower: Grower, trees: Trees, t: int
) -> None:
    """Choose tree t's splits from the sample of `n_rows`, and note every row's leaf."""
    columns, facts, gains = grower.columns, grower.facts, grower.gains
    for i in range(growth.n_columns):
        state, ahead = below(state, len(columns) - i)
        columns[i], columns[i + ahead] = columns[i + ahead], columns[i]
        grower.offsets[i + 1] = grower.offsets[i] + bins.sizes[columns[i]]
    grower.leaves[:] = 0
    facts[0, _START], facts[0, _STOP], facts[0, _SLOT] = 0, n_rows, 0
    _fill_histogram(bins, growth.n_columns, grower, 0)
    state = _find_cut(growth, state, grower, 0)

    for new in range(1, len(gains)):
        old = gains[:new].argmax()
        if gains[old] <= 0:
            break
        column, cut = facts[old, _COLUMN], np.uint8(facts[old, _BIN])
        trees.source[t, new - 1], trees.column[t, new - 1] = old, column
        trees.threshold[t, new - 1] = bins.edges[column, cut]
        move_rows(grower.leaves, old, new, bins.codes[column], cut)
        if new == len(gains) - 1:
            break
        start, stop = facts[old, _START], facts[old, _STOP]
        middle = _divide(bins.codes[column], cut, start, stop, grower)
        facts[old, _STOP], facts[new, _START], facts[new, _STOP] = middle, middle, stop
        # The larger side's histogram is its parent's less the smaller side's.
        small, large = (old, new) if middle - start < stop - middle else (new, old)
        facts[large, _SLOT], facts[small, _SLOT] = facts[old, _SLOT], new
        _fill_histogram(bins, growth.n_columns, grower, small)
        whole = grower.histograms[facts[large, _SLOT]].reshape(-1)
        part = grower.histograms[new].reshape(-1)
        for i in range(np.uintp(CELL * grower.offsets[growth.n_columns])):
            whole[i] -= part[i]
        state = _find_cut(growth, _find_cut(growth, state, grower, old), grower, new)


@inlined
def _fill_histogram(bins: Bins, n_columns: int, grower: Grower, leaf: int) -> None:
    histogram, cells = grower.histograms[grower.facts[leaf, _SLOT]], grower.cells
    rows = grower.rows[grower.facts[leaf, _START] : grower.facts[leaf, _STOP]]
    flat = histogram.reshape(-1)
    for i in range(np.uintp(CELL * grower.offsets[n_columns])):
        flat[i] = 0
    for first in range(0, n_columns, _ABREAST):
        a, of_a = _column(bins, n_columns, grower, histogram, first)
        b, of_b = _column(bins, n_columns, grower, histogram, first + 1)
        c, of_c = _column(bins, n_columns, grower, histogram, first + 2)
        d, of_d = _column(bins, n_columns, grower, histogram, first + 3)
        for row in rows:
            in_a, in_b, in_c, in_d = a[row], b[row], c[row], d[row]
            _add_cell(of_a, in_a, cells, row)
            _add_cell(of_b, in_b, cells, row)
            _add_cell(of_c, in_c, cells, row)
            _add_cell(of_d, in_d, cells, row)


@inlined
def _column(
    bins: Bins, n_columns: int, grower: Grower, histogram: np.ndarray, i: int
) -> tuple[np.ndarray, np.ndarray]:
    """A column's codes and its part of the histogram. Those past the last count into spare room."""
    codes = bins.codes[grower.columns[min(i, n_columns - 1)]]
    return codes, histogram[grower.offsets[min(i, n_columns)] :]


@inlined
def _find_cut(growth: Growth, state: np.uint64, grower: Grower, leaf: int) -> np.uint64:
    """Note the leaf's best cut, and by how much a Newton step on it would lower the loss."""
    facts, offsets = grower.facts[leaf], grower.offsets
    histogram, n_rows = grower.histograms[facts[_SLOT]], facts[_STOP] - facts[_START]
    grower.gains[leaf] = 0
    if n_rows < 2 * growth.min_leaf or not growth.n_columns:
        return state
    x = y = z = hessian = zero = np.float32(0)
    for cell in histogram[: offsets[1]]:
        x, y, z, hessian = x + cell[0], y + cell[1], z + cell[2], hessian + cell[HESSIAN]
    # Rows are not counted: a side's share of the hessian stands for its share of them.
    least = np.float32(max(_LEAST_HESSIAN, hessian * (growth.min_leaf - 0.5) / n_rows))
    l2 = np.float32(growth.l2)
    unsplit = (x * x + y * y + z * z) / (hessian + l2)
    for i in range(growth.n_columns):
        own = histogram[offsets[i] : offsets[i + 1]]
        first, last = 0, len(own) - 1
        if growth.random_cuts:
            while first < last and own[np.uintp(first), HESSIAN] < _LEAST_HESSIAN / 10:
                first += 1
            while first < last and own[np.uintp(last), HESSIAN] < _LEAST_HESSIAN / 10:
                last -= 1
            state, ahead = below(state, last - first)
            first, last = first + ahead, first + ahead + 1
        best, best_bin = unsplit, -1
        left_x = left_y = left_z = left = zero
        for b in range(last):
            cell = own[np.uintp(b)]
            left_x, left_y, left_z = left_x + cell[0], left_y + cell[1], left_z + cell[2]
            left += cell[HESSIAN]
            if b < first or left < least:
                continue
            right = hessian - left
            if right < least:
                break
            right_x, right_y, right_z = x - left_x, y - left_y, z - left_z
            score = (left_x * left_x + left_y * left_y + left_z * left_z) / (left + l2) + (
                right_x * right_x + right_y * right_y + right_z * right_z
            ) / (right + l2)
            best, best_bin = (score, b) if score > best else (best, best_bin)
        gain = best - unsplit
        if best_bin >= 0 and gain > grower.gains[leaf]:
            grower.gains[leaf] = gain
            facts[_COLUMN], facts[_BIN] = grower.columns[i], best_bin
    return state


@inlined
def _divide(codes: np.ndarray, cut: np.uint8, start: int, stop: int, grower: Grower) -> int:
    """Move the rows that stay to the front, keeping each side's order; return their end."""
    rows, spare = grower.rows, grower.spare
    middle, n_moved = start, 0
    for row in rows[start:stop]:
        moves = codes[row] > cut
        rows[np.uintp(middle)] = spare[np.uintp(n_moved)] = row
        middle += not moves
        n_moved += moves
    moved = rows[middle:stop]
    for i in range(np.uintp(n_moved)):
        moved[i] = spare[i]
    return middle
