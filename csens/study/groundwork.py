"""The steps that do not depend on p̂: selecting each fold's recipe, and the baseline."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csens.ensemble.diversity import SWITCHING
from csens.ensemble.learners import learner_for
from csens.ensemble.weighting import class_weights
from csens.members.contract import unswitched
from csens.members.recipes import MLP, Auto, RandomTree, Recipe
from csens.randomness import derive
from csens.runtime import Runtime
from csens.study.folds import N_FOLDS, Fold, Problem, split
from csens.study.scores import error_rates
from csens.threads import blocks


class Groundwork(NamedTuple):
    choices: list[int]  # For each fold and then for all rows, an index into the candidates.
    baseline_errors: list[float]  # For each tested fold.


def baseline_recipe(recipe: Recipe) -> Recipe:
    """The portfolio has no single member of its own, and is held against the default MLP."""
    return MLP() if isinstance(recipe, Auto) else recipe


def baseline_size(recipe: Recipe) -> int:
    return 10 if isinstance(baseline_recipe(recipe), MLP | RandomTree) else 1


def selection_cost(candidates: Sequence[Recipe]) -> float:
    return N_FOLDS * learner_for(candidates[0]).cost(candidates, 1) if len(candidates) > 1 else 0


def select(
    problem: Problem, folds: Sequence[Fold], candidates: Sequence[Recipe], runtime: Runtime
) -> list[int]:
    """For each fold, the candidate whose single unswitched member errs least on inner folds."""
    if len(candidates) == 1:
        return [0] * len(folds)
    recipe, y = candidates[0], problem.y
    by_fold = [split(y, fold.train, derive(fold.seed, "selection")) for fold in folds]
    inner = [fold for group in by_fold for fold in group]
    owners = np.repeat(np.arange(len(folds)), list(map(len, by_fold)))
    errors = np.zeros((len(folds), len(candidates)))
    for batch, prepared, stage in problem.batches(inner, recipe, len(candidates), runtime):
        tasks = [
            unswitched(recipe, ready.training.sample, 1, fold.seed)
            for fold, ready in zip(inner[batch], prepared, strict=True)
        ]
        tests = [ready.test for ready in prepared]
        answers = learner_for(recipe).try_recipes(candidates, tasks, tests, stage)
        for owner, ready, labels in zip(owners[batch], prepared, answers, strict=True):
            known, truth = y[folds[owner].train], y[ready.test_rows]
            costs = class_weights(known, problem.classes, np.ones(len(known)), problem.class_weight)
            errors[owner] += ((labels.cpu().numpy() != truth) * costs[truth]).mean(axis=1)
    return errors.round(12).argmin(axis=1).tolist()


def measure_baseline(
    problem: Problem, folds: Sequence[Fold], recipes: Sequence[Recipe], runtime: Runtime
) -> list[float]:
    """For each fold, the mean test error of single unswitched members."""
    recipes = list(map(baseline_recipe, recipes))
    size, errors = baseline_size(recipes[0]), []
    for batch, prepared, stage in problem.batches(folds, recipes[0], size, runtime):
        tasks = [
            replace(
                unswitched(recipe, ready.training.sample, size, derive(fold.seed, "baseline")),
                # To be tested out of bag, a member must leave some rows out.
                bootstrap=fold.test is None and not SWITCHING.holds_out_rows(recipe),
            )
            for fold, recipe, ready in zip(folds[batch], recipes[batch], prepared, strict=True)
        ]
        for members, ready in zip(learner_for(recipes[0]).fit(tasks, stage), prepared, strict=True):
            pieces = blocks(len(ready.test), runtime.block_cells // (size * members.n_classes))
            labels = [members.outputs(ready.test[rows], runtime).labels.cpu() for rows in pieces]
            errors.append(float(error_rates(np.hstack(labels), problem.y[ready.test_rows]).mean()))
    return errors
