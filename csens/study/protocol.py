"""The study for one p̂, and the model on all rows that comes with it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.limits import check_size
from csens.data.problem import Problem
from csens.estimators.base import EnsembleClassifier
from csens.study.design import Design
from csens.study.evaluation import (
    HeldOutRows,
    Scores,
    Trial,
    check_enough_rows,
    fit_trials,
    outer_trials,
)
from csens.study.selection import (
    Selection,
    baseline_size,
    measure_baseline,
    select,
    selection_cost,
)

Remember = Callable[[Callable[[], Selection]], Selection]
"""Given the means to compute the selection, returns it; a sweep keeps it for its other jobs."""


@dataclass(frozen=True)
class Result:
    """F is the number of trials: 5 × repeats, or 1 out of bag or with a test table."""

    selections: list[dict[str, Any]]  # [F]
    baseline_errors: np.ndarray  # [F]
    scores: Scores
    estimator: EnsembleClassifier  # Selected and fitted on all rows.
    notes: Sequence[str]  # On that fit.
    seconds: dict[str, float]


def run_study(
    problem: Problem,
    design: Design,
    runtime: Runtime,
    remember: Remember = lambda compute: compute(),
    test: HeldOutRows | None = None,
) -> Result:
    check_size(len(problem), len(problem.schema.columns), len(problem.classes))
    check_enough_rows(problem)
    is_cross_validated = design.evaluate == "cv" and test is None
    outer = outer_trials(problem, design.seed, design.repeats) if is_cross_validated else []
    trials, n_tested = [*outer, Trial(np.arange(len(problem)), test, design.seed)], len(outer) or 1
    grid, class_weight = design.learners, design.estimator.class_weight
    clock = _Clock(
        runtime,
        selection=selection_cost(grid),
        baseline=grid[0]._cost(grid[:1], baseline_size(grid[0])),
        ensembles=design.estimator._cost(),
    )

    def select_and_measure() -> Selection:
        with clock.step("selection") as stage:
            choices = select(problem, trials, grid, stage, class_weight)
        with clock.step("baseline") as stage:
            chosen = [grid[choice] for choice in choices[:n_tested]]
            return Selection(
                choices, measure_baseline(problem, trials[:n_tested], chosen, stage, class_weight)
            )

    if len(grid) > 1:  # The fit itself would only notice after the selection, which can take long.
        design.estimator._with_base(grid[-1])._check_room(problem)
    selection = remember(select_and_measure)
    estimators = [design.estimator._with_base(grid[choice]) for choice in selection.choices]
    selections = [estimator._base_options() for estimator in estimators[:n_tested]]
    n_classes = (
        len(problem.classes) if test is None else max(len(problem.classes), test.y.max() + 1)
    )
    scores = Scores(len(problem if test is None else test.y), n_classes)
    with clock.step("ensembles") as stage:
        for i, fit in enumerate(fit_trials(problem, trials, estimators, stage)):
            if i < n_tested:
                scores.add_fit(problem, trials[i], fit, runtime)
            if i < len(outer):
                del estimators[i].model_  # Many repeats would otherwise fill the memory.
    errors = np.array(selection.baseline_errors)
    return Result(selections, errors, scores, estimators[-1], fit.notes, clock.seconds)


class _Clock:
    """Times the steps, and gives each a part of the progress bar in proportion to its cost."""

    def __init__(self, runtime: Runtime, **costs: float) -> None:
        self.runtime = runtime
        ends = np.cumsum(list(costs.values())) / sum(costs.values())
        self.spans = dict(zip(costs, zip([0, *ends], ends, strict=False), strict=True))
        self.seconds = dict.fromkeys(costs, 0.0)

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[Runtime]:
        start, stage = time.perf_counter(), self.runtime.stage(*self.spans[name])
        yield stage
        stage.report(1)
        self.seconds[name] = time.perf_counter() - start
