"""Reading the table that a command was given, and saying how it was read."""

from collections import Counter
from pathlib import Path

import pandas as pd
from hydra.utils import get_original_cwd

from csens.cli.console import with_notes
from csens.data import bundled
from csens.data.files import Dataset, read_dataset
from csens.data.options import ReadOptions
from csens.errors import counted, listed

_MOST_CLASSES_SHOWN = 10
_FEW_REPEATS = 0.02


def as_typed(path: str) -> Path:
    """A path from the command line. Hydra may since have changed the working folder."""
    return Path(get_original_cwd(), Path(path).expanduser())


def read_source(source: str, target: str | None, options: ReadOptions) -> Dataset:
    return read_dataset(source if source in bundled.NAMES else as_typed(source), target, options)


def describe(dataset: Dataset) -> str:
    schema = dataset.schema
    classes = Counter(dataset.labels.tolist())
    shown = [f"{label} ({count:,})" for label, count in classes.most_common(_MOST_CLASSES_SHOWN)]
    lines = [
        f"{dataset.name}: {counted(len(dataset.labels), 'row')}, target {dataset.target!r}",
        f"{len(classes)} classes: {', '.join(shown)}" + ", ..." * (len(classes) > len(shown)),
    ]
    for kind in dict.fromkeys(column.kind for column in schema.columns):
        names = [column.name for column in schema.columns if column.kind == kind]
        lines.append(f"{counted(len(names), f'{kind} column')}: {listed(names)}")
    if missing := int(dataset.features.isna().sum().sum()):
        lines.append(counted(missing, "missing value"))
    repeats = int(
        pd.util.hash_pandas_object(dataset.features.set_index(dataset.labels)).duplicated().sum()
    )
    if repeats > _FEW_REPEATS * len(dataset.labels):
        lines.append(
            f"{counted(repeats, 'row')} equal an earlier row, and count as separate cases. If they "
            "are copies, remove them: the error will otherwise come out too low."
        )
    return with_notes(lines, dataset.notes)
