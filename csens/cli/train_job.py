"""One job of the train command: read, study, save, print."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from csens import __version__
from csens.cli.console import progress_report, say
from csens.cli.options import MODEL, SUSPECTS, TrainOptions, defaults
from csens.cli.reading import describe, read_source
from csens.cli.sweep import Sweep, fingerprint
from csens.cli.train_report import show_summary
from csens.data.files import Dataset, write_table
from csens.ensemble.diversity import Diversity
from csens.estimator import AutoClassifier, ClassSwitchingClassifier
from csens.estimator.voter import Voter
from csens.files import read_json, write_json
from csens.members.recipes import Auto
from csens.runtime import Runtime
from csens.study.folds import Problem
from csens.study.groundwork import Groundwork
from csens.study.protocol import Result, run_study
from csens.study.report import write_report
from csens.study.summary import summarise
from csens.study.suspects import find_suspects

SUMMARY = "summary.json"
# The groundwork is the same whatever these are.
_ENSEMBLE_OPTIONS = ("p_hat", "n_estimators", "voting", *defaults(Diversity))


def train(options: TrainOptions, folder: Path, sweep: Sweep | None) -> float:
    start, design = time.perf_counter(), options.design
    hardware = replace(options.hardware, device="cpu") if design.is_auto else options.hardware
    runtime = Runtime.resolve(**vars(hardware))
    dataset = read_source(options.dataset, options.target, options.read)
    problem = Problem.of(dataset, design.class_weight)
    say(describe(dataset))

    facts = options.as_options() | {"device": runtime.device.type}
    shared = {name: value for name, value in facts.items() if name not in _ENSEMBLE_OPTIONS}
    shared_key = fingerprint(__version__, problem.digest(), shared)
    key = fingerprint(shared_key, facts, options.single_curves, dataset.notes)

    def remember(lay: Callable[[], Groundwork]) -> Groundwork:
        return lay() if sweep is None else Groundwork(*sweep.once(shared_key, lay))

    if sweep is not None and (summary := _finished(folder, key)):
        say("Already finished in this folder.")
    else:
        with progress_report(f"{dataset.name}, {design.title}") as report:
            result = run_study(problem, design, replace(runtime, report=report), remember)
        summary = {
            "dataset": dataset.name,
            **summarise(result, design, runtime),
            "options": options.as_options(),
            "data": _data_facts(dataset, problem),
            "fingerprint": key,
        }
        (folder / SUMMARY).unlink(missing_ok=True)  # It vouches for the files beside it.
        _save_model(folder / MODEL, result, options, problem)
        summary["suspect_labels"] = _save_suspects(folder / SUSPECTS, result, dataset, problem)
        write_report(folder, result, summary, options.single_curves)
        summary["timings"]["total"] = time.perf_counter() - start
        write_json(folder / SUMMARY, summary)
    show_summary(summary, design, folder)
    return float(summary[f"{design.voting}_error"])


def _finished(folder: Path, key: str) -> dict[str, Any] | None:
    if not ((folder / SUMMARY).exists() and (folder / MODEL).exists()):
        return None
    try:
        summary = read_json(folder / SUMMARY)
    except ValueError:
        return None
    return summary if summary.get("fingerprint") == key else None


def _data_facts(dataset: Dataset, problem: Problem) -> dict[str, Any]:
    return {
        "rows": len(problem.y),
        "target": dataset.target,
        "classes": problem.classes.tolist(),
        "columns": {column.name: column.kind for column in problem.schema.columns},
        "notes": list(dataset.notes),
    }


def _save_model(path: Path, result: Result, options: TrainOptions, problem: Problem) -> None:
    design, recipe = options.design, result.model.recipe
    shared: dict[str, Any] = {"class_weight": problem.class_weight, "random_state": design.seed}
    shared["read"] = options.read if options.read.given() else None
    classifier: Voter
    if isinstance(recipe, Auto):
        classifier = AutoClassifier(time_limit=recipe.time_limit, **shared)
    else:
        own = {name: getattr(design, name) for name in _ENSEMBLE_OPTIONS}
        classifier = ClassSwitchingClassifier(recipe, **own, **shared)
    classifier.model_ = result.model
    classifier.save(path)


def _save_suspects(path: Path, result: Result, dataset: Dataset, problem: Problem) -> int:
    suspects = find_suspects(result.scores.held_out_proba, problem.y, problem.classes)
    suspects.insert(0, "row", dataset.source_rows[suspects.index])
    write_table(suspects.round({"label_probability": 4, "likelier_probability": 4}), path)
    return len(suspects)
