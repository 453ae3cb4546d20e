"""From neighbours to the members' votes, on the device."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks
from csens.learners.base import MemberPredictions
from csens.learners.knn.search import Neighbours, Query, running_total, search
from csens.learners.tensors import place, torch_threads

if TYPE_CHECKING:
    from csens.learners.knn.learner import KNNMembers


def vote_each(
    members: "KNNMembers", X: np.ndarray, left_out: np.ndarray | None, runtime: Runtime
) -> MemberPredictions:
    """`left_out` [Q] gives a training row that each row of X may not have as a neighbour."""
    with torch_threads(runtime.n_threads):
        voters = Voters(members, runtime)
        parts = list(map(voters.vote, voters.search(X, left_out, members.k)))
        proba, labels = (torch.cat(own, dim=1).cpu().numpy() for own in zip(*parts, strict=True))
    return MemberPredictions(proba, labels)


def vote_total(
    members: "KNNMembers", X: np.ndarray, left_out: np.ndarray | None, runtime: Runtime
) -> np.ndarray:
    with torch_threads(runtime.n_threads):
        voters = Voters(members, runtime)
        return (
            torch.cat(list(map(voters.total, voters.search(X, left_out, members.k)))).cpu().numpy()
        )


def labels_for_each_k(
    member: "KNNMembers", ks: np.ndarray, X: np.ndarray, runtime: Runtime
) -> np.ndarray:
    """A single member's labels, [values of k, Q]."""
    with torch_threads(runtime.n_threads):
        voters, values = Voters(member, runtime), place(ks, runtime)
        parts = [
            voters.vote_at_each(values, found) for found in voters.search(X, None, int(ks.max()))
        ]
        return torch.cat(parts, dim=1).cpu().numpy()


class Voters:
    """The members' rows and labels as tensors."""

    def __init__(self, members: "KNNMembers", runtime: Runtime) -> None:
        self.k, self.n_classes, self.runtime = members.k, members.n_classes, runtime
        arrays = members.X, members.weights, members.labels
        self.X, self.weights, self.labels = (place(array, runtime) for array in arrays)
        self.counts = None if members.counts is None else place(members.counts, runtime)

    def search(self, X: np.ndarray, left_out: np.ndarray | None, k: int) -> Iterator[Neighbours]:
        query = Query(
            place(X, self.runtime), None if left_out is None else place(left_out, self.runtime)
        )
        # A bootstrap sample has k of this many rows in all but one case in 10¹⁰.
        return search(self.X, query, k if self.counts is None else 2 * k + 25, self.runtime)

    def vote(self, found: Neighbours) -> tuple[Tensor, Tensor]:
        parts = []
        for labels, say in self._ballots(found):
            shares = say.new_zeros(len(say), self.n_classes, say.shape[2])
            shares = shares.scatter_add_(1, labels, say).permute(2, 0, 1)
            parts.append((shares, _leader(shares, found, labels, say > 0)))
        proba, labels = map(torch.cat, zip(*parts, strict=True))
        return proba, labels

    def total(self, found: Neighbours) -> Tensor:
        by_class = found.squares.new_zeros(*found.rows.shape, self.n_classes)
        for labels, say in self._ballots(found):
            by_class.scatter_add_(2, labels, say)
        return by_class.sum(dim=1)

    def vote_at_each(self, ks: Tensor, found: Neighbours) -> Tensor:
        """A single member's labels for many values of k, [values, Q], from one running total."""
        labels, weights = self.labels[found.rows].long(), self.weights[found.rows, None]
        say = found.squares.new_zeros(*found.rows.shape, self.n_classes)
        totals = running_total(say.scatter_(2, labels, weights.to(say.dtype)))
        start, stop, share = (end[..., None] for end in found.cut(ks))
        inside, reached = totals.take_along_dim(start, 1), totals.take_along_dim(stop, 1)
        return _leader(inside.lerp(reached, share).transpose(0, 1), found, labels, weights > 0)

    def _ballots(self, found: Neighbours) -> Iterator[tuple[Tensor, Tensor]]:
        """The neighbours' labels and their parts in the vote, both [Q, L, m].

        A few members at a time, since ties can make L long.
        """

        def gathered(table: Tensor) -> Tensor:
            return table.index_select(0, found.rows.flatten()).unflatten(0, found.rows.shape)

        cells = len(found.rows) * max(found.rows.shape[1], self.n_classes)
        for members in blocks(self.labels.shape[1], self.runtime.block_cells // cells):
            labels = gathered(self.labels[:, members]).long()
            counts = None if self.counts is None else gathered(self.counts[:, members])
            say = found.places(self.k, counts) * gathered(self.weights)[..., None]
            total = say.sum(dim=1, keepdim=True).clamp(min=torch.finfo(say.dtype).tiny)
            yield labels, (say / total).expand_as(labels)


def _leader(shares: Tensor, found: Neighbours, labels: Tensor, counts: Tensor) -> Tensor:
    """The largest of shares [m, Q, K]; among equals, the class of the nearest row that `counts`."""
    squares = found.squares[..., None].where(counts, torch.inf)
    nearest = squares.new_full((len(labels), shares.shape[2], labels.shape[2]), torch.inf)
    nearest = nearest.scatter_reduce_(1, labels, squares, "amin").permute(2, 0, 1)
    largest = shares.amax(dim=-1, keepdim=True) * (1 - 256 * torch.finfo(shares.dtype).eps)
    nearest = nearest.where(shares >= largest, torch.inf)
    return (nearest <= nearest.amin(dim=-1, keepdim=True) + found.slack).byte().max(dim=-1).indices
