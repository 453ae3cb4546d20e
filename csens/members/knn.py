"""k-NN members. They differ only in labels, so one neighbour search serves them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from csens.data.encoding import Encoder
from csens.members.contract import Outputs, Query, Sample, Task, tied_for_first
from csens.members.neighbours import Neighbours, running_total, search
from csens.members.recipes import KNN
from csens.members.resampling import bootstrap_counts
from csens.runtime import Runtime
from csens.threads import blocks

ENCODER: type = Encoder
INPUT_DTYPE: type = np.float64


@dataclass(frozen=True)
class KNNMembers:
    k: int
    n_classes: int
    X: Tensor  # [N, I]
    weights: Tensor  # [N]
    labels: Tensor  # [N, M], so that a neighbour's labels lie together
    counts: Tensor | None = None  # [N, M], how often each bagged member has each row

    def __len__(self) -> int:
        return self.labels.shape[1]

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        parts = [self.vote(found, runtime) for found in self._search(query, runtime)]
        return Outputs(*(torch.cat(field, dim=1) for field in zip(*parts, strict=True)))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        totals = []
        for found in self._search(query, runtime):
            by_class = found.squares.new_zeros(*found.rows.shape, self.n_classes)
            for labels, say in self._ballots(found, runtime):
                by_class.scatter_add_(2, labels, say)
            totals.append(by_class.sum(dim=1))
        return torch.cat(totals)

    def vote(self, found: Neighbours, runtime: Runtime) -> Outputs:
        parts = []
        for labels, say in self._ballots(found, runtime):
            shares = say.new_zeros(len(say), self.n_classes, say.shape[2])
            shares = shares.scatter_add_(1, labels, say).permute(2, 0, 1)
            parts.append((shares, _leader(shares, found, labels, say > 0)))
        return Outputs(*map(torch.cat, zip(*parts, strict=True)))

    def vote_at_each(self, ks: Tensor, found: Neighbours) -> Tensor:
        """A single member's labels for many values of k, [values, Q], from one running total."""
        labels, weights = self.labels[found.rows].long(), self.weights[found.rows, None]
        say = found.squares.new_zeros(*found.rows.shape, self.n_classes)
        totals = running_total(say.scatter_(2, labels, weights.to(say.dtype)))
        start, stop, share = (end[..., None] for end in found.cut(ks))
        inside, reached = totals.take_along_dim(start, 1), totals.take_along_dim(stop, 1)
        return _leader(inside.lerp(reached, share).transpose(0, 1), found, labels, weights > 0)

    def to(self, device: torch.device) -> "KNNMembers":
        tensors = {
            name: tensor.to(device) for name, tensor in self._tensors().items() if name != "X"
        }
        X = self.X.to(device, Runtime(device).exact_dtype)
        return KNNMembers(self.k, self.n_classes, X, **tensors)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: tensor.cpu().numpy() for name, tensor in self._tensors().items()}

    def _tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}

    def _search(self, query: Query, runtime: Runtime) -> Iterator[Neighbours]:
        # A bootstrap sample has k of this many rows in all but one case in 10¹⁰.
        depth = self.k if self.counts is None else 2 * self.k + 25
        return search(self.X, query, depth, runtime)

    def _ballots(self, found: Neighbours, runtime: Runtime) -> Iterator[tuple[Tensor, Tensor]]:
        """The neighbours' labels and their parts in the vote, both [Q, L, m].

        A few members at a time, since ties can make L long.
        """

        def gathered(table: Tensor) -> Tensor:
            return table.index_select(0, found.rows.flatten()).unflatten(0, found.rows.shape)

        cells = len(found.rows) * max(found.rows.shape[1], self.n_classes)
        for members in blocks(len(self), runtime.block_cells // cells):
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
    nearest = nearest.where(tied_for_first(shares), torch.inf)
    return (nearest <= nearest.amin(dim=-1, keepdim=True) + found.slack).byte().max(dim=-1).indices


def cost(recipes: Sequence[KNN], n_members: int) -> float:
    return 1  # One search serves them all.


def member_bytes(recipe: KNN, sample: Sample) -> int:
    return 2 * sample.y.nbytes


def fit(tasks: Sequence[Task], runtime: Runtime) -> list[KNNMembers]:
    fitted = []
    for task in tasks:
        sample = task.sample
        by_member = (array for array in (task.labels, bootstrap_counts(task)) if array is not None)
        members = KNNMembers(
            int(task.recipe.k),
            sample.n_classes,
            torch.from_numpy(sample.X),
            torch.from_numpy(sample.weights),
            *(torch.from_numpy(array).T.contiguous() for array in by_member),
        )
        fitted.append(members.to(runtime.device))
    return fitted


def try_recipes(
    recipes: Sequence[KNN], tasks: Sequence[Task], tests: Sequence[Query], runtime: Runtime
) -> list[Tensor]:
    """Every k is a prefix of one neighbour list."""
    ks, labels = np.array([recipe.k for recipe in recipes]), []
    values = runtime.place(ks)
    for done, (member, test) in enumerate(zip(fit(tasks, runtime), tests, strict=True), start=1):
        blocks_found = search(member.X, test, int(ks.max()), runtime)
        labels.append(torch.cat([member.vote_at_each(values, found) for found in blocks_found], 1))
        runtime.report(done / len(tasks))
    return labels


def restore(
    recipe: KNN, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
) -> KNNMembers:
    tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
    members = KNNMembers(int(recipe.k), n_classes, **tensors)
    if members.X.shape[1] != n_inputs or len(set(map(len, tensors.values()))) > 1:
        raise ValueError("the rows, labels and weights differ in shape")
    return members
