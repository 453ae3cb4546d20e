"""Members that are separate objects, such as trees: fitted and asked one by one, on CPU threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from csens.members.contract import Outputs, Query, Sample, Task, outputs_of
from csens.members.resampling import bootstrap_counts
from csens.members.trying import try_one_by_one
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks, map_in_threads


@dataclass(frozen=True)
class SeparateMembers:
    """A subclass says how one member is fitted, asked and stored."""

    fitted: tuple[Any, ...]
    n_classes: int
    held_out: np.ndarray | None = None  # [M, N], the rows outside each bootstrap sample

    BYTES_PER_ROW: ClassVar[int] = 32

    @staticmethod
    def fit_one(recipe: Any, sample: Sample, labels: np.ndarray, seed: int) -> Any:
        raise NotImplementedError

    def proba_of(self, member: Any, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.fitted)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        answers = map_in_threads(self._asker(query), range(len(self)), runtime.n_threads)
        return outputs_of(
            torch.from_numpy(np.stack(answers)).to(runtime.device, runtime.exact_dtype)
        )

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        ask, total = self._asker(query), np.zeros((len(query), self.n_classes))
        for block in blocks(len(self), max(runtime.n_threads, runtime.block_cells // total.size)):
            for answer in map_in_threads(ask, range(len(self))[block], runtime.n_threads):
                total += answer
        return torch.from_numpy(total).to(runtime.device, runtime.exact_dtype)

    def to(self, device: torch.device) -> Self:
        return self

    def _asker(self, query: Query) -> Callable[[int], np.ndarray]:
        X, first = query.X.cpu().numpy(), query.first_training_row

        def ask(m: int) -> np.ndarray:
            if first is None:
                return self.proba_of(self.fitted[m], X)
            proba = np.zeros((len(X), self.n_classes))
            if self.held_out is not None and (new := self.held_out[m, first:][: len(X)]).any():
                proba[new] = self.proba_of(self.fitted[m], X[new])
            return proba

        return ask

    # The class is its own learner.

    @classmethod
    def cost(cls, recipes: Sequence[Any], n_members: int) -> float:
        return len(recipes) * n_members

    @classmethod
    def member_bytes(cls, recipe: Any, sample: Sample) -> int:
        return cls.BYTES_PER_ROW * len(sample.y)

    @classmethod
    def fit(cls, tasks: Sequence[Task], runtime: Runtime) -> list[Self]:
        counts = [bootstrap_counts(task) for task in tasks]
        jobs = [
            (task, m, own)
            for task, own in zip(tasks, counts, strict=True)
            for m in range(len(task))
        ]
        done = iter(range(1, len(jobs) + 1))

        def fit_member(job: tuple[Task, int, np.ndarray | None]) -> Any:
            task, m, own = job
            sample, labels = task.sample, task.labels[m]
            if own is not None:
                rows = np.arange(len(labels)).repeat(own[m])
                sample, labels = sample.take(rows), labels[rows]
            member = cls.fit_one(task.recipe, sample, labels, derive(task.key, m) % 2**32)
            runtime.report(next(done) / len(jobs))
            return member

        with threadpool_limits(1):  # The members are what runs in parallel.
            fitted = iter(map_in_threads(fit_member, jobs, runtime.n_threads))
        return [
            cls(
                tuple(next(fitted) for _ in range(len(task))),
                task.sample.n_classes,
                None if own is None else own == 0,
            )
            for task, own in zip(tasks, counts, strict=True)
        ]

    @classmethod
    def try_recipes(
        cls, recipes: Sequence[Any], tasks: Sequence[Task], tests: Sequence[Query], runtime: Runtime
    ) -> list[Tensor]:
        return try_one_by_one(cls.fit, recipes, tasks, tests, runtime)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(tuple(member for part in parts for member in part.fitted), parts[0].n_classes)
