"""A network's sizes, and the flat layout of its weights."""

from typing import Any, NamedTuple

import numpy as np


class Shape(NamedTuple):
    """A member's sizes. Its weights lie in one flat row, in the order that `split` gives."""

    inputs: int
    hidden: int
    classes: int

    @property
    def n_weights(self) -> int:
        return (self.inputs + 1) * self.hidden + (self.hidden + 1) * self.classes

    def split(self, flat: Any) -> tuple[Any, Any, Any, Any]:
        """View an array or a tensor [M, P] as [M, I, H], [M, H], [M, H, K] and [M, K]."""
        inputs, hidden, classes = self
        first, second = flat[:, : (inputs + 1) * hidden], flat[:, (inputs + 1) * hidden :]
        w1, w2 = first[:, :-hidden], second[:, :-classes]
        b1, b2 = first[:, -hidden:], second[:, -classes:]
        return w1.reshape(-1, inputs, hidden), b1, w2.reshape(-1, hidden, classes), b2

    def positions_in(self, wider: "Shape") -> np.ndarray:
        """Where these weights lie in the flat row of a wider network.

        With zeros for its other inputs and hidden units, it computes and learns exactly the same:
        a unit with no weights gets no gradient. That lets unlike members share a stack.
        """
        first = np.arange((wider.inputs + 1) * wider.hidden).reshape(-1, wider.hidden)
        second = np.arange(first.size, wider.n_weights).reshape(-1, wider.classes)
        second = second[:, : self.classes]
        parts = first[: self.inputs, : self.hidden], first[-1, : self.hidden]
        return np.concatenate([*parts, second[: self.hidden], second[-1]], axis=None)
