"""One job of the train command: read, study, save, print."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from csens import __version__
from csens.cli.console import percent, progress_report, say, show_table
from csens.cli.options import MODEL, TrainOptions, defaults
from csens.cli.reading import describe, read_source
from csens.cli.sweep import Sweep, fingerprint
from csens.data.dataset import Dataset
from csens.data.files import write_table
from csens.ensemble.diversity import Diversity
from csens.estimator import ClassSwitchingClassifier
from csens.files import read_json, write_json
from csens.runtime import Runtime
from csens.study.design import Design
from csens.study.folds import Problem
from csens.study.groundwork import Groundwork, baseline_size
from csens.study.protocol import Result, run_study
from csens.study.report import write_report
from csens.study.summary import summarise
from csens.study.suspects import find_suspects

SUMMARY = "summary.json"
SUSPECTS = "suspect_labels.csv"
# The groundwork is the same whatever these are.
_ENSEMBLE_OPTIONS = ("p_hat", "n_estimators", "voting", *defaults(Diversity))


def train(options: TrainOptions, folder: Path, sweep: Sweep | None) -> float:
    start, design = time.perf_counter(), options.design
    runtime = Runtime.resolve(**vars(options.hardware))
    dataset = read_source(options.dataset, options.target, options.read)
    problem = Problem.of(dataset, design.class_weight)
    say(describe(dataset, problem.schema))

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
    _show(summary, design, folder)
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
    design = options.design
    classifier = ClassSwitchingClassifier(
        result.model.recipe,
        p_hat=design.p_hat,
        n_estimators=design.n_estimators,
        voting=design.voting,
        class_weight=problem.class_weight,
        random_state=design.seed,
        **{name: getattr(design, name) for name in defaults(Diversity)},
    )
    classifier.model_ = replace(result.model, reading=options.read.spellings())
    classifier.save(path)


def _save_suspects(path: Path, result: Result, dataset: Dataset, problem: Problem) -> int:
    suspects = find_suspects(result.scores.held_out_proba, problem.y, problem.classes)
    suspects.insert(0, "row", dataset.source_rows[suspects.index])
    write_table(suspects.round({"label_probability": 4, "likelier_probability": 4}), path)
    return len(suspects)


def _show(summary: Mapping[str, Any], design: Design, folder: Path) -> None:
    singles = baseline_size(design.candidates[0])
    names = {
        "baseline": "baseline (one member)" if singles == 1 else f"baseline (mean of {singles})",
        "hard": f"hard vote of {design.n_estimators}",
        "soft": f"soft vote of {design.n_estimators}",
    }
    n_folds = len(summary["selections"])
    header = ["error", f"sd over {n_folds} folds"] if n_folds > 1 else ["out-of-bag error", ""]
    measures = "error", "error_sd", "balanced_accuracy"
    show_table(
        [f"{design.title}", *header, "balanced accuracy"],
        [
            [name, *(percent(summary.get(f"{k}_{m}")) for m in measures)]
            for k, name in names.items()
        ],
    )
    for name in (name for name, values in design.grid.items() if len(values) > 1):
        counts = Counter(selection[name] for selection in summary["selections"])
        picks = ", ".join(f"{value}" + f" (x{n})" * (n > 1) for value, n in counts.most_common())
        by_fold = f"{picks} in the folds; " * (n_folds > 1)
        say(f"Selected {name}: {by_fold}{summary['final_selection'][name]} for the saved model.")
    if (tested := summary["tested_rows"]) < summary["data"]["rows"]:
        say(f"These errors are for {tested:,} rows: no member held out the others.")
    if count := summary["suspect_labels"]:
        say(f"Labels that look wrong: {count}, listed in {SUSPECTS}.")
    seconds = summary["timings"]["total"]
    say(f"Took {seconds:.1f} s with {summary['backend']} on {summary['device']}.")
    say(f"Results and {MODEL} are in {folder}\n")
