"""Checking what comes with a table's rows: labels and weights."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types as dtypes
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from csens.errors import InputError


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, in the labels' own type, and each row's index into them."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    labels = column_or_1d(unboxed(y), warn=True)
    if len(labels) != n_rows:
        raise InputError(f"X has {n_rows} rows, but y has {len(labels)} labels.")
    if missing := int(pd.isna(labels).sum()):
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
    if labels.dtype == object and dtypes.infer_dtype(labels.ravel(), False) in (
        "boolean",
        "integer",
    ):
        return np.array(labels.tolist())
    return labels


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
