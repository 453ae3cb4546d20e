"""The three classifiers that the advice is about, and how to test them."""

from collections.abc import Sequence

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.seeds import derive
from csens.advisor.choices import NEIGHBOURS, NETWORK, TREE
from csens.data.problem import Problem
from csens.learners import Learner
from csens.splits import Fold
from csens.study.evaluation import Trial, error_rates, outer_folds
from csens.study.selection import predict_grid, select


def cross_validate(problem: Problem, seed: int, runtime: Runtime) -> np.ndarray:
    """Each classifier's accuracy on the folds that the train command draws from this seed."""
    return score_classifiers(problem, outer_folds(problem, seed), runtime).mean(axis=0)


def score_classifiers(problem: Problem, folds: Sequence[Fold], runtime: Runtime) -> np.ndarray:
    """Test accuracies as [folds, classifiers]. k is selected within each fold's training rows."""
    selected = select(
        problem, [Trial.of(problem, fold) for fold in folds], NEIGHBOURS, runtime.stage(0, 0.4)
    )
    by_k = score_grid(problem, folds, NEIGHBOURS, runtime.stage(0.4, 0.5))
    return np.column_stack([
        by_k[np.arange(len(folds)), selected],
        score_grid(problem, folds, [NETWORK], runtime.stage(0.5, 0.9)),
        score_grid(problem, folds, [TREE], runtime.stage(0.9, 1)),
    ])  # fmt: skip


def score_grid(
    problem: Problem, folds: Sequence[Fold], grid: Sequence[Learner], runtime: Runtime
) -> np.ndarray:
    """The test accuracy of an unswitched ensemble's first member, as [folds, grid]."""
    keyed = [fold._replace(seed=derive(fold.seed, "members")) for fold in folds]
    answers = predict_grid(problem, keyed, grid, runtime)
    return 1 - np.array(list(map(error_rates, answers, (problem.y[fold.test] for fold in folds))))
