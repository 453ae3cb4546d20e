"""One classifier on one data set: five folds, the same for every classifier."""

import time
import warnings
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from csens.data.dependence import INDEPENDENT
from csens.data.files import Dataset
from csens.data.problem import Problem
from csens.splits import Fold, repeated_k_fold
from scripts.accuracy.contenders import CONTENDERS

NOISES = (0.0, 0.2)
# A forest's zeros would otherwise decide its log-loss.
_LEAST_PROBABILITY = 1e-3


class Trial(NamedTuple):
    error: float  # Per cent
    log_loss: float  # On clean labels only
    seconds: float  # Per fit
    oob_error: float  # What the classifier itself expected, if it says


def set_aside(sizes: Mapping[str, int]) -> set[str]:
    """Every third set in order of size. Nothing may be tuned on these."""
    ordered = sorted((size, name) for name, size in sizes.items())
    return {name for _, name in ordered[2::3]}


def noisy_folds(problem: Problem, noise: float) -> Iterator[tuple[Fold, np.ndarray]]:
    """Each fold with its training labels, of which the share `noise` moves to other classes."""
    n_classes = len(problem.classes)
    # Plain folds, as published results on these sets have, though some hold copies of rows.
    for fold in repeated_k_fold(problem.y, INDEPENDENT, repeats=1, seed=0):
        told, rng = problem.y[fold.train], np.random.default_rng(fold.seed)
        wrong = rng.permutation(len(told))[: round(noise * len(told))]
        told[wrong] = (told[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
        yield fold, told


def run_trial(dataset: Dataset, contender: str, noise: float) -> Trial:
    problem, X, folds = Problem.of(dataset), dataset.features, []
    for (train, test, _), told in noisy_folds(problem, noise):
        model, truth, log_loss = CONTENDERS[contender](noise == 0), problem.y[test], np.nan
        with warnings.catch_warnings(action="ignore"):  # Defaults stay, converged or not.
            start = time.perf_counter()
            model.fit(X.iloc[train], told)
            seconds = time.perf_counter() - start
            error = np.mean(model.predict(X.iloc[test]) != truth)
            if noise == 0:
                own = model.predict_proba(X.iloc[test]) * (truth[:, None] == model.classes_)
                log_loss = -np.log(own.sum(axis=1).clip(_LEAST_PROBABILITY)).mean()
        expected = 1 - getattr(model, "oob_score_", np.nan)
        folds.append((100 * error, log_loss, seconds, 100 * expected))
    return Trial(*np.mean(folds, axis=0).tolist())
