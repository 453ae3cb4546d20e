"""A fitted portfolio, whose members are whole ensembles."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from csens.data.encoding import RobustEncoder
from csens.ensemble.portfolio.entries import PORTFOLIO
from csens.ensemble.portfolio.reshaping import Reshaping
from csens.ensemble.switching import unflatten
from csens.members.contract import Members, Outputs, Query, Sample, outputs_of, prefixed, under
from csens.members.mlp import learner as mlp
from csens.members.random_trees import learner as random_trees
from csens.members.recipes import MLP, RECIPES, Auto, RandomTree
from csens.runtime import Runtime

ENCODER: type = RobustEncoder
INPUT_DTYPE: type = np.float32
LEARNERS: dict[str, Any] = {MLP.name: mlp, RandomTree.name: random_trees}


class Holding(NamedTuple):
    """One ensemble."""

    members: Members
    reshaping: Reshaping | None
    p_hat: float

    def proba(self, X: np.ndarray, runtime: Runtime) -> np.ndarray:
        inputs = X if self.reshaping is None else self.reshaping.transform(X)
        total = self.members.total_proba(Query.of(inputs, runtime), runtime)
        return mean_proba(total.cpu().numpy(), self.p_hat)


@dataclass(frozen=True)
class Portfolio:
    holdings: tuple[Holding, ...]
    choices: list[dict[str, Any]]
    """What was tried, heaviest first. Those with any weight are the holdings."""
    out_of_bag: np.ndarray | None = None  # [holdings, N, K]. Only training rows need it.

    @property
    def n_classes(self) -> int:
        return self.holdings[0].members.n_classes

    def __len__(self) -> int:
        return len(self.holdings)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        if (first := query.first_training_row) is None:
            X = query.X.cpu().numpy()
            proba = np.stack([holding.proba(X, runtime) for holding in self.holdings])
        else:
            assert self.out_of_bag is not None
            proba = self.out_of_bag[:, first : first + len(query)]
        return outputs_of(torch.from_numpy(proba).to(runtime.device, runtime.exact_dtype))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        return self.outputs(query, runtime).proba.sum(dim=0)

    def to(self, device: torch.device) -> "Portfolio":
        moved = (own._replace(members=own.members.to(device)) for own in self.holdings)
        return replace(self, holdings=tuple(moved))

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"choices": np.frombuffer(json.dumps(self.choices).encode(), np.uint8)}
        for i, (members, reshaping, _) in enumerate(self.holdings):
            arrays |= prefixed(f"{i}.members", members.arrays())
            arrays |= prefixed(f"{i}.reshaping", vars(reshaping) if reshaping else {})
        return arrays


def mean_proba(total: np.ndarray, p_hat: float) -> np.ndarray:
    """From members' summed probabilities [Q, K], with switching undone. Zeros stay zeros."""
    votes = total.sum(axis=1, keepdims=True)
    return unflatten(total / votes.clip(0.5), p_hat) * (votes > 0)


def cost(recipes: Sequence[Auto], n_members: int) -> float:
    return sum(entry.n_members for entry in PORTFOLIO)


def member_bytes(recipe: Auto, sample: Sample) -> int:
    """The mean over the ensembles, each with its out-of-bag probabilities."""
    members = sum(
        entry.n_members * LEARNERS[entry.recipe.name].member_bytes(entry.recipe, sample)
        for entry in PORTFOLIO
    )
    return members // len(PORTFOLIO) + 8 * len(sample.y) * sample.n_classes


def restore(
    recipe: Auto, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
) -> Portfolio:
    choices, holdings = json.loads(arrays["choices"].tobytes()), []
    for i, choice in enumerate(choice for choice in choices if choice["weight"]):
        bins = under(f"{i}.reshaping", arrays)
        reshaping = Reshaping(**bins) if bins else None
        width = n_inputs + (len(reshaping.columns) if reshaping else 0)
        own = RECIPES[choice["member"]](**choice["options"])
        members = LEARNERS[own.name].restore(own, width, n_classes, under(f"{i}.members", arrays))
        holdings.append(Holding(members, reshaping, choice["p_hat"]))
    return Portfolio(tuple(holdings), choices)
