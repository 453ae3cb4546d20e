"""The two ways from a table to advice. A case is a row like the meta-data's, without accuracies."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from csens._runtime.devices import Runtime
from csens.advisor import evidence
from csens.advisor.choices import Request
from csens.advisor.correction import Correction
from csens.advisor.grades import GRADES, Scale
from csens.advisor.intervals import ErrorBand
from csens.advisor.meta_data import ACCURACY_COLUMNS
from csens.advisor.rough_sets import EPSILON
from csens.advisor.source import Grader, NeighbourRegression
from csens.data.problem import Problem

# A trial does not use the measures, and on more rows they would cost more than it does.
_MOST_MEASURED_ROWS = 3_000


class Forecast(NamedTuple):
    accuracies: np.ndarray  # [cases, classifiers]
    grades: np.ndarray  # [cases, classifiers]
    choices: np.ndarray  # [cases]
    intervals: np.ndarray  # [cases, 2], for the chosen classifier's accuracy


class Method(Protocol):
    def examine(self, problem: Problem, runtime: Runtime) -> dict[str, float]:
        """The four measures, their `measured_rows`, and whatever else `forecast` reads."""

    def forecast(self, cases: pd.DataFrame) -> Forecast: ...

    def rules(self, case: pd.DataFrame) -> list[str]:
        """Why each classifier gets its grade."""


def fit_method(table: pd.DataFrame, request: Request) -> Method:
    return _Trial(table, request) if request.method == "trial" else _Source(table, request)


class _Trial:
    """The best estimate from a short trial wins, and each estimate is graded."""

    def __init__(self, table: pd.DataFrame, request: Request) -> None:
        self.seed = request.seed
        self.scales = [Scale(table[column].to_numpy()) for column in ACCURACY_COLUMNS]
        self.correction = Correction(table)
        self.band = ErrorBand(table, self.correction.held_out_estimates)

    def examine(self, problem: Problem, runtime: Runtime) -> dict[str, float]:
        measured = evidence.affordable_part(problem, self.seed, _MOST_MEASURED_ROWS)
        return {
            **evidence.profile(measured, runtime).measures[EPSILON],
            "measured_rows": len(measured.y),
            **evidence.run_trial(problem, self.seed, runtime),
        }

    def forecast(self, cases: pd.DataFrame) -> Forecast:
        accuracies = self.correction.estimate(cases)
        grades = np.column_stack(list(map(Scale.grade, self.scales, accuracies.T)))
        intervals = self.band.around(accuracies.max(axis=1), cases["rows"].to_numpy())
        return Forecast(accuracies, grades, accuracies.argmax(axis=1), intervals)

    def rules(self, case: pd.DataFrame) -> list[str]:
        rules = map(Scale.rule, self.scales, self.forecast(case).grades[0])
        return [
            f"scored {score:.1%} in the trial; {rule}"
            for score, rule in zip(case[evidence.TRIAL_COLUMNS].iloc[0], rules, strict=True)
        ]


class _Source:
    """The best grade wins. The source does not say how to break a tie: here the estimate does."""

    def __init__(self, table: pd.DataFrame, request: Request) -> None:
        self.seed = request.seed
        self.graders = [Grader(table, c, request.grader, self.seed) for c in ACCURACY_COLUMNS]
        self.regression = NeighbourRegression(table, pd.factorize(table["dataset"])[0])
        self.band = ErrorBand(table, self.regression.held_out_estimates)

    def examine(self, problem: Problem, runtime: Runtime) -> dict[str, float]:
        folds, measures = evidence.random_splits(problem, self.seed), []
        for fold in folds:
            measures.append(
                {**evidence.profile(problem.take(fold.train), runtime).measures[EPSILON]}
            )
            runtime.report(len(measures) / len(folds))
        return {**pd.DataFrame(measures).mean().to_dict(), "measured_rows": len(folds[0].train)}

    def forecast(self, cases: pd.DataFrame) -> Forecast:
        accuracies = self.regression.estimate(cases)
        grades = np.column_stack([grader.grade(cases) for grader in self.graders])
        choices = np.lexsort((-accuracies, -np.searchsorted(GRADES, grades)))[:, 0]
        chosen = accuracies[np.arange(len(cases)), choices]
        intervals = self.band.around(chosen, cases["rows"].to_numpy())
        return Forecast(accuracies, grades, choices, intervals)

    def rules(self, case: pd.DataFrame) -> list[str]:
        return [grader.rule(case) for grader in self.graders]
