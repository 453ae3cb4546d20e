"""Fitting an ensemble on each fold, and gathering the test results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from csens.ensemble.fitting import Plan, fit_ensembles
from csens.ensemble.voting import Ensemble
from csens.members.recipes import Recipe
from csens.runtime import Runtime
from csens.settings import VOTINGS
from csens.study.design import Design
from csens.study.folds import Fold, Prepared, Problem
from csens.study.scores import confusion_matrix, error_rates


class FittedFold(NamedTuple):
    data: Prepared
    plan: Plan
    ensemble: Ensemble


def fit_folds(
    problem: Problem,
    design: Design,
    folds: Sequence[Fold],
    recipes: Sequence[Recipe],
    runtime: Runtime,
) -> Iterator[FittedFold]:
    size = design.n_estimators
    for batch, prepared, stage in problem.batches(folds, recipes[0], size, runtime):
        plans = [
            Plan(data.training.sample, recipe, design.p_hat, size, fold.seed, design)
            for fold, recipe, data in zip(folds[batch], recipes[batch], prepared, strict=True)
        ]
        yield from map(FittedFold, prepared, plans, fit_ensembles(plans, stage))


class Scores:
    """The test results of F folds."""

    def __init__(self, problem: Problem) -> None:
        self._y, self._n_classes = problem.y, len(problem.classes)
        self._curves: list[np.ndarray] = []
        self._confusions = np.zeros((len(VOTINGS), self._n_classes, self._n_classes), int)
        self._proba = np.zeros((len(self._y), self._n_classes))
        self._times_tested = np.zeros((len(self._y), 1))

    def add(self, fold: FittedFold, runtime: Runtime) -> None:
        data, plan, ensemble = fold
        truth = self._y[data.test_rows]
        stages = ensemble.staged_labels(data.test, VOTINGS, runtime)
        curves = np.array([[error_rates(labels, truth) for labels in vote] for vote in stages])
        unfitted = plan.n_members - len(ensemble.members)  # Boosting may stop early.
        self._curves.append(np.pad(curves, [(0, 0), (0, unfitted)], mode="edge"))
        self._confusions += [confusion_matrix(vote[-1], truth, self._n_classes) for vote in stages]
        self._proba[data.test_rows] += ensemble.proba(data.test, "soft", runtime)
        self._times_tested[data.test_rows] += 1

    @property
    def errors(self) -> dict[str, np.ndarray]:
        """For each voting, [F, M]: the error of the first 1, 2, …, M members."""
        return dict(zip(VOTINGS, np.stack(self._curves, axis=1), strict=True))

    @property
    def confusions(self) -> dict[str, np.ndarray]:
        """For each voting, [K, K], summed over folds."""
        return dict(zip(VOTINGS, self._confusions, strict=True))

    @property
    def held_out_proba(self) -> np.ndarray:
        """Each row's soft vote when it was tested, [N, K], averaged over repeats."""
        return self._proba / self._times_tested.clip(1)
