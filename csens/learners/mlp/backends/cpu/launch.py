"""Dividing the CPU kernels' work among threads."""

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks, map_in_threads, shares
from csens.learners.mlp.backends.contract import EpochChunk, Stack, StepRule
from csens.learners.mlp.backends.cpu.kernels import advance_members, predict_rows
from csens.learners.mlp.backends.cpu.workspace import TILE, make_workspace
from csens.learners.mlp.shape import Shape

# Work is counted in weights × rows, with this many more weights for a row's fixed costs.
_ROW_OVERHEAD = 300
_WORK_PER_THREAD_AND_CHUNK = 10**10
_WORK_WORTH_A_THREAD = 10**7
_CELLS_IN_CACHE = 2**16
_FEWEST_TILES = 17  # To repay unpacking a member's weights.


def epochs_per_chunk(n_active: int, n_train: int, shape: Shape, runtime: Runtime) -> int:
    rounds = -(-n_active // runtime.n_threads)
    return _WORK_PER_THREAD_AND_CHUNK // (rounds * n_train * (shape.n_weights + _ROW_OVERHEAD))


def advance(
    stack: Stack, chunk: EpochChunk, shape: Shape, rule: StepRule, runtime: Runtime
) -> None:
    arrays = Stack(*(tensor.numpy() for tensor in stack))
    active, groups, orders, losses = (tensor.numpy() for tensor in chunk[:4])

    def run(share: slice) -> None:
        own = EpochChunk(active[share], groups, orders, losses, *chunk[4:])
        advance_members(arrays, own, rule, make_workspace(shape))

    member_work = orders[0].size * (shape.n_weights + _ROW_OVERHEAD)
    pieces = shares(len(active), runtime.n_threads, _WORK_WORTH_A_THREAD // member_work)
    map_in_threads(run, pieces, runtime.n_threads)


def predict(
    weights: np.ndarray,
    shape: Shape,
    X: np.ndarray,
    mask: np.ndarray | None,
    summed: bool,
    runtime: Runtime,
) -> np.ndarray:
    flat, rows = (np.require(array, requirements=["C", "W"]) for array in (weights, X))
    mask = np.empty((0, 0), bool) if mask is None else mask
    out = np.empty((1 if summed else len(flat), len(rows), shape.classes))
    # Every member passes over a block of rows, so the block should stay in the cache. With an
    # odd number of tiles, its classes do not all compete for the same few cache lines.
    n_tiles = max(_FEWEST_TILES, _CELLS_IN_CACHE // (shape.inputs + 2 * shape.classes) // TILE) | 1

    def run(share: slice) -> None:
        space = make_workspace(shape)
        for block in blocks(share.stop - share.start, n_tiles * TILE):
            start, stop = share.start + block.start, share.start + block.stop
            by_class = np.zeros((len(out), shape.classes, stop - start))
            predict_rows(flat, shape.hidden, rows, mask, start, by_class, space)
            out[:, start:stop] = by_class.transpose(0, 2, 1)

    row_work = len(flat) * (shape.n_weights + _ROW_OVERHEAD)
    smallest = max(_FEWEST_TILES * TILE, _WORK_WORTH_A_THREAD // row_work)
    map_in_threads(run, shares(len(rows), runtime.n_threads, smallest), runtime.n_threads)
    return out
