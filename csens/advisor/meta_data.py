"""The table that advice rests on: ten rows of measures and accuracies for each data set."""

from dataclasses import fields
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from csens._runtime.devices import Runtime
from csens.advisor.choices import CLASSIFIERS
from csens.advisor.contenders import score_classifiers
from csens.advisor.evidence import (
    TRIAL_COLUMNS,
    affordable_part,
    profile,
    random_splits,
    run_trial,
)
from csens.advisor.fingerprint import column_marks
from csens.advisor.rough_sets import EPSILON, RoughSetMeasures
from csens.data.dependence import Dependence
from csens.data.problem import Problem
from csens.errors import InputError, counted, listed
from csens.splits import Fold, k_fold

SHIPPED = Path(__file__).with_name("meta_data.csv")
FEWEST_SETS = 5

MEASURE_COLUMNS = [field.name for field in fields(RoughSetMeasures)]
ACCURACY_COLUMNS = [f"accuracy_{name}" for name in CLASSIFIERS]
_TEXT_COLUMNS = ["dataset", "marks"]
_SHARE_COLUMNS = [*MEASURE_COLUMNS, *TRIAL_COLUMNS, *ACCURACY_COLUMNS]

_MORE_EPSILONS = (0.7, 0.8, 0.95)
_MARKS_KEPT = 4


def describe_set(name: str, problem: Problem, seed: int, runtime: Runtime) -> pd.DataFrame:
    """A row for each split. Only its accuracies have seen the split's test rows."""
    folds, rows = random_splits(problem, seed), []
    for fold in folds:
        known = affordable_part(problem.take(fold.train), fold.seed)
        similarity = profile(known, runtime, *_MORE_EPSILONS)
        rows.append({
            "rows": len(known.y),
            **similarity.measures[EPSILON],
            **{
                f"{measure}_at_{epsilon}": value
                for epsilon in _MORE_EPSILONS
                for measure, value in similarity.measures[epsilon].items()
            },
            "nearest_neighbor_error": similarity.nearest_neighbor_error,
            **run_trial(known, fold.seed, runtime),
        })  # fmt: skip
    table = pd.DataFrame(rows)
    table[ACCURACY_COLUMNS] = score_classifiers(problem, folds, runtime)
    table.insert(0, "dataset", name)
    return table.assign(marks=" ".join(column_marks(problem)[:_MARKS_KEPT])).round(4)


def read_meta_data(path: str | PathLike | None = None) -> pd.DataFrame:
    """Read a table that scripts/build_meta_data.py wrote; by default, the one that ships."""
    path = SHIPPED if path is None else path
    try:
        table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT_COLUMNS, str), keep_default_na=False)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or "it is not a CSV file"
        raise InputError(f"Cannot read the meta-data {path}: {reason}.") from None
    if absent := [name for name in (*_TEXT_COLUMNS, "rows", *_SHARE_COLUMNS) if name not in table]:
        raise InputError(f"{path} is not meta-data: it lacks the columns {listed(absent)}.")
    for name in "rows", *_SHARE_COLUMNS:
        low, high = (1, np.inf) if name == "rows" else (0, 1)
        if not pd.to_numeric(table[name], errors="coerce").between(low, high).all():
            raise InputError(f"Column {name!r} of {path} must hold numbers from {low} to {high}.")
    return table


def folds_by_set(table: pd.DataFrame, n_folds: int) -> list[Fold]:
    sets = Dependence(groups=pd.factorize(table["dataset"])[0])
    return k_fold(np.zeros(len(table), int), sets, n_folds, seed=0)


def set_aside(table: pd.DataFrame, problem: Problem) -> tuple[pd.DataFrame, list[str]]:
    """The table without the data sets that `problem` is a copy of, and their names."""
    own = set(column_marks(problem))
    is_copy = ~table["marks"].str.split().map(own.isdisjoint).astype(bool)
    others = table[~is_copy]
    if (n_sets := others["dataset"].nunique()) < FEWEST_SETS:
        raise InputError(
            f"The meta-data has {counted(n_sets, 'other data set')}; "
            f"advice needs {FEWEST_SETS} or more."
        )
    return others, table["dataset"][is_copy].unique().tolist()
