"""Judging advice on the meta-data. Whatever is learnt is learnt inside the fold."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn import metrics

from csens.advisor.choices import CLASSIFIERS, Request
from csens.advisor.grades import GRADES
from csens.advisor.meta_data import ACCURACY_COLUMNS, folds_by_set
from csens.advisor.methods import Forecast, fit_method
from csens.advisor.source import Grader, NeighbourRegression
from csens.data.dependence import INDEPENDENT
from csens.splits import k_fold

_ROW_FOLDS = 10


def held_out(
    table: pd.DataFrame,
    answer: Callable[[pd.DataFrame, pd.DataFrame], tuple[np.ndarray, ...]],
    by_row: bool = False,
) -> list[np.ndarray]:
    """Gather `answer(known, cases)` over the folds, in the table's order.

    A fold is a data set or, `by_row`, a random tenth of the rows as in the source.
    """
    by_set = folds_by_set(table, n_folds=len(table))
    folds = k_fold(np.zeros(len(table), int), INDEPENDENT, _ROW_FOLDS, seed=0) if by_row else by_set
    parts = [(*answer(table.iloc[known], table.iloc[new]), new) for known, new, _ in folds]
    *fields, rows = map(np.concatenate, zip(*parts, strict=True))
    return [field[rows.argsort()] for field in fields]


def judge_method(table: pd.DataFrame, request: Request) -> dict[str, float]:
    """`judge_choices` leaving whole data sets out, and how the intervals fare."""
    forecast = Forecast(
        *held_out(table, lambda known, cases: fit_method(known, request).forecast(cases))
    )
    achieved = _chosen(table[ACCURACY_COLUMNS].to_numpy(), forecast.choices)
    low, high = forecast.intervals.T
    return judge_choices(table, forecast.accuracies, forecast.choices) | {
        "coverage": float(np.mean((low <= achieved) & (achieved <= high))),
        "interval_width": float(np.mean(high - low)),
    }


def judge_choices(
    table: pd.DataFrame, estimates: np.ndarray, choices: np.ndarray
) -> dict[str, float]:
    """Score each row's choice on that row's own test part, which the choice has not seen.

    `regret` is against the classifier that is best over a data set's splits. `split_regret` is
    against the best of each split, which owes part of its lead to luck.
    """
    accuracies = table[ACCURACY_COLUMNS]
    achieved = _chosen(accuracies.to_numpy(), choices)
    shortfalls = accuracies.sub(achieved, axis="index")
    regrets = shortfalls.groupby(table["dataset"]).mean().max(axis="columns")
    return {
        "regret": regrets.mean(),
        "regret_standard_error": regrets.sem(),
        "worst_regret": regrets.max(),
        "split_regret": shortfalls.max(axis="columns").mean(),
        "estimate_error": metrics.mean_absolute_error(achieved, _chosen(estimates, choices)),
    }


def grading_table(table: pd.DataFrame, kind: str, by_row: bool) -> pd.DataFrame:
    """The source's table for one grader. As in Weka, the errors are those of the probabilities."""

    def scores(column: str) -> dict[str, float]:
        def answer(known: pd.DataFrame, cases: pd.DataFrame) -> tuple[np.ndarray, ...]:
            grader = Grader(known, column, kind, seed=0)
            past, truth = (grader.scale.grade(rows[column].to_numpy()) for rows in (known, cases))
            prior = np.tile((past[:, None] == GRADES).mean(axis=0), (len(cases), 1))
            return truth, grader.grade(cases), grader.proba(cases), prior

        truth, grades, proba, prior = held_out(table, answer, by_row)
        return {
            "correct": metrics.accuracy_score(truth, grades),
            "kappa": metrics.cohen_kappa_score(truth, grades),
            **_errors(truth[:, None] == GRADES, proba, prior),
        }

    return pd.DataFrame(map(scores, ACCURACY_COLUMNS), index=CLASSIFIERS).T


def regression_table(table: pd.DataFrame, by_row: bool) -> pd.DataFrame:
    """The source's table for the accuracy estimate. k is tuned on folds of the same kind."""

    def answer(known: pd.DataFrame, cases: pd.DataFrame) -> tuple[np.ndarray, ...]:
        groups = np.arange(len(known)) if by_row else pd.factorize(known["dataset"])[0]
        regression = NeighbourRegression(known, groups)
        return regression.estimate(cases), mean_accuracies(known, cases)

    estimates, means = held_out(table, answer, by_row)
    scores = [
        {"correlation": np.corrcoef(truth, estimate)[0, 1], **_errors(truth, estimate, mean)}
        for truth, estimate, mean in zip(
            table[ACCURACY_COLUMNS].to_numpy().T, estimates.T, means.T, strict=True
        )
    ]
    return pd.DataFrame(scores, index=CLASSIFIERS).T


def mean_accuracies(known: pd.DataFrame, cases: pd.DataFrame) -> np.ndarray:
    """The estimates of someone who does not look at the cases."""
    return np.tile(known[ACCURACY_COLUMNS].mean(), (len(cases), 1))


def _chosen(by_classifier: np.ndarray, choices: np.ndarray) -> np.ndarray:
    return by_classifier[np.arange(len(choices)), choices]


def _errors(truth: np.ndarray, estimate: np.ndarray, blind: np.ndarray) -> dict[str, float]:
    absolute = np.abs(truth - estimate).mean()
    return {
        "mean_absolute_error": absolute,
        "root_mean_squared_error": np.sqrt(np.square(truth - estimate).mean()),
        "relative_absolute_error": absolute / np.abs(truth - blind).mean(),
    }
