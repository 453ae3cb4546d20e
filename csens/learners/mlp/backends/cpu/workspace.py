"""One thread's scratch memory: a member's weights padded to whole vectors, and a tile of rows."""

from typing import NamedTuple

import numpy as np

from csens._runtime.vectors import LANES, WIDE
from csens.learners.mlp.backends.cpu.tiles import Panels
from csens.learners.mlp.shape import Shape

TILE = WIDE
"""Rows that go through the network together."""

WEIGHTS, CHANGE, MEAN, SQUARE, AVERAGE = range(5)


class Layers(NamedTuple):
    """Views of one row of `Workspace.state`."""

    w1: np.ndarray  # [I + 1, H padded], the bias last
    w2: np.ndarray  # [K, H padded]
    b2: np.ndarray  # [K]


class Workspace(NamedTuple):
    state: np.ndarray  # [5, padded weights]: WEIGHTS, CHANGE, Adam's MEAN and SQUARE, AVERAGE
    positions: np.ndarray  # [P], where each flat weight lies in a row of `state`
    shared: int  # How many of the first weights lie in the same place in both
    weights: Layers
    change: Layers
    rows: np.ndarray  # [TILE], indices into X
    targets: np.ndarray  # [2, TILE]: labels, row weights
    hidden: Panels  # [TILE, H padded]
    hidden_by_unit: np.ndarray  # [H padded, TILE]
    hidden_delta: Panels  # [TILE, H padded]
    output: np.ndarray  # [K, TILE]: probabilities, then their deltas


def make_workspace(shape: Shape) -> Workspace:
    inputs, units, classes = shape.inputs + 1, _padded(shape.hidden), shape.classes

    def layers(flat: np.ndarray) -> Layers:
        matrix = flat[: (inputs + classes) * units].reshape(-1, units)
        return Layers(matrix[:inputs], matrix[inputs:], flat[matrix.size :][:classes])

    state = _aligned_zeros(5, (inputs + classes) * units + _padded(classes))
    w1, w2, b2 = layers(np.arange(state.shape[1], dtype=np.uint32))
    return Workspace(
        state=state,
        positions=np.concatenate([w1[:, : shape.hidden], w2.T[: shape.hidden], b2], axis=None),
        shared=w1.size if units == shape.hidden else 0,
        weights=layers(state[WEIGHTS]),
        change=layers(state[CHANGE]),
        rows=np.zeros(TILE, np.uint32),
        targets=_aligned_zeros(2, TILE),
        hidden=Panels(_aligned_zeros(units // LANES, TILE * LANES)),
        hidden_by_unit=_aligned_zeros(units, TILE),
        hidden_delta=Panels(_aligned_zeros(units // LANES, TILE * LANES)),
        output=_aligned_zeros(classes, TILE),
    )


def _padded(size: int) -> int:
    return -(-size // LANES) * LANES


def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A vector that straddles two cache lines costs two loads."""
    memory = np.zeros(rows * columns + 16, np.float32)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + rows * columns].reshape(rows, columns)
