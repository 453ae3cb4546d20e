"""What every member type takes and gives.

Shapes: M members, N training rows, Q query rows, I inputs, K classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from csens.runtime import Runtime

LABEL_DTYPE = np.int16
NO_VOTE = -1
HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Sample:
    """Encoded training rows."""

    X: np.ndarray  # [N, I]
    y: np.ndarray  # [N], class indices
    n_classes: int
    weights: np.ndarray  # [N], float32 with mean 1
    n_categories: np.ndarray  # [I], 0 for an input that is a number

    def take(self, rows: np.ndarray) -> "Sample":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])


@dataclass(frozen=True)
class Task:
    """Members to fit. An ensemble, a baseline and an inner fold are each one of these."""

    recipe: Any
    sample: Sample
    labels: np.ndarray  # [M, N], what each member is told
    key: int  # Member m draws its random numbers from (key, m).
    bootstrap: bool = False  # Whether each member draws its training rows with replacement.

    def __len__(self) -> int:
        return len(self.labels)


def unswitched(recipe: Any, sample: Sample, n_members: int, key: int) -> Task:
    return Task(recipe, sample, np.tile(sample.y, (n_members, 1)), key)


@dataclass(frozen=True)
class Query:
    """Rows to classify."""

    X: Tensor  # [Q, I]
    first_training_row: int | None = None
    """Set when X is a run of the training rows: members then speak only of rows new to them."""

    @classmethod
    def of(cls, X: np.ndarray, runtime: Runtime, first_training_row: int | None = None) -> Self:
        dtype = runtime.exact_dtype if X.dtype == np.float64 else None
        return cls(torch.from_numpy(X).to(runtime.device, dtype), first_training_row)

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: slice) -> "Query":
        first = self.first_training_row
        return Query(self.X[rows], None if first is None else first + rows.start)


class Outputs(NamedTuple):
    proba: Tensor  # [M, Q, K], zeros where a member is silent
    labels: Tensor  # [M, Q], NO_VOTE where a member is silent


def outputs_of(proba: Tensor) -> Outputs:
    largest, labels = proba.max(dim=-1)
    return Outputs(proba, labels.masked_fill_(largest == 0, NO_VOTE))


def tied_for_first(scores: Tensor) -> Tensor:
    """Which of the non-negative scores [..., K] equal the largest, up to rounding."""
    return scores >= scores.amax(dim=-1, keepdim=True) * (1 - 256 * torch.finfo(scores.dtype).eps)


def prefixed(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `prefixed`, leaving out all other arrays."""
    names = (name for name in arrays if name.startswith(f"{prefix}."))
    return {name.removeprefix(f"{prefix}."): arrays[name] for name in names}


class Members(Protocol):
    """Fitted members. Callers keep M × Q × K small; members bound their other memory."""

    @property
    def n_classes(self) -> int: ...

    def __len__(self) -> int: ...

    def outputs(self, query: Query, runtime: Runtime) -> Outputs: ...

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        """`outputs(...).proba.sum(0)`, shape [Q, K], by the quickest way."""

    def to(self, device: torch.device) -> Self: ...

    def arrays(self) -> dict[str, np.ndarray]:
        """All that the learner's `restore` needs."""


class Learner(Protocol):
    """The module or class that implements a member type.

    The portfolio is fitted by `fit_portfolio`, so it has no `fit`, `try_recipes` or `join`.
    """

    ENCODER: Any
    INPUT_DTYPE: type

    def cost(self, recipes: Sequence[Any], n_members: int) -> float:
        """The relative time to fit and test this many members of each recipe, for progress bars."""

    def member_bytes(self, recipe: Any, sample: Sample) -> int:
        """About how much host memory each member takes while it is fitted."""

    def fit(self, tasks: Sequence[Task], runtime: Runtime) -> Sequence[Members]: ...

    def try_recipes(
        self,
        recipes: Sequence[Any],
        tasks: Sequence[Task],
        tests: Sequence[Query],
        runtime: Runtime,
    ) -> list[Tensor]:
        """For each one-member task, the labels that every recipe gives its test: [recipes, Q]."""

    def join(self, parts: Sequence[Any]) -> Members:
        """Separately fitted members as one group. Boosting and the portfolio need it."""

    def restore(
        self, recipe: Any, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
    ) -> Members:
        """Rebuild members from a file's arrays; raise ValueError if they do not fit together."""
