"""Nearest rows, with ties settled by a rule rather than by rounding or file order."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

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

    def cut(self, k: Tensor, filled: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Where the first k places end, for m values of k or m members; each result is [Q, m].

        Rows before `start` hold a place each. Those from there to `stop` tie, and hold `share`.
        `filled` [Q, L + 1, m] counts the places taken before each row, where members have copies.
        """
        n_queries, length = self.rows.shape
        last = k.expand(n_queries, -1) - 1 if filled is None else (filled[:, 1:] < k).sum(dim=1)
        radius = self.squares.gather(1, last.clamp(max=length - 1))
        start = torch.searchsorted(self.squares, radius - self.slack)
        stop = torch.searchsorted(self.squares, radius + self.slack, right=True)
        inside, reached = (
            (end if filled is None else filled.gather(1, end[:, None])[:, 0]).to(radius.dtype)
            for end in (start, stop)
        )
        return start, stop, ((k - inside) / (reached - inside)).clamp(max=1)

    def places(self, k: int, counts: Tensor | None = None) -> Tensor:
        """How many of the first k places each row holds, [Q, L, m].

        `counts` [Q, L, m] says how many copies of the row each of m members has; by default, one.
        """
        filled = None if counts is None else running_total(counts)
        start, stop, share = (end[:, None] for end in self.cut(self.rows.new_full((1,), k), filled))
        column = torch.arange(self.rows.shape[1], device=start.device)[:, None]
        places = torch.where(column < start, 1, share * (column < stop))
        return places if counts is None else places * counts


def running_total(values: Tensor) -> Tensor:
    """For [Q, L, m], the sums of the first 0, 1, …, L: [Q, L + 1, m]."""
    return functional.pad(values.cumsum(dim=1), (0, 0, 1, 0))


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
