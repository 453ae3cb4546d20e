"""What every learner takes and gives.

Shapes: M members, N training rows, Q rows to classify, I inputs, K classes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks
from csens.data.dependence import INDEPENDENT, Dependence
from csens.data.encoding import StandardEncoder, UnsupervisedEncoder
from csens.splits import Fold, MemberSplits

LABEL_DTYPE = np.int16
NO_VOTE = -1

Arrays: TypeAlias = dict[str, np.ndarray]
Rows: TypeAlias = slice | np.ndarray


@dataclass(frozen=True)
class TrainingSet:
    """Encoded rows."""

    X: np.ndarray  # [N, I]
    y: np.ndarray  # [N], class indices
    n_classes: int
    weights: np.ndarray  # [N], float32 with mean 1
    n_categories: np.ndarray  # [I], 0 for an input that is a number
    dependence: Dependence = INDEPENDENT

    def take(self, rows: np.ndarray) -> Self:
        X, y, weights = (array[rows] for array in (self.X, self.y, self.weights))
        return replace(self, X=X, y=y, weights=weights, dependence=self.dependence.take(rows))

    def with_weights(self, weights: np.ndarray) -> Self:
        return replace(self, weights=(weights / weights.mean()).astype(np.float32))


@dataclass(frozen=True)
class Task:
    """Members to fit. An ensemble, a baseline and an inner fold are each one of these."""

    learner: "Learner"
    data: TrainingSet
    labels: np.ndarray  # [M, N], what each member is told
    splits: MemberSplits
    key: int  # Member m draws its random numbers from (key, m).
    iterations: np.ndarray | None = None  # [M], how long to train, in place of early stopping

    def __len__(self) -> int:
        return len(self.labels)

    def for_learner(self, learner: "Learner") -> "Task":
        """The same rows and labels, with the splits that another learner would get."""
        return make_task(learner, self.data, self.labels, self.key, self.splits.bootstrap)


class MemberPredictions(NamedTuple):
    proba: np.ndarray  # [M, Q, K], zeros where a member is masked
    labels: np.ndarray  # [M, Q], NO_VOTE where a member is masked

    @classmethod
    def from_proba(cls, proba: np.ndarray, mask: np.ndarray | None = None) -> Self:
        labels = proba.argmax(axis=-1)
        return cls(proba, labels if mask is None else np.where(mask, labels, NO_VOTE))


class History(NamedTuple):
    """How members that train in iterations fared."""

    best_iteration: np.ndarray  # [M], counted from 1
    losses: np.ndarray  # [M, iterations run, 2], training then validation; NaN once stopped

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        best, longest = (
            [part.best_iteration for part in parts],
            max(p.losses.shape[1] for p in parts),
        )
        losses = np.full((sum(map(len, best)), longest, 2), np.nan, np.float32)
        for part, stop in zip(parts, np.cumsum(list(map(len, best))), strict=True):
            losses[stop - len(part.losses) : stop, : part.losses.shape[1]] = part.losses
        return cls(np.concatenate(best), losses)


class Members(ABC):
    """Fitted members. Callers keep M × Q × K small; members bound their other memory."""

    n_classes: int
    history: History | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def predict_each(
        self, X: np.ndarray, runtime: Runtime, mask: np.ndarray | None = None
    ) -> MemberPredictions:
        """Each member's answers for the rows that `mask` [M, Q] gives it; by default, all."""

    @abstractmethod
    def predict_total(
        self, X: np.ndarray, runtime: Runtime, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """The sum of the members' probabilities, [Q, K], by the quickest way."""

    @classmethod
    @abstractmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Separately fitted members as one group."""

    @abstractmethod
    def to_arrays(self) -> Arrays:
        """All that the learner's `_restore` needs, under the names that model files use."""

    def leave_one_out(self, runtime: Runtime) -> "Predictions":
        """Out-of-bag predictions, from the members of a lazy learner."""
        raise NotImplementedError

    def as_module(self, runtime: Runtime) -> Any:
        """The members as a torch model, if they are networks."""
        raise AttributeError("Only MLP members have a network.")


class SoftMembers(Members):
    """Members whose label is their likeliest class."""

    @abstractmethod
    def _proba(
        self, X: np.ndarray, mask: np.ndarray | None, summed: bool, runtime: Runtime
    ) -> np.ndarray:
        """Probabilities [M, Q, K], or their sum [1, Q, K]; zero where `mask` [M, Q] is false."""

    def predict_each(
        self, X: np.ndarray, runtime: Runtime, mask: np.ndarray | None = None
    ) -> MemberPredictions:
        return MemberPredictions.from_proba(self._proba(X, mask, False, runtime), mask)

    def predict_total(
        self, X: np.ndarray, runtime: Runtime, mask: np.ndarray | None = None
    ) -> np.ndarray:
        return self._proba(X, mask, True, runtime)[0]


class Inputs(Protocol):
    """An array, or rows that are encoded as they are asked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Rows, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Predictions:
    """Members' predictions for some rows, computed a block at a time as they are asked for."""

    members: Members
    inputs: Inputs
    runtime: Runtime
    mask: np.ndarray | None = None  # [M, Q], the out-of-bag mask

    def __len__(self) -> int:
        return len(self.inputs)

    def each(self, rows: Rows = slice(None)) -> MemberPredictions:
        return self.members.predict_each(self.inputs[rows], self.runtime, self._mask(rows))

    def total(self, rows: Rows = slice(None)) -> np.ndarray:
        return self.total_given(rows, self.inputs[rows])

    def total_given(self, rows: Rows, X: np.ndarray) -> np.ndarray:
        """`total`, if the rows had these inputs."""
        return self.members.predict_total(X, self.runtime, self._mask(rows))

    def total_by_halves(self, rows: Rows) -> tuple[np.ndarray, float]:
        """`total` of the even and of the odd members, and the share of members that had a say."""
        X, mask = self.inputs[rows], self._mask(rows)
        assert mask is not None
        is_odd = np.arange(len(mask))[:, None] % 2 == 1
        halves = [
            self.members.predict_total(X, self.runtime, mask & own) for own in (~is_odd, is_odd)
        ]
        voted = int(mask.any(axis=0).sum())
        return np.stack(halves), int(np.count_nonzero(mask)) / len(mask) / max(voted, 1)

    def blocks(self) -> list[slice]:
        """Runs of rows for which `each` is of a comfortable size."""
        cells = len(self.members) * self.members.n_classes
        return blocks(len(self), 2 * self.runtime.block_cells // cells)

    def labels(self) -> np.ndarray:
        return np.hstack([self.each(rows).labels for rows in self.blocks()])

    def _mask(self, rows: Rows) -> np.ndarray | None:
        return None if self.mask is None else np.ascontiguousarray(self.mask[:, rows])


class FitResult(NamedTuple):
    members: Members
    out_of_bag: Predictions | None = None
    """For the training rows, by members that those rows had no say in. These give the scores."""
    validation: Predictions | None = None
    """The same by the members as they are kept, if the held-out rows chose when they stopped."""


class Learner(BaseEstimator, ABC):
    """A member type with its options, which are the fields of a dataclass."""

    name: ClassVar[str]
    title: ClassVar[str]
    encoder: ClassVar[type[UnsupervisedEncoder]] = StandardEncoder
    dtype: ClassVar[type] = np.float64
    is_random: ClassVar[bool] = False
    """Whether members differ even when they have the same rows and labels."""
    is_lazy: ClassVar[bool] = False
    """Whether members keep their rows and work only when asked, out of bag too."""
    predicts_with_torch: ClassVar[bool] = False
    """Whether members need torch to predict, even on a CPU."""

    @property
    def _name(self) -> str:
        """As `base=` takes it."""
        return self.name

    def _options(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def _validates(self) -> bool:
        """Whether each member holds out a fifth of the rows."""
        return False

    @property
    def _gives_probabilities(self) -> bool:
        return True

    @property
    def _boosting_obstacle(self) -> str | None:
        """What is wrong with boosting these members, if anything is."""
        return None

    def _held_out_labels(self, labels: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The labels of held-out rows: [1, N], or each member's own [M, N]."""
        return y[None]

    @classmethod
    @abstractmethod
    def _fit_tasks(cls, tasks: Sequence[Task], runtime: Runtime) -> list[FitResult]:
        """Fit tasks whose learners are all of this class, sharing what work they can."""

    @abstractmethod
    def _restore(self, n_inputs: int, n_classes: int, arrays: Arrays) -> Members:
        """Rebuild members from a file's arrays; raise ValueError if they do not fit together."""

    def _member_bytes(self, data: TrainingSet) -> int:
        """About how much host memory each member takes while it is fitted."""
        return 32 * len(data.y)

    def _seconds_to_load(self) -> float:
        """About how long the libraries that a fit needs would still take to import."""
        return 0

    def _backend(self, members: Members, runtime: Runtime) -> str:
        """What does the work, for reports."""
        return "numba"

    def _warnings(self, members: Members) -> list[str]:
        """What a user should know about how the fit went."""
        return []

    @property
    def _predictions_per_fit(self) -> float:
        """At the least, how often the training rows could be predicted in the time of a fit."""
        return 1

    @classmethod
    def _cost(cls, grid: Sequence[Self], n_members: int) -> float:
        """The relative time to fit and test this many members of each, for progress bars."""
        return len(grid) * n_members

    @classmethod
    def _predict_grid(
        cls,
        grid: Sequence[Self],
        tasks: Sequence[Task],
        tests: Sequence[np.ndarray],
        runtime: Runtime,
    ) -> list[np.ndarray]:
        """For each one-member task, the labels that every learner gives its test: [grid, Q]."""
        fitted = cls._fit_tasks([task.for_learner(own) for task in tasks for own in grid], runtime)
        return [
            np.vstack([Predictions(own.members, test, runtime).labels() for own in fitted[part]])
            for part, test in zip(blocks(len(fitted), len(grid)), tests, strict=True)
        ]


def make_task(
    learner: Learner,
    data: TrainingSet,
    labels: np.ndarray,
    key: int,
    bootstrap: bool = False,
    folds: tuple[Fold, ...] = (),
) -> Task:
    # A lazy learner leaves rows out when it is asked, and not when it is fitted.
    dependence = INDEPENDENT if learner.is_lazy else data.dependence
    strata = learner._held_out_labels(labels, data.y)
    splits = MemberSplits(strata, key, dependence, learner._validates, bootstrap, folds=folds)
    return Task(learner, data, labels, splits, key)


def unswitched_task(
    learner: Learner, data: TrainingSet, n_members: int, key: int, bootstrap: bool = False
) -> Task:
    return make_task(learner, data, np.tile(data.y, (n_members, 1)), key, bootstrap)


def fit_members(tasks: Sequence[Task], runtime: Runtime) -> list[FitResult]:
    """Fit tasks of one member type.

    Members that held out the latest rows have given honest predictions, but have not learnt from
    those rows. So they are fitted again on all rows, for as long as each trained the first time.
    """
    fit = tasks[0].learner._fit_tasks
    again = [i for i, task in enumerate(tasks) if task.splits.omits_latest_rows]
    results = fit(tasks, runtime.stage(0, 0.5).within(0.4) if again else runtime)
    if again:
        histories = (results[i].members.history for i in again)
        refits = [
            replace(
                tasks[i],
                splits=tasks[i].splits.on_all_rows(),
                iterations=history.best_iteration if history else None,
            )
            for i, history in zip(again, histories, strict=True)
        ]
        for i, refitted in zip(again, fit(refits, runtime.stage(0.5, 1)), strict=True):
            results[i] = results[i]._replace(members=refitted.members)
    return results
