"""Reading the label column, and refusing one that cannot be a class."""

import re

import numpy as np
import pandas as pd

from csens.data.files.categories import BOOLEANS, read_categories
from csens.data.files.cells import MISSING_MEASUREMENT, Cells
from csens.data.files.numeric import is_figure
from csens.data.files.table import Table
from csens.data.files.wording import counted, listed, quoted
from csens.errors import InputError

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)  # Not 007 or +1, which would lose a sign.
_FEW_CLASSES = 10
_MANY_CLASSES = 20
_RARE_ROWS = 2


def read_labels(table: Table, target: str, *, is_nominal: bool, notes: list[str]) -> np.ndarray:
    """Return integers, booleans or text. `is_nominal` vouches that numbers stand for classes."""
    cells = table.cells(target)
    if problem := None if is_nominal else _why_not_classes(cells):
        raise _refusal(table, target, f"{problem} (list it in read.nominal if they are classes)")
    labels = read_categories(cells, table.options.merge_spellings, notes)
    classes = list(labels.categories)
    if len(classes) < 2:
        raise _refusal(
            table, target, f"every row has {quoted(classes[0])}" if classes else "it is empty"
        )
    words = [name for name in classes if not is_figure(name)]
    if words and len(words) < len(classes) and set(words) <= set(MISSING_MEASUREMENT):
        notes.append(f"Took {listed(words)} as a class; list it in read.missing if it is no label.")
    return _typed(labels)


def _why_not_classes(cells: Cells) -> str | None:
    distinct, rows = len(cells.spellings), len(cells.rows)
    if distinct == rows > 1 or distinct > max(_FEW_CLASSES, rows / 2):
        return f"it has {distinct:,} different values in {counted(rows, 'row')}"
    texts = cells.spellings.filter(cells.measured).to_pylist()
    if distinct > _FEW_CLASSES and all(map(is_figure, texts)):
        has_fractions = any(re.search(r"[.,]0*[1-9]", text) for text in texts)
        has_tail = distinct > _MANY_CLASSES and (cells.counts <= _RARE_ROWS).mean() > 0.25
        if has_fractions or has_tail:
            return f"its {distinct:,} different numbers look continuous"
    return None


def _typed(labels: pd.Categorical) -> np.ndarray:
    classes = np.array(labels.categories, dtype=object)
    if tuple(classes) == BOOLEANS:
        classes = np.array([False, True])
    elif all(map(_INTEGER.fullmatch, classes)):
        classes = classes.astype(np.int64)
    return classes[labels.codes]


def _refusal(table: Table, target: str, problem: str) -> InputError:
    return InputError(
        f"{table.file}: column {target!r} cannot be the class, as {problem}. "
        f"Name the class with target=. {table.listing()}"
    )
