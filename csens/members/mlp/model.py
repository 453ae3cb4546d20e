"""The stacked network, and the flat layout in which it is trained."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn


class Shape(NamedTuple):
    """A member's sizes. Its weights lie in one flat row, in the order that `split` gives."""

    inputs: int
    hidden: int
    classes: int

    @property
    def n_weights(self) -> int:
        return (self.inputs + 1) * self.hidden + (self.hidden + 1) * self.classes

    def split(self, flat: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """View [M, P] as [M, I, H], [M, H], [M, H, K] and [M, K]."""
        inputs, hidden, classes = self
        w1, b1, w2, b2 = flat.split([inputs * hidden, hidden, hidden * classes, classes], dim=1)
        return w1.unflatten(1, (inputs, hidden)), b1, w2.unflatten(1, (hidden, classes)), b2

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


def forward(X: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """Probabilities [M, Q, K] for rows that are shared, [Q, I], or each member's own, [M, Q, I]."""
    hidden = torch.baddbmm(b1[:, None], X.expand(len(w1), -1, -1), w1).tanh()
    return torch.baddbmm(b2[:, None], hidden, w2).softmax(dim=-1)


class StackedMLP(nn.Module):
    """M networks as one model. Calling it on [Q, I] gives probabilities [M, Q, K]."""

    def __init__(self, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> None:
        super().__init__()
        self.w1, self.b1, self.w2, self.b2 = (
            nn.Parameter(part.clone(memory_format=torch.contiguous_format), requires_grad=False)
            for part in (w1, b1, w2, b2)
        )

    @property
    def shape(self) -> Shape:
        return Shape(self.w1.shape[1], *self.w2.shape[1:])

    def flat(self) -> Tensor:
        return torch.cat([self.w1.flatten(1), self.b1, self.w2.flatten(1), self.b2], 1).detach()

    def forward(self, X: Tensor) -> Tensor:
        return forward(X, self.w1, self.b1, self.w2, self.b2)
