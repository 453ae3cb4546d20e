"""Recommending a classifier for a table."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from csens._runtime.devices import Runtime
from csens._runtime.limits import check_size
from csens._runtime.options import SEED
from csens.advisor.choices import CLASSIFIERS, Request, train_options
from csens.advisor.contenders import cross_validate
from csens.advisor.evidence import affordable_part
from csens.advisor.meta_data import MEASURE_COLUMNS, read_meta_data, set_aside
from csens.advisor.methods import fit_method
from csens.data.options import ReadOptions
from csens.data.problem import Problem
from csens.errors import listed
from csens.estimators import AutoClassifier
from csens.estimators.base import fit_together
from csens.study.evaluation import check_enough_rows


@dataclass(frozen=True)
class Recommendation:
    """Which classifier suits a table, and why. Accuracies run from 0 to 1.

    Attributes
    ----------
    classifier : str
        "knn", "mlp" or "c45". These are also the keys of the dicts by classifier.
    estimated_accuracy : float
    interval : tuple of float
        Its accuracy on new rows, and a 90% interval for what a test of it will show.
    measures : dict
    measured_rows : int
        The four rough-set measures, and how many rows they were taken on.
    estimates, grades, rules : dict
        By classifier: the estimated accuracy, the grade from "A" to "E" (best), and its reason.
    measured_accuracy : dict or None
        By classifier, from five-fold cross-validation. None unless `verify` was set.
    auto_accuracy : float or None
        What `AutoClassifier` scores out of bag, on the same rows as the estimates.
    train_options : list of str
        What makes `python -m csens.train` run the recommended classifier.
    left_out : list of str
        The meta-data's sets that hold the same cases as this table, and so were not used.
    notes : list of str
        What limits the advice, a sentence each.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csens import recommend_classifier
    >>> sorted(recommend_classifier(*load_wine(return_X_y=True)).estimates)
    ['c45', 'knn', 'mlp']
    """

    classifier: str
    estimated_accuracy: float
    interval: tuple[float, float]
    measures: dict[str, float]
    measured_rows: int
    estimates: dict[str, float]
    grades: dict[str, str]
    rules: dict[str, str]
    measured_accuracy: dict[str, float] | None
    auto_accuracy: float | None
    train_options: list[str]
    left_out: list[str]
    notes: list[str]


def recommend_classifier(
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    method: str = Request.method,
    grader: str | None = Request.grader,
    verify: bool = Request.verify,
    auto: bool = Request.auto,
    meta_data: str | PathLike | None = None,
    read: ReadOptions | dict[str, Any] | None = None,
    device: Any = "auto",
    n_jobs: int | None = None,
    random_state: int = Request.seed,
) -> Recommendation:
    """Say whether k-NN, an MLP or C4.5 suits a table, and about how accurate it will be.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        Numbers, categories, dates and missing values.
    y : array-like of shape (n_rows,)
    groups, time : array-like of shape (n_rows,) or str, optional
        How the rows depend on each other, as in `AutoClassifier.fit`.
    method : {"trial", "source"}, default="trial"
        "trial" tries the three briefly. "source" is the published procedure, which goes by the four
        rough-set measures alone and advises far worse.
    grader : {"c45", "mlp"}, optional
        What turns the measures into grades when `method` is "source"; a C4.5 tree by default.
    verify : bool, default=False
        Whether to cross-validate the three as well.
    auto : bool, default=True
        Whether to fit `AutoClassifier` once too, which takes longer than the advice itself.
    meta_data : path, optional
        A table from scripts/build_meta_data.py, in place of the one that ships.
    read : ReadOptions or dict, optional
    device : str, default="auto"
    n_jobs : int, optional
        As in `ClassSwitchingClassifier`.
    random_state : int, default=0

    Returns
    -------
    Recommendation

    Examples
    --------
    >>> import numpy as np
    >>> from csens import recommend_classifier
    >>> X = np.random.default_rng(0).normal(size=(500, 8))
    >>> recommend_classifier(X, X.sum(axis=1) > 0).classifier
    'mlp'
    """
    SEED.check("random_state", random_state)
    request = Request(method, grader, verify, random_state, auto)
    problem = Problem.read(X, y, groups=groups, time=time, read=read)
    runtime = Runtime.resolve(device, "auto", n_jobs)
    return advise(problem, read_meta_data(meta_data), request, runtime)


def advise(
    problem: Problem, meta_data: pd.DataFrame, request: Request, runtime: Runtime
) -> Recommendation:
    check_size(len(problem), len(problem.schema.columns), len(problem.classes))
    check_enough_rows(problem)
    others, left_out = set_aside(meta_data, problem)
    examined, measured = affordable_part(problem, request.seed), None
    advice_share, auto_end = (0.1, 0.3) if request.verify else (0.3, 1)
    method = fit_method(others, request)
    evidence = method.examine(examined, runtime.stage(0, advice_share))
    auto = AutoClassifier(random_state=request.seed)
    if request.auto:
        stage = replace(runtime.stage(advice_share, auto_end), device="cpu")
        fit_together([auto], [examined], stage)
    if request.verify:
        measured = cross_validate(problem, request.seed, runtime.stage(auto_end, 1))
    case = pd.DataFrame([{"rows": len(examined.y), **evidence}])
    accuracies, grades, choice, interval = (field[0].tolist() for field in method.forecast(case))
    return Recommendation(
        classifier=CLASSIFIERS[choice],
        estimated_accuracy=accuracies[choice],
        interval=tuple(interval),
        measures={name: evidence[name] for name in MEASURE_COLUMNS},
        measured_rows=int(evidence["measured_rows"]),
        estimates=_by_classifier(accuracies),
        grades=_by_classifier(grades),
        rules=_by_classifier(method.rules(case)),
        measured_accuracy=None if measured is None else _by_classifier(measured.tolist()),
        auto_accuracy=auto.oob_score_ if request.auto else None,
        train_options=train_options(CLASSIFIERS[choice]),
        left_out=left_out,
        notes=_notes(problem, examined, others, left_out, interval[0]),
    )


def _by_classifier(values: list[Any]) -> dict[str, Any]:
    return dict(zip(CLASSIFIERS, values, strict=True))


def _notes(
    problem: Problem, examined: Problem, others: pd.DataFrame, left_out: list[str], lowest: float
) -> list[str]:
    notes, n_rows = [], len(problem.y)
    if left_out:
        notes.append(f"The meta-data has this table as {listed(left_out)}; that was left out.")
    if len(examined.y) < n_rows:
        notes.append(
            f"Estimates and interval are for {len(examined.y):,} of the {n_rows:,} rows, drawn at "
            "random; training on all of them may score higher."
        )
    if problem.dependence:
        notes.append("The interval is made for independent rows, and may be too narrow for these.")
    if n_rows < others["rows"].min():
        notes.append("No set in the meta-data has so few rows, so the interval is untested here.")
    if lowest <= (commonest := np.bincount(problem.y).max() / n_rows):
        notes.append(
            f"Always answering the commonest class scores {commonest:.1%}; "
            "the recommended classifier may do no better."
        )
    return notes
