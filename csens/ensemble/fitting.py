"""The one way from rows to ensembles, which the estimator and the study share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from csens.data.encoding import Encoder
from csens.ensemble.switching import switch_labels
from csens.ensemble.voting import Ensemble
from csens.limits import check_memory
from csens.members.contract import LABEL_DTYPE, Query, Sample, Task
from csens.members.learners import learner_for
from csens.members.recipes import Recipe
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks


@dataclass(frozen=True)
class TrainingSet:
    """Rows ready for members, and the encoder that was fitted on them."""

    encoder: Encoder
    sample: Sample
    order: np.ndarray  # Which of the given rows each row of the sample is.

    @classmethod
    def prepare(
        cls,
        codes: np.ndarray,
        nominal: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        weights: np.ndarray,
        recipe: Recipe,
    ) -> Self:
        encoder = Encoder.fit(codes, nominal)
        dtype = learner_for(recipe).INPUT_DTYPE
        check_memory(
            2 * len(codes) * encoder.n_inputs * np.dtype(dtype).itemsize,
            f"Encoding {len(codes):,} rows as {encoder.n_inputs:,} inputs",
            "use fewer rows, or leave out columns with many categories",
        )
        X = encoder.transform(codes, dtype)
        # Sorted by content, the same rows give the same model in whatever order they came.
        order = np.lexsort((weights, y, _signatures(X)))
        scaled = weights[order] / weights.mean()
        sample = Sample(
            X[order], y[order].astype(LABEL_DTYPE), n_classes, scaled.astype(np.float32)
        )
        return cls(encoder, sample, order)

    def own_rows(self, runtime: Runtime) -> Query:
        """The sample as a query that each member answers only where it has not trained."""
        return Query(_on_device(self.sample.X, runtime), first_training_row=0)


@dataclass(frozen=True)
class Plan:
    """An ensemble to fit."""

    sample: Sample
    recipe: Recipe
    p_hat: float
    n_members: int
    seed: int


def fit_ensembles(plans: Sequence[Plan], runtime: Runtime) -> list[Ensemble]:
    """Fit ensembles of one member type together, as more members of the same stacks."""
    learner = learner_for(plans[0].recipe)
    check_memory(
        sum(plan.n_members * learner.member_bytes(plan.recipe, plan.sample) for plan in plans),
        f"Fitting {sum(plan.n_members for plan in plans):,} members",
        "lower n_estimators, the members' size or the number of rows",
    )
    tasks = []
    for plan in plans:
        sample, key = plan.sample, derive(plan.seed, "switching")
        labels = switch_labels(
            sample.y, sample.n_classes, plan.p_hat, plan.n_members, key, runtime.n_threads
        )
        tasks.append(Task(plan.recipe, sample, labels, derive(plan.seed, "members")))
        tasks.append(unswitched(plan.recipe, sample, 1, derive(plan.seed, "tie-breaker")))
    fitted = learner.fit(tasks, runtime)
    return list(map(Ensemble, fitted[::2], fitted[1::2], [plan.p_hat for plan in plans]))


def unswitched(recipe: Recipe, sample: Sample, n_members: int, key: int) -> Task:
    return Task(recipe, sample, np.tile(sample.y, (n_members, 1)), key)


def make_query(codes: np.ndarray, encoder: Encoder, recipe: Recipe, runtime: Runtime) -> Query:
    return Query(_on_device(encoder.transform(codes, learner_for(recipe).INPUT_DTYPE), runtime))


def _on_device(X: np.ndarray, runtime: Runtime) -> torch.Tensor:
    dtype = runtime.exact_dtype if X.dtype == np.float64 else None
    return torch.from_numpy(X).to(runtime.device, dtype)


def _signatures(X: np.ndarray) -> np.ndarray:
    """A number for each row, equal for equal rows and all but never for others."""
    direction = np.sin(np.arange(1, X.shape[1] + 1))
    pieces = blocks(len(X), 2**16 // X.shape[1])
    return np.concatenate([(X[rows] * direction).sum(axis=1) for rows in pieces])
