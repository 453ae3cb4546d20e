"""What a model knows about its input columns, and how any table maps onto them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api import types as dtypes
from sklearn.utils import check_array

from csens.errors import InputError

Kind = Literal["numeric", "nominal", "date"]
Table: TypeAlias = np.ndarray | pd.DataFrame

UNSEEN = -1.0
"""The code of a category that the schema does not list."""

# A text column with this share of numbers, this many of them distinct, is numeric with typos.
_NUMERIC_SHARE = 0.9
_NUMERIC_VARIETY = 20


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "numeric"
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class Schema:
    """The columns of a training table.

    Another table is matched by name if it has all the names. Failing that it is matched by
    position, unless both have names in text.
    """

    columns: tuple[Column, ...]
    named: bool

    @classmethod
    def infer(cls, X: Any) -> Self:
        table = as_table(X)
        if isinstance(table, np.ndarray):
            return cls(tuple(Column(f"x{i}") for i in range(table.shape[1])), named=False)
        named = all(isinstance(label, str) for label in table.columns)
        names = list(map(str, table.columns))
        _refuse_repeats(names)
        return cls(tuple(_describe(str(label), values) for label, values in table.items()), named)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def nominal(self) -> np.ndarray:
        """Which columns hold categories, shape [columns]."""
        return np.array([column.kind == "nominal" for column in self.columns])

    @cached_property
    def n_categories(self) -> np.ndarray:
        """How many categories each column has, 0 if it is not nominal; shape [columns]."""
        return np.array([len(column.categories) for column in self.columns])

    def codes(self, X: Any, owner: str = "the model") -> np.ndarray:
        """Return `X` as floats of shape [rows, columns], which may share its memory.

        A category becomes its index or `UNSEEN`, a date its days since 1970, a missing value NaN.
        """
        table = self._align(as_table(X), owner)
        if not self.nominal.any() and _is_numeric(table):
            codes = (
                table if isinstance(table, np.ndarray) else table.to_numpy(float, na_value=np.nan)
            )
        else:
            frame = pd.DataFrame(table)
            codes = np.empty(frame.shape, order="F")
            for i, (_, values) in enumerate(frame.items()):
                codes[:, i] = _code(self.columns[i], values)
        if np.isinf(codes).any():
            row, i = np.argwhere(np.isinf(codes))[0]
            raise InputError(f"Column {self.names[i]!r} has an infinite value at position {row}.")
        return codes

    def _align(self, table: Table, owner: str) -> Table:
        if isinstance(table, pd.DataFrame):
            present = list(map(str, table.columns))
            if present == self.names:
                return table
            if not (missing := sorted(set(self.names) - set(present))):
                _refuse_repeats([name for name in present if name in self.names])
                return table.set_axis(present, axis="columns")[self.names]
            if self.named and any(isinstance(label, str) for label in table.columns):
                raise InputError(f"Missing column(s): {', '.join(map(repr, missing))}.")
        if table.shape[1] != len(self.columns):
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.columns)} features as input."
            )
        return table


def as_table(X: Any) -> Table:
    """Return a non-empty float matrix if `X` is a plain array of numbers, else a DataFrame."""
    if isinstance(X, np.ndarray) and type(X) is np.ndarray:
        if X.ndim == 2 and X.size and X.dtype in (np.float32, np.float64):
            return X  # scikit-learn's checks cost more than predicting one row.
    elif hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = X.to_pandas()  # Polars and Arrow tables.
    if isinstance(X, pd.DataFrame):
        if X.empty:
            raise InputError(f"The table has {len(X)} rows and {X.shape[1]} columns.")
        return X
    # NumPy would turn a list that mixes text with NaN into the word "nan".
    dtype = object if isinstance(X, list | tuple) else None
    array = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
    return array.astype(float) if array.dtype.kind in "biuf" else pd.DataFrame(array)


def category_name(value: Any) -> str:
    """Spell a category so that 3, 3.0 and "3" agree: one missing value turns ints into floats."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return str(value)


def _refuse_repeats(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; give each its own name.")


def _is_numeric(table: Table) -> bool:
    return isinstance(table, np.ndarray) or all(kind.kind in "biuf" for kind in table.dtypes)


def _describe(name: str, values: pd.Series) -> Column:
    if isinstance(values.dtype, pd.CategoricalDtype):
        declared = map(category_name, values.dtype.categories.tolist())
        return Column(name, "nominal", tuple(dict.fromkeys(declared)))
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported, found in column {name!r}.")
    if values.dtype.kind in "biufm":
        return Column(name)
    known = values.dropna()
    if dtypes.infer_dtype(known) in ("datetime64", "datetime", "date"):
        return Column(name, "date")
    if known.dtype == object and known.map(lambda cell: isinstance(cell, list | set)).any():
        raise InputError(f"Column {name!r} holds lists; each cell must be one value.")
    numbers = pd.to_numeric(known, errors="coerce")
    has_typos = numbers.notna().mean() >= _NUMERIC_SHARE and numbers.nunique() >= _NUMERIC_VARIETY
    if numbers.notna().all() or has_typos:  # `codes` then names the first typo.
        return Column(name)
    return Column(name, "nominal", tuple(sorted(set(map(category_name, known)))))


def _code(column: Column, values: pd.Series) -> np.ndarray:
    if column.kind == "nominal":
        index = {category: code for code, category in enumerate(column.categories)}
        if isinstance(values.array, pd.Categorical):
            positions, distinct = values.array.codes, values.array.categories
        else:
            positions, distinct = pd.factorize(values)
        codes = [index.get(category_name(value), UNSEEN) for value in distinct.tolist()]
        return np.array([*codes, np.nan]).take(positions)  # pandas marks missing values with -1.
    if column.kind == "date":
        moments = pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True)
        numbers = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    elif values.dtype.kind == "m":
        numbers = values.dt.total_seconds()
    else:
        numbers = pd.to_numeric(values, errors="coerce")
    unreadable = np.flatnonzero(numbers.isna() & values.notna())
    if len(unreadable):
        raise InputError(
            f"Column {column.name!r} is {column.kind}, but has {values.iloc[unreadable[0]]!r} at "
            f"position {unreadable[0]}. Correct it, or train with the column as a pandas category."
        )
    return numbers.to_numpy(float, na_value=np.nan)
