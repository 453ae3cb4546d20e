"""k-NN members. They differ only in labels, so one neighbour search serves them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from csens.members.contract import Outputs, Query, Sample, Task, tied_for_first
from csens.members.neighbours import Neighbours, search
from csens.members.recipes import KNN
from csens.runtime import Runtime
from csens.threads import blocks

INPUT_DTYPE: type = np.float64
_ARRAYS = ("X", "labels", "weights")


@dataclass(frozen=True)
class KNNMembers:
    X: Tensor  # [N, I]
    labels: Tensor  # [M, N]
    weights: Tensor  # [N]
    k: int
    n_classes: int

    def __len__(self) -> int:
        return len(self.labels)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        found = search(self.X, query, self.k, runtime)
        parts = [self.vote(neighbours, self.k, runtime) for neighbours in found]
        return Outputs(*(torch.cat(field, dim=1) for field in zip(*parts, strict=True)))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        totals = []
        for neighbours in search(self.X, query, self.k, runtime):
            say = self._say(neighbours, self.k)
            total = say.new_zeros(len(say), self.n_classes)
            for columns, labels in self._labels_of(neighbours, runtime):
                by_query = labels.permute(1, 2, 0)
                total.scatter_add_(
                    1, by_query.flatten(1), say[:, columns, None].expand_as(by_query).flatten(1)
                )
            totals.append(total)
        return torch.cat(totals)

    def vote(self, neighbours: Neighbours, k: int, runtime: Runtime) -> Outputs:
        """Class shares, and the largest; among equal shares, the class of the nearest row."""
        say = self._say(neighbours, k)
        shares = say.new_zeros(len(self), len(say), self.n_classes)
        nearest = torch.full_like(shares, torch.inf)
        for columns, labels in self._labels_of(neighbours, runtime):
            shares.scatter_add_(2, labels, say[:, columns].expand_as(labels))
            squares = neighbours.squares[:, columns].expand_as(labels)
            nearest.scatter_reduce_(2, labels, squares, "amin")
        nearest.masked_fill_(~tied_for_first(shares), torch.inf)
        winners = nearest <= nearest.amin(dim=-1, keepdim=True) + neighbours.slack
        return Outputs(shares, winners.byte().argmax(dim=-1))

    def to(self, device: torch.device) -> "KNNMembers":
        X = self.X.to(device, Runtime(device).exact_dtype)
        return replace(self, X=X, labels=self.labels.to(device), weights=self.weights.to(device))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name).cpu().numpy() for name in _ARRAYS}

    def _say(self, neighbours: Neighbours, k: int) -> Tensor:
        """Each neighbour's part in its query's vote, [Q, L]."""
        say = neighbours.places(k) * self.weights[neighbours.rows]
        return say / say.sum(dim=1, keepdim=True)

    def _labels_of(
        self, neighbours: Neighbours, runtime: Runtime
    ) -> Iterator[tuple[slice, Tensor]]:
        """The neighbours' labels [M, Q, l], a few columns at a time: ties can make L long."""
        n_queries, length = neighbours.rows.shape
        for columns in blocks(length, runtime.block_cells // (len(self) * n_queries)):
            yield columns, self.labels[:, neighbours.rows[:, columns]].long()


def cost(recipes: Sequence[KNN], n_members: int) -> float:
    return 1  # One search serves them all.


def member_bytes(recipe: KNN, sample: Sample) -> int:
    return sample.y.nbytes


def fit(tasks: Sequence[Task], runtime: Runtime) -> list[KNNMembers]:
    return [
        KNNMembers(
            *map(torch.from_numpy, (task.sample.X, task.labels, task.sample.weights)),
            int(task.recipe.k),
            task.sample.n_classes,
        ).to(runtime.device)
        for task in tasks
    ]


def try_recipes(
    recipes: Sequence[KNN], tasks: Sequence[Task], tests: Sequence[Query], runtime: Runtime
) -> list[Tensor]:
    """Every k is a prefix of one neighbour list."""
    largest = max(recipe.k for recipe in recipes)
    labels = []
    for done, (member, test) in enumerate(zip(fit(tasks, runtime), tests, strict=True), start=1):
        parts = [
            torch.cat([member.vote(neighbours, recipe.k, runtime).labels for recipe in recipes])
            for neighbours in search(member.X, test, largest, runtime)
        ]
        labels.append(torch.cat(parts, dim=1))
        runtime.report(done / len(tasks))
    return labels


def restore(
    recipe: KNN, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
) -> KNNMembers:
    X, labels, weights = (torch.from_numpy(arrays[name]) for name in _ARRAYS)
    if X.shape != (len(weights), n_inputs) or labels.shape[1:] != weights.shape:
        raise ValueError("the rows, labels and weights differ in shape")
    return KNNMembers(X, labels, weights, int(recipe.k), n_classes)
