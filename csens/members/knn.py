"""k-NN members. They differ only in labels, so one neighbour search serves them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from csens.data.encoding import Encoder
from csens.members.contract import Outputs, Query, Sample, Task, tied_for_first
from csens.members.neighbours import Neighbours, search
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
        parts = [self.vote(found, self.k, runtime) for found in self._search(query, runtime)]
        return Outputs(*(torch.cat(field, dim=1) for field in zip(*parts, strict=True)))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        totals = []
        for found in self._search(query, runtime):
            by_class = found.squares.new_zeros(*found.rows.shape, self.n_classes)
            for labels, say in self._ballots(found, self.k, runtime):
                by_class.scatter_add_(2, labels, say)
            totals.append(by_class.sum(dim=1))
        return torch.cat(totals)

    def vote(self, found: Neighbours, k: int, runtime: Runtime) -> Outputs:
        """Class shares, and the largest; among equal shares, the class of the nearest row."""
        parts = []
        for labels, say in self._ballots(found, k, runtime):
            shares = say.new_zeros(len(say), self.n_classes, say.shape[2]).scatter_add_(
                1, labels, say
            )
            squares = found.squares[..., None].where(say > 0, torch.inf)
            nearest = torch.full_like(shares, torch.inf).scatter_reduce_(1, labels, squares, "amin")
            shares, nearest = shares.permute(2, 0, 1), nearest.permute(2, 0, 1)
            nearest.masked_fill_(~tied_for_first(shares), torch.inf)
            winners = nearest <= nearest.amin(dim=-1, keepdim=True) + found.slack
            parts.append((shares, winners.byte().max(dim=-1).indices))
        return Outputs(*map(torch.cat, zip(*parts, strict=True)))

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

    def _ballots(
        self, found: Neighbours, k: int, runtime: Runtime
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The neighbours' labels and their parts in the vote, both [Q, L, m].

        A few members at a time, since ties can make L long.
        """

        def gathered(table: Tensor) -> Tensor:
            return table.index_select(0, found.rows.flatten()).unflatten(0, found.rows.shape)

        cells = len(found.rows) * max(found.rows.shape[1], self.n_classes)
        for members in blocks(len(self), runtime.block_cells // cells):
            labels = gathered(self.labels[:, members]).long()
            counts = None if self.counts is None else gathered(self.counts[:, members])
            say = found.places(k, counts) * gathered(self.weights)[..., None]
            total = say.sum(dim=1, keepdim=True).clamp(min=torch.finfo(say.dtype).tiny)
            yield labels, (say / total).expand_as(labels)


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
    largest = max(recipe.k for recipe in recipes)
    labels = []
    for done, (member, test) in enumerate(zip(fit(tasks, runtime), tests, strict=True), start=1):
        parts = [
            torch.cat([member.vote(found, recipe.k, runtime).labels for recipe in recipes])
            for found in search(member.X, test, largest, runtime)
        ]
        labels.append(torch.cat(parts, dim=1))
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
