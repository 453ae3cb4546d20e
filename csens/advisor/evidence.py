"""What is measured on a table before advising: rough-set measures, and a short trial."""

import math
from dataclasses import replace

from csens import splits
from csens._runtime.devices import Runtime
from csens._runtime.seeds import derive
from csens.advisor.choices import CLASSIFIERS, NEIGHBOURS, NETWORK, TREE
from csens.advisor.contenders import score_grid
from csens.advisor.rough_sets import EPSILON, SimilarityProfile, profile_codes
from csens.data.problem import Problem
from csens.splits import N_FOLDS, Fold

MOST_ROWS = 20_000
"""The measures take quadratic time, and no larger table has tested the advice."""

TRIAL_COLUMNS = [f"trial_{name}" for name in CLASSIFIERS]

_N_SPLITS = 10
_TEST_SHARE = 0.25
_TRIAL_TEST_ROWS = 1_000
_TRIAL_REPEATS = 3
_ROWS_WITH_ALL_EPOCHS = 1_000


def affordable_part(problem: Problem, seed: int, most_rows: int = MOST_ROWS) -> Problem:
    return problem.take(splits.subsample(len(problem), most_rows, seed))


def random_splits(problem: Problem, seed: int) -> list[Fold]:
    """The source's ten 75/25 splits."""
    return splits.shuffle_splits(
        len(problem), problem.member_dependence, _N_SPLITS, _TEST_SHARE, seed
    )


def profile(problem: Problem, runtime: Runtime, *more_epsilons: float) -> SimilarityProfile:
    # Rows of one group would vouch for each other.
    problem = problem.take(splits.one_row_per_group(problem.member_dependence, len(problem)))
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
    folds = splits.repeated_k_fold(
        problem.y, problem.member_dependence, _TRIAL_REPEATS, derive(seed, "trial")
    )
    folds = folds[:n_folds] if problem.dependence.time is None else folds[-n_folds:]
    epochs = math.ceil(NETWORK.epochs * min(1, _ROWS_WITH_ALL_EPOCHS / n_rows))
    network = replace(NETWORK, epochs=epochs)
    accuracies = (
        score_grid(problem, folds, NEIGHBOURS, runtime.stage(0, 0.5)).mean(axis=0).max(),
        score_grid(problem, folds, [network], runtime.stage(0.5, 0.8)).mean(),
        score_grid(problem, folds, [TREE], runtime.stage(0.8, 1)).mean(),
    )
    return dict(zip(TRIAL_COLUMNS, map(float, accuracies), strict=True))
