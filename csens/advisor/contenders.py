"""The three classifiers that the advice is about, and how to test them."""

from collections.abc import Sequence

import numpy as np

from csens.advisor.choices import NEIGHBOURS, NETWORK, TREE
from csens.ensemble.learners import learner_for
from csens.members.contract import unswitched
from csens.members.recipes import Recipe
from csens.randomness import derive
from csens.runtime import Runtime
from csens.study.folds import Fold, Problem
from csens.study.groundwork import select
from csens.study.scores import error_rates


def cross_validate(problem: Problem, seed: int, runtime: Runtime) -> np.ndarray:
    """Each classifier's accuracy on the folds that the train command draws from this seed."""
    return score_classifiers(problem, problem.outer_folds(seed, 1), runtime).mean(axis=0)


def score_classifiers(problem: Problem, folds: Sequence[Fold], runtime: Runtime) -> np.ndarray:
    """Test accuracies as [folds, classifiers]. k is selected within each fold's training rows."""
    selected = select(problem, folds, NEIGHBOURS, runtime.stage(0, 0.4))
    by_k = score_recipes(problem, folds, NEIGHBOURS, runtime.stage(0.4, 0.5))
    return np.column_stack([
        by_k[np.arange(len(folds)), selected],
        score_recipes(problem, folds, [NETWORK], runtime.stage(0.5, 0.9)),
        score_recipes(problem, folds, [TREE], runtime.stage(0.9, 1)),
    ])  # fmt: skip


def score_recipes(
    problem: Problem, folds: Sequence[Fold], recipes: Sequence[Recipe], runtime: Runtime
) -> np.ndarray:
    """The test accuracy of an unswitched ensemble's first member, as [folds, recipes]."""
    errors = []
    for batch, prepared, stage in problem.batches(folds, recipes[0], len(recipes), runtime):
        tasks = [
            unswitched(recipes[0], ready.training.sample, 1, derive(fold.seed, "members"))
            for fold, ready in zip(folds[batch], prepared, strict=True)
        ]
        tests = [ready.test for ready in prepared]
        answers = learner_for(recipes[0]).try_recipes(recipes, tasks, tests, stage)
        errors += [
            error_rates(labels.cpu().numpy(), problem.y[ready.test_rows])
            for labels, ready in zip(answers, prepared, strict=True)
        ]
    return 1 - np.array(errors)
