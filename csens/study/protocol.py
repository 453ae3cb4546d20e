"""The study for one p̂, and the model on all rows that comes with it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from csens.ensemble.fitting import Plan, fit_ensembles
from csens.ensemble.out_of_bag import OutOfBag, can_wait
from csens.ensemble.voting import Ensemble
from csens.members.learners import learner_for
from csens.members.recipes import Recipe
from csens.model import Model
from csens.runtime import Runtime, torch_threads
from csens.settings import VOTINGS
from csens.study.design import Design
from csens.study.folds import Fold, Prepared, Problem
from csens.study.groundwork import (
    Groundwork,
    baseline_size,
    measure_baseline,
    select,
    selection_cost,
)
from csens.study.scores import confusion_matrix, error_rates

Remember = Callable[[Callable[[], Groundwork]], Groundwork]
"""Given the means to compute the groundwork, returns it; a sweep keeps it for its other jobs."""


@dataclass(frozen=True)
class Result:
    """F is the number of tested folds: 5 × repeats, or 1 out of bag."""

    selections: list[Recipe]  # [F]
    baseline_errors: np.ndarray  # [F]
    errors: dict[str, np.ndarray]  # For each voting, [F, M]: the error of the first 1 … M members.
    confusions: dict[str, np.ndarray]  # For each voting, [K, K], summed over folds.
    held_out_proba: np.ndarray  # [N, K], averaged over repeats
    model: Model  # Selected and fitted on all rows.
    seconds: dict[str, float]


def run_study(
    problem: Problem, design: Design, runtime: Runtime, remember: Remember = lambda lay: lay()
) -> Result:
    whole = Fold(np.arange(len(problem.y)), None, design.seed)
    outer = problem.outer_folds(design.seed, design.repeats) if design.evaluate == "cv" else []
    folds, n_tested = [*outer, whole], len(outer) or 1
    candidates, first = design.candidates, design.candidates[0]
    cost = learner_for(first).cost
    clock = _Clock(
        runtime,
        selection=selection_cost(candidates),
        baseline=cost([first], baseline_size(first)),
        ensembles=cost([first], design.n_estimators),
    )

    def lay_groundwork() -> Groundwork:
        with clock.step("selection") as stage:
            choices = select(problem, folds, candidates, stage)
        with clock.step("baseline") as stage:
            chosen = [candidates[choice] for choice in choices]
            return Groundwork(choices, measure_baseline(problem, folds[:n_tested], chosen, stage))

    tests = _Tests(problem)
    with torch_threads(runtime.n_threads):
        groundwork = remember(lay_groundwork)
        recipes = [candidates[choice] for choice in groundwork.choices]
        with clock.step("ensembles") as step:
            for batch, prepared, stage in problem.batches(folds, first, design.n_estimators, step):
                plans = [
                    Plan(
                        ready.training.sample, recipe, design.p_hat, design.n_estimators, fold.seed
                    )
                    for fold, recipe, ready in zip(
                        folds[batch], recipes[batch], prepared, strict=True
                    )
                ]
                ensembles = fit_ensembles(plans, stage)
                for i in range(min(batch.stop, n_tested) - batch.start):
                    tests.add(ensembles[i], prepared[i], runtime)
            model = _final_model(problem, design, recipes[-1], prepared[-1], ensembles[-1], runtime)

    return Result(
        selections=recipes[:n_tested],
        baseline_errors=np.array(groundwork.baseline_errors),
        errors=dict(zip(VOTINGS, np.stack(tests.errors, axis=1), strict=True)),
        confusions=dict(zip(VOTINGS, tests.confusions, strict=True)),
        held_out_proba=tests.proba / design.repeats,
        model=model,
        seconds=clock.seconds,
    )


def _final_model(
    problem: Problem,
    design: Design,
    recipe: Recipe,
    ready: Prepared,
    ensemble: Ensemble,
    runtime: Runtime,
) -> Model:
    out_of_bag = OutOfBag(problem.y, np.ones(len(problem.y)), ready.training_rows)
    if not can_wait(ensemble):
        out_of_bag.compute(ensemble, ready.test, design.voting, runtime)
    encoder = ready.training.encoder
    return Model(problem.schema, problem.classes, recipe, encoder, ensemble, out_of_bag)


class _Tests:
    """The test results, gathered fold by fold."""

    def __init__(self, problem: Problem) -> None:
        self.y, self.n_classes = problem.y, len(problem.classes)
        self.errors: list[np.ndarray] = []
        self.confusions = np.zeros((len(VOTINGS), self.n_classes, self.n_classes), int)
        self.proba = np.zeros((len(self.y), self.n_classes))

    def add(self, ensemble: Ensemble, ready: Prepared, runtime: Runtime) -> None:
        truth = self.y[ready.test_rows]
        stages = ensemble.staged_labels(ready.test, VOTINGS, runtime)
        self.errors.append(np.array([[error_rates(s, truth) for s in vote] for vote in stages]))
        self.confusions += [confusion_matrix(vote[-1], truth, self.n_classes) for vote in stages]
        self.proba[ready.test_rows] += ensemble.proba(ready.test, "soft", runtime)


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
