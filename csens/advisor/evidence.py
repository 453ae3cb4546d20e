"""What is measured on a table before advising: rough-set measures, and a short trial."""

import math
from dataclasses import replace

import numpy as np
from sklearn.model_selection import ShuffleSplit

from csens.advisor.choices import CLASSIFIERS, NEIGHBOURS, NETWORK, TREE
from csens.advisor.contenders import score_recipes
from csens.advisor.rough_sets import EPSILON, SimilarityProfile, profile_codes
from csens.randomness import derive
from csens.runtime import Runtime
from csens.study.folds import N_FOLDS, Fold, Problem

MOST_ROWS = 20_000
"""The measures take quadratic time, and no larger table has tested the advice."""

TRIAL_COLUMNS = [f"trial_{name}" for name in CLASSIFIERS]

_N_SPLITS = 10
_TEST_SHARE = 0.25
_TRIAL_TEST_ROWS = 1_000
_TRIAL_REPEATS = 3
_ROWS_WITH_ALL_EPOCHS = 1_000


def only(problem: Problem, rows: np.ndarray) -> Problem:
    return replace(problem, codes=problem.codes[rows], y=problem.y[rows])


def affordable_part(problem: Problem, seed: int, most_rows: int = MOST_ROWS) -> Problem:
    if len(problem.y) <= most_rows:
        return problem
    generator = np.random.default_rng(derive(seed, "sample"))
    return only(problem, generator.choice(len(problem.y), most_rows, replace=False))


def random_splits(problem: Problem, seed: int) -> list[Fold]:
    """The source's ten 75/25 splits, which are independent draws and not stratified."""
    state = derive(seed, "splits") % 2**32
    splitter = ShuffleSplit(_N_SPLITS, test_size=_TEST_SHARE, random_state=state)
    return [
        Fold(np.sort(train), np.sort(test), derive(seed, "split", i))
        for i, (train, test) in enumerate(splitter.split(problem.y))
    ]


def profile(problem: Problem, runtime: Runtime, *more_epsilons: float) -> SimilarityProfile:
    epsilons = EPSILON, *more_epsilons
    return profile_codes(
        problem.codes, problem.schema.nominal, problem.y, epsilons, runtime.n_threads
    )


def run_trial(problem: Problem, seed: int, runtime: Runtime) -> dict[str, float]:
    """Each classifier's accuracy in a cross-validation that is cut short as the table grows.

    Every fold trains on all its rows, since fewer would favour the classifiers that learn early.
    The savings are fewer folds, fewer epochs, and reading k off the test rows.
    """
    n_rows = len(problem.y)
    n_folds = math.ceil(N_FOLDS * _TRIAL_TEST_ROWS / n_rows)
    folds = problem.outer_folds(derive(seed, "trial"), _TRIAL_REPEATS)[:n_folds]
    epochs = math.ceil(NETWORK.epochs * min(1, _ROWS_WITH_ALL_EPOCHS / n_rows))
    network = replace(NETWORK, epochs=epochs)
    accuracies = (
        score_recipes(problem, folds, NEIGHBOURS, runtime.stage(0, 0.5)).mean(axis=0).max(),
        score_recipes(problem, folds, [network], runtime.stage(0.5, 0.8)).mean(),
        score_recipes(problem, folds, [TREE], runtime.stage(0.8, 1)).mean(),
    )
    return dict(zip(TRIAL_COLUMNS, map(float, accuracies), strict=True))
