"""Nearest rows, with ties settled by a rule rather than by rounding or file order."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from csens.members.contract import Query
from csens.runtime import Runtime
from csens.threads import blocks

# cdist makes a pass over all rows on every call, which fewer queries would not repay.
_FEWEST_QUERIES = 64


class Neighbours(NamedTuple):
    """Each query's L nearest rows, nearest first: k of them, and all that tie with the last."""

    rows: Tensor  # [Q, L]
    squares: Tensor  # [Q, L], squared distances
    slack: Tensor  # [Q, 1]; squares this close are equal up to rounding

    def places(self, k: int) -> Tensor:
        """How much of a place among the first k each row holds, [Q, L]. Tied rows share."""
        k = min(k, self.rows.shape[1])
        beyond = self.squares - self.squares[:, k - 1 : k]
        inside = (beyond < -self.slack).to(beyond.dtype)
        tied = (beyond.abs() <= self.slack).to(beyond.dtype)
        return inside + tied * (k - inside.sum(1, keepdim=True)) / tied.sum(1, keepdim=True)


def search(X: Tensor, query: Query, k: int, runtime: Runtime) -> Iterator[Neighbours]:
    """Yield the neighbours of successive blocks of the query. One list serves any k up to `k`."""
    first = query.first_training_row
    candidates = len(X) - (first is not None)
    k = min(k, candidates)
    for block in blocks(len(query), max(_FEWEST_QUERIES, 2 * runtime.block_cells // len(X))):
        points = query.X[block].to(X.dtype)
        distances = torch.cdist(points, X, compute_mode="use_mm_for_euclid_dist")
        if first is not None:  # By index: a duplicate of the row is still a neighbour.
            distances.diagonal(first + block.start).fill_(torch.inf)
        nearest = distances.topk(min(k + 1, candidates), largest=False)
        radius = nearest.values[:, k - 1 : k]
        # The matrix formula errs in proportion to the points' squared norms.
        reach = points.norm(dim=1, keepdim=True) + radius
        slack = 4 * (X.shape[1] + 8) * torch.finfo(X.dtype).eps * reach.square()
        edge = (radius.square() + slack).sqrt()
        if k < candidates and (overflows := nearest.values[:, k] <= edge[:, 0]).any():
            longest = int((distances[overflows] <= edge[overflows]).sum(dim=1).max())
            nearest = distances.topk(longest, largest=False)
        yield Neighbours(nearest.indices, nearest.values.square(), slack)
