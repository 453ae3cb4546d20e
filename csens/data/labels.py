"""Checking what comes with a table's rows: labels and weights."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from csens.data.categories import BOOLEANS, learn_categories
from csens.data.columns import Cells, Column
from csens.data.identifiers import is_named_as_measurement
from csens.data.numeric import is_figure
from csens.data.options import ReadOptions
from csens.data.spelling import MISSING_MEASUREMENT, by_value
from csens.data.table import Table
from csens.errors import InputError, WarningNote, counted, listed, quoted

_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}", re.ASCII)  # Not 007 or +1, which would lose a sign.
_FEW_CLASSES = 10
_MANY_CLASSES = 20
_RARE_ROWS = 2


def read_labels(cells: Cells, is_nominal: bool, notes: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return a file's labels as integers, booleans or text, and a mask of the rows that have one.

    `is_nominal` vouches that numbers stand for classes.
    """
    is_nominal |= cells.declared == "nominal"
    if not is_nominal and (problem := _why_not_classes(cells)):
        raise _refusal(cells, f"{problem} (list it in read.nominal if they are classes)")
    codes, column = learn_categories(cells, Column(cells.name, "nominal"), notes)
    classes = np.array(column.categories, dtype=object)
    if len(classes) < 2:
        raise _refusal(
            cells, f"every row has {quoted(*classes)}" if len(classes) else "it is empty"
        )
    words = [name for name in classes if not is_figure(name)]
    if words and len(words) < len(classes) and set(words) <= set(MISSING_MEASUREMENT):
        notes.append(f"Took {listed(words)} as a class; list it in read.missing if it is no label.")
    if column.categories == BOOLEANS:
        classes = np.array([False, True])
    elif all(map(_INTEGER.fullmatch, classes)):
        classes = classes.astype(np.int64)
    notes += [] if is_nominal else _doubts(classes, cells.name)
    labelled = ~np.isnan(codes)
    return classes.take((codes if labelled.all() else codes[labelled]).astype(int)), labelled


def check_labels(
    y: Any, classes: np.ndarray, codes: np.ndarray, options: ReadOptions, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Merge stray spellings in labels from Python as in a file's, and note what looks wrong."""
    name = str(getattr(y, "name", None) or "y")
    if classes.dtype.kind in "UO":
        column = pd.Categorical.from_codes(codes, classes.astype(object))
        cells = Cells(Table(pd.DataFrame({name: column}), True), 0, options)
        learnt, _ = learn_categories(cells, Column(name, "nominal"), notes)
        if problem := len(classes) > _MANY_CLASSES and _why_not_classes(cells):
            notes.append(WarningNote(f"{name!r} does not look like a class, as {problem}."))
        meaning = np.empty(len(classes))
        meaning[codes] = learnt
        if gaps := classes[np.isnan(meaning)].tolist():
            notes.append(WarningNote(f"Took {listed(gaps)} as a class. If it is none, drop it."))
        if len(np.unique(meaning, equal_nan=False)) < len(classes):  # The usual spelling stays.
            usual = pd.Series(cells.counts).groupby(meaning).transform("idxmax")
            usual = np.where(np.isnan(meaning), np.arange(len(classes)), usual).astype(int)
            return encode_labels(classes[usual[codes]], len(codes))
    elif not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        notes += _doubts(classes, name)
    return classes, codes


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, in the labels' own type, and each row's index into them."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(unboxed(y), warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(labels)} labels.")
    # NumPy spells a NaN among text as "nan".
    given = np.array(y, object) if isinstance(y, list | tuple) else labels
    if missing := int(pd.isna(given).sum()):
        raise InputError(f"y contains NaN: {missing} row(s) have no label. Leave them out.")
    if labels.dtype == object and (kind := dtypes.infer_dtype(labels)) != "string":
        raise InputError(
            f"Unknown label type: y holds {kind} objects. Make the labels all text or all "
            "integers, as with astype(str)."
        )
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise InputError("Input y contains infinity, which is not a label.")
    if labels.dtype.kind not in "biuUO":  # Floats pass only if they are whole.
        check_classification_targets(labels)
    codes, classes = pd.factorize(labels, sort=True)
    return classes.astype(labels.dtype), codes


def unboxed(y: Any) -> np.ndarray:
    """Labels as an array. pandas leaves integers and booleans as objects after `dropna`."""
    labels = np.asarray(y)
    kind = labels.dtype == object and dtypes.infer_dtype(labels.ravel(), skipna=False)
    return np.array(labels.tolist()) if kind in ("boolean", "integer") else labels


def find_class(name: Any, classes: np.ndarray, option: str) -> int:
    """The index of the class that an option names. On a command line, every class is text."""
    for key in (lambda label: label), str, lambda label: by_value(str(label)).casefold():
        if (
            len(found := [i for i, own in enumerate(classes.tolist()) if key(own) == key(name)])
            == 1
        ):
            return found[0]
    raise InputError(f"{option} names {name!r}; the classes are {listed(classes.tolist(), 30)}.")


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """Return one finite, non-negative weight for each row; None is all ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, expected ({n_rows},).")
    if (weights < 0).any():
        raise InputError("sample_weight must not be negative.")
    if not weights.any():
        raise InputError("sample_weight is all zero: at least one weight must be non-zero.")
    return weights


def _doubts(classes: np.ndarray, name: str) -> list[str]:
    """Warn of many numbers, unless they count classes from 0 or 1."""
    if classes.dtype.kind not in "iuf" or len(classes) <= _MANY_CLASSES:
        return []
    are_codes = classes.min() in (0, 1) and np.ptp(classes) == len(classes) - 1
    if are_codes and not is_named_as_measurement(name):
        return []
    return [
        WarningNote(
            f"{name!r} has {len(classes):,} different numbers, and looks like a quantity. csens "
            "only classifies, so each number became a class."
        )
    ]


def _why_not_classes(cells: Cells) -> str | None:
    is_label = np.asarray(cells.texts.is_valid())
    distinct, rows = is_label.sum(), cells.counts[is_label].sum()
    if distinct == rows > 1 or distinct > max(_FEW_CLASSES, rows / 2):
        return f"it has {distinct:,} different values in {counted(rows, 'row')}"
    texts = cells.texts.filter(cells.measured).to_pylist()
    if distinct > _FEW_CLASSES and all(map(is_figure, texts)):
        has_fractions = any(re.search(r"[.,]0*[1-9]", text) for text in texts)
        has_tail = distinct > _MANY_CLASSES and (cells.counts <= _RARE_ROWS).mean() > 0.25
        if has_fractions or (has_tail and distinct > rows / 5):
            return f"its {distinct:,} different numbers look continuous"
    return None


def _refusal(cells: Cells, problem: str) -> InputError:
    return InputError(
        f"{cells.table.source}: column {cells.name!r} cannot be the class, as {problem}. "
        f"Name the class with target=. {cells.table.listing()}"
    )
