"""The stacked network as a torch model."""

import torch
from torch import Tensor, nn

from csens.learners.mlp.shape import Shape


def logits(X: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor) -> Tensor:
    """[M, Q, K] for rows that are shared, [Q, I], or each member's own, [M, Q, I]."""
    hidden = torch.baddbmm(b1[:, None], X.expand(len(w1), -1, -1), w1).tanh()
    return torch.baddbmm(b2[:, None], hidden, w2)


def forward(X: Tensor, *layers: Tensor) -> Tensor:
    return logits(X, *layers).softmax(dim=-1)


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
