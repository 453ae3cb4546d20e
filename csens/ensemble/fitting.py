"""The one way from rows to ensembles, which the estimator and the study share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from csens.data.encoding import Encoder, Verbatim
from csens.ensemble.boosting import boost
from csens.ensemble.diversity import SWITCHING, Diversity
from csens.ensemble.emphasis import emphasise
from csens.ensemble.learners import learner_for
from csens.ensemble.portfolio.fitting import fit_portfolio
from csens.ensemble.switching import flip_labels, switch_labels
from csens.ensemble.voting import Ensemble
from csens.limits import check_memory
from csens.members.contract import LABEL_DTYPE, Members, Query, Sample, Task, unswitched
from csens.members.recipes import Auto, Recipe, gives_probabilities
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks


@dataclass(frozen=True)
class TrainingSet:
    """Rows ready for members, and the encoder that was fitted on them."""

    encoder: Encoder | Verbatim
    sample: Sample
    order: np.ndarray  # Which of the given rows each row of the sample is.

    @classmethod
    def prepare(
        cls,
        codes: np.ndarray,
        n_categories: np.ndarray,
        y: np.ndarray,
        n_classes: int,
        weights: np.ndarray,
        recipe: Recipe,
    ) -> Self:
        learner = learner_for(recipe)
        encoder, dtype = learner.ENCODER.fit(codes, n_categories), learner.INPUT_DTYPE
        check_memory(
            2 * len(codes) * encoder.n_inputs * np.dtype(dtype).itemsize,
            f"Encoding {len(codes):,} rows as {encoder.n_inputs:,} inputs",
            "use fewer rows, or leave out columns with many categories",
        )
        X = encoder.transform(codes, dtype)
        # Sorted by content, the same rows give the same model in whatever order they came.
        signatures = _signatures(X)
        order = signatures.argsort()
        if not np.diff(signatures[order]).all():  # Only equal rows need the slower, full sort.
            order = np.lexsort((weights, y, signatures))
        scaled = weights[order] / weights.mean()
        sample = Sample(
            X.take(order, axis=0),
            y[order].astype(LABEL_DTYPE),
            n_classes,
            scaled.astype(np.float32),
            encoder.n_categories,
        )
        return cls(encoder, sample, order)

    def own_rows(self, runtime: Runtime) -> Query:
        """The sample as a query that each member answers only where it has not trained."""
        return Query.of(self.sample.X, runtime, first_training_row=0)


@dataclass(frozen=True)
class Plan:
    """An ensemble to fit."""

    sample: Sample
    recipe: Recipe
    p_hat: float
    n_members: int
    seed: int
    diversity: Diversity = SWITCHING


def fit_ensembles(plans: Sequence[Plan], runtime: Runtime) -> list[Ensemble]:
    """Fit ensembles of one member type and diversity together, as members of the same stacks."""
    learner, options = learner_for(plans[0].recipe), plans[0].diversity
    check_room_for(plans)
    if options.diversity == "boosting" or isinstance(plans[0].recipe, Auto):
        fit = _boosted if options.diversity == "boosting" else _portfolio
        stages = (runtime.stage(i / len(plans), (i + 1) / len(plans)) for i in range(len(plans)))
        return list(map(fit, plans, stages))
    tasks = [task for plan in plans for task in (_members(plan, runtime), _tie_breaker(plan))]
    fitted = learner.fit(tasks, runtime)
    return list(map(_assemble, plans, fitted[::2], fitted[1::2]))


def check_room_for(plans: Sequence[Plan]) -> None:
    member_bytes = learner_for(plans[0].recipe).member_bytes
    members = sum(plan.n_members * member_bytes(plan.recipe, plan.sample) for plan in plans)
    out_of_bag = max(16 * len(plan.sample.y) * plan.sample.n_classes for plan in plans)
    check_memory(
        members + out_of_bag,
        f"Fitting {sum(plan.n_members for plan in plans):,} members",
        "use fewer rows or classes, or fewer or smaller members",
    )


def make_query(
    codes: np.ndarray, encoder: Encoder | Verbatim, recipe: Recipe, runtime: Runtime
) -> Query:
    return Query.of(encoder.transform(codes, learner_for(recipe).INPUT_DTYPE), runtime)


def _members(plan: Plan, runtime: Runtime) -> Task:
    sample, options = plan.sample, plan.diversity
    if options.emphasis:
        shares, key = (options.emphasis_alpha, options.emphasis_beta), derive(plan.seed, "emphasis")
        sample = emphasise(sample, plan.recipe, *shares, key, runtime.stage(0, 0))
    relabel = flip_labels if options.diversity == "flipping" else switch_labels
    key = derive(plan.seed, "switching")
    labels = relabel(sample.y, sample.n_classes, plan.p_hat, plan.n_members, key, runtime.n_threads)
    bootstrap = options.diversity == "bagging"
    return Task(plan.recipe, sample, labels, derive(plan.seed, "members"), bootstrap)


def _tie_breaker(plan: Plan) -> Task:
    return unswitched(plan.recipe, plan.sample, 1, derive(plan.seed, "tie-breaker"))


def _assemble(plan: Plan, members: Members, tie_breaker: Members) -> Ensemble:
    if not gives_probabilities(plan.recipe):
        return Ensemble(members, tie_breaker, flattening=0)
    if plan.diversity.diversity != "flipping":
        return Ensemble(members, tie_breaker, plan.p_hat)
    y, n_classes = plan.sample.y, plan.sample.n_classes
    tilt = plan.p_hat * (np.bincount(y, minlength=n_classes) / len(y) - 1 / n_classes)
    return Ensemble(members, tie_breaker, plan.p_hat, tilt)


def _boosted(plan: Plan, runtime: Runtime) -> Ensemble:
    (tie_breaker,) = learner_for(plan.recipe).fit([_tie_breaker(plan)], runtime.stage(0, 0))
    members, weights = boost(plan.recipe, plan.sample, plan.n_members, plan.seed, runtime)
    return Ensemble(members, tie_breaker, flattening=0, member_weights=weights)


def _portfolio(plan: Plan, runtime: Runtime) -> Ensemble:
    assert isinstance(plan.recipe, Auto)
    return fit_portfolio(plan.sample, plan.recipe.time_limit, plan.seed, runtime)


def _signatures(X: np.ndarray) -> np.ndarray:
    """A number for each row that only equal rows share. The offset tells 0 from NaN."""
    direction = np.sin(np.arange(1, X.shape[1] + 1))
    pieces = blocks(len(X), 2**16 // X.shape[1])
    return np.concatenate(
        [np.nansum((X[rows] + np.float64(np.pi)) * direction, axis=1) for rows in pieces]
    )
