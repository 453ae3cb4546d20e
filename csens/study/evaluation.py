"""Fitting an estimator for each trial, and gathering its test results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks
from csens.data.problem import Problem
from csens.ensemble.config import VOTINGS
from csens.ensemble.voting import Vote
from csens.errors import InputError
from csens.estimators.base import EnsembleClassifier, Fit, fit_together
from csens.learners.base import NO_VOTE
from csens.splits import N_FOLDS, Fold, repeated_k_fold

_BYTES_AT_ONCE = 2**30


class HeldOutRows(NamedTuple):
    y: np.ndarray
    rows: np.ndarray
    """Their places in the problem, or in `own_codes` if they come from another table."""
    own_codes: np.ndarray | None = None

    def codes(self, problem: Problem) -> np.ndarray:
        return problem.codes[self.rows] if self.own_codes is None else self.own_codes


class Trial(NamedTuple):
    """Rows to fit on, and rows to test on. Without the latter, it is tested out of bag."""

    train: np.ndarray
    test: HeldOutRows | None
    seed: int

    @classmethod
    def of(cls, problem: Problem, fold: Fold) -> Self:
        return cls(fold.train, HeldOutRows(problem.y[fold.test], fold.test), fold.seed)


def check_enough_rows(problem: Problem) -> None:
    if len(problem) < N_FOLDS:
        raise InputError(f"The table has {len(problem)} rows; a study needs {N_FOLDS} or more.")


def outer_folds(problem: Problem, seed: int, repeats: int = 1) -> list[Fold]:
    return repeated_k_fold(problem.y, problem.split_dependence, repeats, seed)


def outer_trials(problem: Problem, seed: int, repeats: int = 1) -> list[Trial]:
    return [Trial.of(problem, fold) for fold in outer_folds(problem, seed, repeats)]


def batches(
    problem: Problem, n_fits: int, n_members: int, runtime: Runtime
) -> Iterator[tuple[slice, Runtime]]:
    """As many fits at a time as memory allows, so that they can train together."""
    width = int(problem.schema.n_categories.clip(1).sum())
    for batch in blocks(n_fits, _BYTES_AT_ONCE // (len(problem) * (16 * width + 3 * n_members))):
        yield batch, runtime.stage(batch.start / n_fits, batch.stop / n_fits)


def fit_trials(
    problem: Problem,
    trials: Sequence[Trial],
    estimators: Sequence[EnsembleClassifier],
    runtime: Runtime,
) -> Iterator[Fit]:
    """Fit each estimator on its trial's rows, with that trial's seed."""
    n_members = estimators[0].get_params().get("n_estimators", 0)
    for estimator, trial in zip(estimators, trials, strict=True):
        estimator.set_params(random_state=trial.seed)
    for batch, stage in batches(problem, len(trials), n_members, runtime):
        problems = [problem.take(trial.train) for trial in trials[batch]]
        yield from fit_together(estimators[batch], problems, stage)


def error_rates(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of wrong labels in [..., Q], as [...]. NO_VOTE counts neither way."""
    voted = labels != NO_VOTE
    with np.errstate(invalid="ignore"):
        return np.count_nonzero(voted & (labels != truth), axis=-1) / np.count_nonzero(
            voted, axis=-1
        )


class Scores:
    """The test results of F trials, on a table of N rows."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self._curves: list[np.ndarray] = []
        self._confusions = np.zeros((len(VOTINGS), n_classes, n_classes), int)
        self._proba, self._times_tested = np.zeros((n_rows, n_classes)), np.zeros((n_rows, 1))
        self.sizes: list[int] = []
        """How many rows each trial tested."""

    def add_fit(self, problem: Problem, trial: Trial, fit: Fit, runtime: Runtime) -> None:
        if trial.test is None:
            assert fit.out_of_bag is not None
            rows = trial.train[fit.rows]
            self._add(fit.out_of_bag, HeldOutRows(problem.y[rows], rows))
        else:
            self._add(fit.model.vote(trial.test.codes(problem), runtime), trial.test)

    @property
    def errors(self) -> dict[str, np.ndarray]:
        """For each voting, [F, M]: the error of the first 1, 2, …, M members."""
        size = max(curves.shape[1] for curves in self._curves)  # Boosting may stop early.
        padded = [np.pad(own, [(0, 0), (0, size - own.shape[1])], "edge") for own in self._curves]
        return dict(zip(VOTINGS, np.stack(padded, axis=1), strict=True))

    @property
    def confusions(self) -> dict[str, np.ndarray]:
        """For each voting, counts as [true class, predicted class], summed over trials."""
        return dict(zip(VOTINGS, self._confusions, strict=True))

    @property
    def held_out_proba(self) -> np.ndarray:
        """Each row's soft vote when it was tested, [N, K], averaged over repeats; NaN if never."""
        return self._proba / np.where(self._times_tested, self._times_tested, np.nan)

    def _add(self, vote: Vote, test: HeldOutRows) -> None:
        from sklearn.metrics import confusion_matrix

        stages, classes = vote.staged_labels(VOTINGS), np.arange(self._proba.shape[1])
        if not (voted := stages[0, -1] != NO_VOTE).any():
            raise InputError("No member held out any row. Use more members, or evaluate=cv.")
        self._curves.append(np.array([[error_rates(own, test.y) for own in one] for one in stages]))
        self._confusions += [confusion_matrix(test.y, one[-1], labels=classes) for one in stages]
        proba = vote.proba("soft")[voted]
        self._proba[test.rows[voted], : proba.shape[1]] += proba
        self._times_tested[test.rows[voted]] += 1
        self.sizes.append(int(voted.sum()))
