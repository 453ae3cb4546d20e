"""The study for one p̂, and the model on all rows that comes with it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from csens.ensemble.fitting import Plan, check_room_for
from csens.ensemble.learners import learner_for
from csens.ensemble.out_of_bag import OutOfBag
from csens.members.recipes import Recipe
from csens.model import Model
from csens.runtime import Runtime, torch_threads
from csens.study.design import Design
from csens.study.folds import Fold, Problem
from csens.study.groundwork import (
    Groundwork,
    baseline_recipe,
    baseline_size,
    measure_baseline,
    select,
    selection_cost,
)
from csens.study.testing import FittedFold, Scores, fit_folds

Remember = Callable[[Callable[[], Groundwork]], Groundwork]
"""Given the means to compute the groundwork, returns it; a sweep keeps it for its other jobs."""


@dataclass(frozen=True)
class Result:
    """F is the number of tested folds: 5 × repeats, or 1 out of bag."""

    selections: list[Recipe]  # [F]
    baseline_errors: np.ndarray  # [F]
    scores: Scores
    model: Model  # Selected and fitted on all rows.
    seconds: dict[str, float]


def run_study(
    problem: Problem, design: Design, runtime: Runtime, remember: Remember = lambda lay: lay()
) -> Result:
    whole = Fold(np.arange(len(problem.y)), None, design.seed)
    outer = problem.outer_folds(design.seed, design.repeats) if design.evaluate == "cv" else []
    folds, n_tested = [*outer, whole], len(outer) or 1
    candidates, first = design.candidates, design.candidates[0]
    single = baseline_recipe(first)
    clock = _Clock(
        runtime,
        selection=selection_cost(candidates),
        baseline=learner_for(single).cost([single], baseline_size(single)),
        ensembles=learner_for(first).cost([first], design.n_estimators),
    )

    def lay_groundwork() -> Groundwork:
        with clock.step("selection") as stage:
            choices = select(problem, folds, candidates, stage)
        with clock.step("baseline") as stage:
            chosen = [candidates[choice] for choice in choices]
            return Groundwork(choices, measure_baseline(problem, folds[:n_tested], chosen, stage))

    _refuse_early_if_too_large(problem, design, whole, runtime)
    scores = Scores(problem)
    with torch_threads(runtime.n_threads):
        groundwork = remember(lay_groundwork)
        recipes = [candidates[choice] for choice in groundwork.choices]
        with clock.step("ensembles") as stage:
            for i, fitted in enumerate(fit_folds(problem, design, folds, recipes, stage)):
                if i < n_tested:
                    scores.add(fitted, runtime)
            model = _as_model(problem, fitted, design.voting, runtime)
    baseline_errors = np.array(groundwork.baseline_errors)
    return Result(recipes[:n_tested], baseline_errors, scores, model, clock.seconds)


def _refuse_early_if_too_large(
    problem: Problem, design: Design, whole: Fold, runtime: Runtime
) -> None:
    """The fit itself would only notice after the selection, which can take long."""
    sample = problem.prepare(whole, design.candidates[0], runtime).training.sample
    for recipe in design.candidates:
        check_room_for([Plan(sample, recipe, design.p_hat, design.n_estimators, design.seed)])


def _as_model(problem: Problem, fitted: FittedFold, voting: str, runtime: Runtime) -> Model:
    data, plan, ensemble = fitted
    out_of_bag = OutOfBag(problem.y, np.ones(len(problem.y)), data.training_rows)
    out_of_bag.begin(plan, ensemble, voting, runtime)
    encoder = data.training.encoder
    return Model(problem.schema, problem.classes, plan.recipe, encoder, ensemble, out_of_bag)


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
