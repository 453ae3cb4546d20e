"""The one way from rows to ensembles, which the estimators and the study share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.limits import check_memory
from csens._runtime.seeds import derive
from csens._runtime.threads import blocks
from csens.data.encoding import Encoder
from csens.data.problem import Problem
from csens.ensemble.boosting import boost
from csens.ensemble.calibration import Calibration
from csens.ensemble.config import EnsembleConfig
from csens.ensemble.emphasis import emphasise
from csens.ensemble.label_noise import flip_labels, switch_labels
from csens.ensemble.voting import Ensemble, EnsembleVote, OutOfBagVote
from csens.learners.base import (
    LABEL_DTYPE,
    FitResult,
    Learner,
    Task,
    TrainingSet,
    fit_members,
    make_task,
    unswitched_task,
)
from csens.splits import Fold


class Encoded(NamedTuple):
    encoder: Encoder
    data: TrainingSet
    order: np.ndarray  # Which of the problem's rows each row of `data` is.


def encode(problem: Problem, learner: Learner) -> Encoded:
    """Fit the learner's encoder, and sort the rows by content, so that order plays no part."""
    encoder = learner.encoder.fit(problem.codes, problem.schema.n_categories)
    X = checked_transform(encoder, problem.codes, learner.dtype)
    order = content_order(problem, _signatures(X))
    data = training_set(problem, order, X.take(order, axis=0), encoder.n_categories)
    return Encoded(encoder, data, order)


def content_order(problem: Problem, signatures: np.ndarray) -> np.ndarray:
    """Sort rows by a number that only equal rows share."""
    order = signatures.argsort()
    if np.diff(signatures[order]).all():  # Only equal rows need the slower, full sort.
        return order
    dependence = problem.dependence
    keys = dependence.groups, dependence.time, problem.weights, problem.y, signatures
    return np.lexsort([key for key in keys if key is not None])


def training_set(
    problem: Problem, order: np.ndarray, X: np.ndarray, n_categories: np.ndarray
) -> TrainingSet:
    """The problem's rows in this order, which X already has."""
    return TrainingSet(
        X,
        problem.y[order].astype(LABEL_DTYPE),
        len(problem.classes),
        (problem.weights[order] / problem.weights.mean()).astype(np.float32),
        n_categories,
        problem.member_dependence.take(order),
    )


def checked_transform(encoder: Encoder, codes: np.ndarray, dtype: type) -> np.ndarray:
    check_memory(
        2 * len(codes) * encoder.n_inputs * np.dtype(dtype).itemsize,
        f"Encoding {len(codes):,} rows as {encoder.n_inputs:,} inputs",
        "use fewer rows, or leave out columns with many categories",
    )
    return encoder.transform(codes, dtype)


@dataclass(frozen=True)
class Plan:
    """An ensemble to fit."""

    data: TrainingSet
    config: EnsembleConfig
    seed: int
    folds: tuple[Fold, ...] = ()
    """If given, members take these in turn, and do not draw their own held-out rows."""


class FittedEnsemble(NamedTuple):
    ensemble: Ensemble
    out_of_bag: EnsembleVote | None


def fit_ensembles(plans: Sequence[Plan], runtime: Runtime) -> list[FittedEnsemble]:
    """Fit ensembles of one member type and diversity together, as members of the same stacks."""
    check_room_for(plans)
    if plans[0].config.diversity == "boosting":
        stages = (runtime.stage(i / len(plans), (i + 1) / len(plans)) for i in range(len(plans)))
        return list(map(_boosted, plans, stages))
    tasks = [task for plan in plans for task in (members_task(plan, runtime), _tie_breaker(plan))]
    results = fit_members(tasks, runtime)
    return list(map(_assemble, plans, results[::2], results[1::2]))


def check_room_for(plans: Sequence[Plan]) -> None:
    sizes = [plan.config.n_estimators for plan in plans]
    members = np.dot(sizes, [float(plan.config.learner._member_bytes(plan.data)) for plan in plans])
    out_of_bag = max(16 * len(plan.data.y) * plan.data.n_classes for plan in plans)
    check_memory(
        members + out_of_bag,
        f"Fitting {sum(sizes):,} members",
        "use fewer rows or classes, or fewer or smaller members",
    )


def members_task(plan: Plan, runtime: Runtime) -> Task:
    """Give each member its labels and its split."""
    data, config = plan.data, plan.config
    if config.emphasis:
        shares, key = (config.emphasis_alpha, config.emphasis_beta), derive(plan.seed, "emphasis")
        data = emphasise(data, config.learner, *shares, key, runtime.quiet())
    relabel = flip_labels if config.diversity == "flipping" else switch_labels
    size, key = int(config.n_estimators), derive(plan.seed, "switching")
    labels = relabel(data.y, data.n_classes, float(config.p_hat), size, key, runtime.n_threads)
    bootstrap = config.diversity == "bagging"
    return make_task(
        config.learner, data, labels, derive(plan.seed, "members"), bootstrap, plan.folds
    )


def _tie_breaker(plan: Plan) -> Task:
    return unswitched_task(plan.config.learner, plan.data, 1, derive(plan.seed, "tie-breaker"))


def _assemble(plan: Plan, result: FitResult, tie_breaker: FitResult) -> FittedEnsemble:
    data, learner = plan.data, plan.config.learner
    flattening = float(plan.config.p_hat) * learner._gives_probabilities
    ensemble = Ensemble(result.members, tie_breaker.members, Calibration(flattening))
    if plan.config.diversity == "flipping" and flattening:
        rates = np.bincount(data.y, minlength=data.n_classes) / len(data.y)
        ensemble.tilt = flattening * (rates - 1 / data.n_classes)
    if result.out_of_bag is None:
        return FittedEnsemble(ensemble, None)
    predictions = result.out_of_bag, tie_breaker.out_of_bag
    if learner.is_lazy:
        ensemble.uncalibrated_rows = data.y, data.weights
        return FittedEnsemble(ensemble, EnsembleVote(ensemble, *predictions))
    ensemble.calibration = ensemble.calibrate(
        result.validation or result.out_of_bag, data.y, data.weights
    )
    return FittedEnsemble(ensemble, OutOfBagVote(ensemble, *predictions, data.y, data.weights))


def _boosted(plan: Plan, runtime: Runtime) -> FittedEnsemble:
    (tie_breaker,) = fit_members([_tie_breaker(plan)], runtime.quiet())
    size = int(plan.config.n_estimators)
    members, weights = boost(plan.config.learner, plan.data, size, plan.seed, runtime)
    ensemble = Ensemble(members, tie_breaker.members, Calibration(), member_weights=weights)
    return FittedEnsemble(ensemble, None)


def _signatures(X: np.ndarray) -> np.ndarray:
    """A number for each row that only equal rows share. The offset tells 0 from NaN."""
    direction = np.sin(np.arange(1, X.shape[1] + 1))
    pieces = blocks(len(X), 2**16 // X.shape[1])
    return np.concatenate(
        [np.nansum((X[rows] + np.float64(np.pi)) * direction, axis=1) for rows in pieces]
    )
