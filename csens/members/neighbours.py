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
# Most ties end within this many more rows, which spares a second pass.
_ROOM_FOR_TIES = 3


class Neighbours(NamedTuple):
    """Each query's L nearest rows, nearest first: k of them, and all that tie with the last."""

    rows: Tensor  # [Q, L]
    squares: Tensor  # [Q, L], squared distances
    slack: Tensor  # [Q, 1]; squares this close are equal up to rounding

    def places(self, k: int, counts: Tensor | None = None) -> Tensor:
        """How many of the first k places each row holds, [Q, L, m]. Tied rows share.

        `counts` [Q, L, m] says how many copies of the row each of m members has; by default, one.
        """
        if counts is None:
            radius = self.squares[:, min(k, self.rows.shape[1]) - 1, None]
        else:
            last = (counts.cumsum(dim=1) < k).sum(dim=1).clamp(max=self.rows.shape[1] - 1)
            radius = self.squares.gather(1, last)
        squares = self.squares[..., None]
        inside = (squares < (radius - self.slack)[:, None]).to(squares.dtype)
        tied = (squares <= (radius + self.slack)[:, None]).to(squares.dtype) - inside
        if counts is not None:
            inside, tied = inside * counts, tied * counts
        left = k - inside.sum(dim=1, keepdim=True)
        return inside.addcmul_(tied, (left / tied.sum(dim=1, keepdim=True)).clamp(max=1))


def search(X: Tensor, query: Query, k: int, runtime: Runtime) -> Iterator[Neighbours]:
    """Yield the neighbours of successive blocks of the query. One list serves any k up to `k`."""
    for block in blocks(len(query), max(_FEWEST_QUERIES, runtime.block_cells // len(X))):
        yield _search_block(X, query[block], k)


def _search_block(X: Tensor, query: Query, k: int) -> Neighbours:
    points, candidates = query.X.to(X.dtype), len(X)
    distances = torch.cdist(points, X, compute_mode="use_mm_for_euclid_dist")
    if query.first_training_row is not None:  # By index: a duplicate of a row is its neighbour.
        distances.diagonal(query.first_training_row).fill_(torch.inf)
        candidates -= 1
    k = min(k, candidates)
    nearest = distances.topk(min(k + _ROOM_FOR_TIES, candidates), largest=False)
    radius = nearest.values[:, k - 1 : k]
    # The matrix formula errs in proportion to the points' squared norms.
    reach = points.norm(dim=1, keepdim=True) + radius
    slack = 4 * (X.shape[1] + 8) * torch.finfo(X.dtype).eps * reach.square()
    edge = (radius.square() + slack).sqrt()
    length = int((nearest.values <= edge).sum(dim=1).max())
    if length == k + _ROOM_FOR_TIES:
        length = int((distances <= edge).sum(dim=1).max())
        nearest = distances.topk(length, largest=False)
    return Neighbours(nearest.indices[:, :length], nearest.values[:, :length].square(), slack)
