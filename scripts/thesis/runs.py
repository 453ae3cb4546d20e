"""The experiments. Each gives a table with one row per tested fold."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier

from csens import KNN, MLP, ClassSwitchingClassifier
from csens.data.files import read_dataset
from csens.members.recipes import Recipe, Tree
from csens.runtime import Runtime
from csens.study.design import Design
from csens.study.folds import Fold, Problem
from csens.study.groundwork import measure_baseline, select
from csens.study.testing import Scores, fit_folds

P_HATS = (0, 0.2, 0.4, 0.6, 0.8)
GRIDS: dict[str, tuple[Recipe, ...]] = {
    "mlp": tuple(
        MLP(hidden, epochs, validation_labels="switched")
        for hidden in (3, 5, 7, 11, 15, 21, 27)
        for epochs in (100, 300, 500, 900, 1300)
    ),
    "knn": tuple(KNN(k) for k in range(1, 51)),
}
METHODS: dict[str, dict[str, Any]] = {
    "no switching": {"p_hat": 0},
    "switching": {},
    "flipping": {"diversity": "flipping"},
    "bagging": {"diversity": "bagging", "p_hat": 0},
    "boosting": {"diversity": "boosting"},
    "pre-emphasis": {"emphasis": True, "p_hat": 0},
    "pre-emphasis and switching": {"emphasis": True},
}
# Unpruned trees differ only by their labels, so they get more switching than networks.
TREE_P_HAT = 0.6
FOREST = "random forest"


def study(name: str, repeats: int, members: int, runtime: Runtime) -> Iterator[dict[str, Any]]:
    """The thesis's protocol. `errors` holds the error of the first 1, 2, …, M members."""
    problem = Problem.of(read_dataset(name))
    folds = problem.outer_folds(seed=0, repeats=repeats)
    for base, grid in GRIDS.items():
        recipes = [grid[choice] for choice in select(problem, folds, grid, runtime)]
        baselines = measure_baseline(problem, folds, recipes, runtime)
        for p_hat in P_HATS:
            design = Design(grid, p_hat, members)
            for voting, errors in _errors(problem, design, folds, recipes, runtime).items():
                for fold, (baseline, curve) in enumerate(zip(baselines, errors, strict=True)):
                    keys = {"dataset": name, "base": base, "p_hat": p_hat, "voting": voting}
                    yield keys | {"fold": fold, "baseline": baseline, "errors": curve}


def compare(name: str, repeats: int, members: int, runtime: Runtime) -> Iterator[dict[str, Any]]:
    """Every method on the same folds, with soft votes and nothing selected."""
    problem = Problem.of(read_dataset(name))
    folds = problem.outer_folds(seed=0, repeats=repeats)
    designs = {
        (method, stopping): Design((MLP(early_stopping=stopping),), n_estimators=members, **options)
        for stopping in (True, False)
        for method, options in METHODS.items()
    }
    designs["switched trees", True] = Design((Tree(),), TREE_P_HAT, members)
    for (method, stopping), design in designs.items():
        if design.diversity == "boosting" or design.base == "tree":
            # These members do not stack, so it is the folds that run side by side.
            parts = Parallel(runtime.n_threads)(
                delayed(_final_errors)(problem, design, [fold], Runtime()) for fold in folds
            )
            errors = np.concatenate(parts)
        else:
            errors = _final_errors(problem, design, folds, runtime)
        yield from _rows(name, method, stopping, errors)
    errors = Parallel(runtime.n_threads)(delayed(_forest)(problem, fold, members) for fold in folds)
    yield from _rows(name, FOREST, True, errors)


def cost_ratio(name: str, base: Recipe, members: int) -> float:
    """The time of an ensemble over that of one of a single member, on one CPU thread."""
    dataset = read_dataset(name)
    X, y = dataset.features.to_numpy(), dataset.labels

    def seconds(size: int) -> float:
        model = ClassSwitchingClassifier(base, n_estimators=size, device="cpu", n_jobs=1)
        start = time.perf_counter()
        model.fit(X, y).predict(X[::5])
        return time.perf_counter() - start

    one = min(seconds(1) for _ in range(4))
    return seconds(members) / one


def _errors(
    problem: Problem,
    design: Design,
    folds: Sequence[Fold],
    recipes: Sequence[Recipe],
    runtime: Runtime,
) -> dict[str, np.ndarray]:
    scores = Scores(problem)
    for fitted in fit_folds(problem, design, folds, recipes, runtime):
        scores.add(fitted, runtime)
    return scores.errors


def _final_errors(
    problem: Problem, design: Design, folds: Sequence[Fold], runtime: Runtime
) -> np.ndarray:
    voting = "hard" if design.diversity == "boosting" else "soft"  # AdaBoost's own vote is hard.
    return _errors(problem, design, folds, design.candidates * len(folds), runtime)[voting][:, -1]


def _forest(problem: Problem, fold: Fold, members: int) -> float:
    forest = RandomForestClassifier(members, random_state=fold.seed % 2**32)
    forest.fit(problem.codes[fold.train], problem.y[fold.train])
    return 1 - forest.score(problem.codes[fold.test], problem.y[fold.test])


def _rows(name: str, method: str, stopping: bool, errors: Any) -> Iterator[dict[str, Any]]:
    for fold, error in enumerate(errors):
        yield {
            "dataset": name,
            "method": method,
            "early_stopping": stopping,
            "fold": fold,
            "error": error,
        }
