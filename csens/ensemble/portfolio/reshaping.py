"""The encodings that MLPs get, made from robustly scaled inputs."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csens.data.encoding import quantiles
from csens.limits import check_memory
from csens.threads import blocks

_CLIP = 3
_BINS = 6
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Reshaping:
    """Each input bent smoothly to within ±3, and then any bins.

    A bin rises in a straight line between two quantiles of its column and is flat outside them,
    which lets a network draw the sharp borders that come easily to trees.
    """

    columns: np.ndarray  # [bins]
    lows: np.ndarray
    highs: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, with_bins: bool) -> Self:
        if not with_bins:
            return cls(np.empty(0, np.int64), *np.empty((2, 0), np.float32))
        edges = _clipped(quantiles(X, np.linspace(0, 1, _BINS + 1))).T
        rises = edges[:, :-1] < edges[:, 1:]
        rises &= rises.sum(axis=1, keepdims=True) > 1  # One bin would only repeat its column.
        return cls(rises.nonzero()[0].copy(), edges[:, :-1][rises], edges[:, 1:][rises])

    def transform(self, X: np.ndarray) -> np.ndarray:
        n_rows, n_inputs = X.shape
        width = n_inputs + len(self.columns)
        check_memory(4 * n_rows * width, f"Encoding {n_rows:,} rows", "use fewer rows or columns")
        inputs = np.empty((n_rows, width), np.float32)
        for rows in blocks(n_rows, _BLOCK_CELLS // width):
            inputs[rows, :n_inputs] = clipped = _clipped(X[rows])
            within = clipped[:, self.columns].clip(self.lows, self.highs)
            inputs[rows, n_inputs:] = 2 * ((within - self.lows) / (self.highs - self.lows)) - 1
        return inputs


def _clipped(X: np.ndarray) -> np.ndarray:
    return X / np.sqrt(1 + np.square(X / _CLIP))
