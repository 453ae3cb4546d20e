"""Reading the table that a command was given, and saying how it was read."""

from collections import Counter
from pathlib import Path

import numpy as np
from hydra.utils import get_original_cwd

from csens.cli.console import with_notes
from csens.cli.options import Source
from csens.data import bundled
from csens.data.files import Dataset, read_dataset
from csens.data.problem import Problem
from csens.errors import counted, listed

_MOST_CLASSES_SHOWN = 10


def as_typed(path: str) -> Path:
    """A path from the command line. Hydra may since have changed the working folder."""
    return Path(get_original_cwd(), Path(path).expanduser())


def path_of(source: Source) -> str | Path:
    return source.dataset if source.dataset in bundled.NAMES else as_typed(source.dataset)


def read_source(source: Source) -> tuple[Dataset, Problem]:
    dataset = read_dataset(
        path_of(source), source.target, source.read, group=source.group, time=source.time
    )
    return dataset, Problem.of(dataset)


def describe(dataset: Dataset, problem: Problem) -> str:
    schema = problem.schema
    classes = Counter(dataset.labels.tolist())
    shown = [f"{label} ({count:,})" for label, count in classes.most_common(_MOST_CLASSES_SHOWN)]
    lines = [
        f"{dataset.name}: {counted(len(dataset.labels), 'row')}, target {dataset.target!r}",
        f"{len(classes)} classes: {', '.join(shown)}" + ", ..." * (len(classes) > len(shown)),
    ]
    for kind in dict.fromkeys(column.kind for column in schema.columns):
        names = [column.name for column in schema.columns if column.kind == kind]
        lines.append(f"{counted(len(names), f'{kind} column')}: {listed(names)}")
    if missing := int(np.isnan(dataset.codes).sum()):
        lines.append(counted(missing, "missing value"))
    return with_notes(lines, schema.notes)
