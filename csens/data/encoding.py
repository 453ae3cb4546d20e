"""From a schema's codes to the inputs that members see. Fitted on training rows only."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from csens.limits import MAX_CATEGORIES
from csens.threads import blocks

_MISSING = -2.0  # No category's code, nor the schema's UNSEEN.
_FARTHEST = 1e6  # In standard deviations. Keeps a wild value from overflowing float32.
_BLOCK_CELLS = 2**16
_SORTED_CELLS = 2**23


@dataclass(frozen=True)
class Encoder:
    """Standardised numeric columns, then 0/1 indicators.

    A missing number takes its column's mean. Each category seen in training has an indicator, as
    does "missing" in each column where training had it. Anything else sets no indicator.
    """

    numeric: np.ndarray  # Indices of the numeric columns.
    mean: np.ndarray
    deviation: np.ndarray  # Infinite for a constant column, which then always encodes as 0.
    indicator_columns: np.ndarray
    indicator_codes: np.ndarray

    @classmethod
    def fit(cls, codes: np.ndarray, n_categories: np.ndarray) -> Self:
        nominal = n_categories > 0
        numeric = np.flatnonzero(~nominal)
        mean, deviation = _moments(codes[:, numeric] if nominal.any() else codes)
        indicators = [(column, _MISSING) for column in np.flatnonzero(np.isnan(codes).any(axis=0))]
        for column in np.flatnonzero(nominal):
            values = codes[:, column]
            seen, counts = np.unique(values[values >= 0], return_counts=True)
            commonest = np.sort(np.argsort(-counts, kind="stable")[:MAX_CATEGORIES])
            indicators += [(column, code) for code in seen[commonest]]
        columns, values = np.array(indicators).reshape(-1, 2).T
        return cls(numeric, mean, deviation, columns.astype(np.int64), values.copy())

    @property
    def n_inputs(self) -> int:
        return len(self.numeric) + len(self.indicator_columns)

    @property
    def n_categories(self) -> np.ndarray:
        """Of each input. All are numbers."""
        return np.zeros(self.n_inputs, int)

    def transform(self, codes: np.ndarray, dtype: type) -> np.ndarray:
        """Encode [rows, columns] as [rows, n_inputs]."""
        inputs: np.ndarray = np.empty((len(codes), self.n_inputs), dtype)
        n_numeric = len(self.numeric)
        for rows in blocks(len(codes), _BLOCK_CELLS // self.n_inputs):
            block = codes[rows]
            numbers = block if n_numeric == block.shape[1] else block[:, self.numeric]
            with np.errstate(over="ignore", invalid="ignore"):
                scores = (numbers - self.mean) / self.deviation
            scores[np.isnan(scores)] = 0
            inputs[rows, :n_numeric] = scores.clip(-_FARTHEST, _FARTHEST, out=scores)
            if len(self.indicator_columns):
                values = block[:, self.indicator_columns]
                values[np.isnan(values)] = _MISSING
                inputs[rows, n_numeric:] = values == self.indicator_codes
        return inputs


class RobustEncoder(Encoder):
    """With the median and the interquartile range, which outliers do not move, in their place."""

    @classmethod
    def fit(cls, codes: np.ndarray, n_categories: np.ndarray) -> Self:
        plain = super().fit(codes, n_categories)
        low, median, high = quantiles(codes, np.array([0.25, 0.5, 0.75]))[:, plain.numeric]
        with np.errstate(over="ignore"):
            spread = high.astype(float) - low
        usable = np.isfinite(spread) & (spread > 0)
        deviation = np.where(usable, spread, plain.deviation)
        return replace(plain, mean=np.nan_to_num(median).astype(float), deviation=deviation)


@dataclass(frozen=True)
class Verbatim:
    """No encoding, for members that take categories and missing values as they are."""

    n_categories: np.ndarray

    @classmethod
    def fit(cls, codes: np.ndarray, n_categories: np.ndarray) -> Self:
        return cls(n_categories)

    @property
    def n_inputs(self) -> int:
        return len(self.n_categories)

    def transform(self, codes: np.ndarray, dtype: type) -> np.ndarray:
        return np.array(codes, dtype, order="C")


def quantiles(numbers: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Each column's known value nearest to each level, [levels, columns]; NaN if it has none.

    `np.nanquantile` loops over the columns in Python, and warns of empty ones.
    """
    parts = []
    for columns in blocks(numbers.shape[1], _SORTED_CELLS // len(numbers)):
        ordered = np.sort(np.ascontiguousarray(numbers[:, columns].T))
        last = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True) - 1
        parts.append(np.take_along_axis(ordered, np.rint(levels * last).astype(int), axis=1))
    return np.concatenate(parts).T


def _moments(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation over its known values."""
    low, high = (extreme.reduce(numbers).astype(float) for extreme in (np.fmin, np.fmax))
    varies = low < high
    # On a scale of -1 to 1, squares neither overflow nor cancel.
    middle = np.nan_to_num(low / 2 + high / 2)
    unit = np.where(varies, high / 2 - low / 2, 1)
    count, total, squares = np.zeros((3, numbers.shape[1]))
    for rows in blocks(len(numbers), _BLOCK_CELLS // max(1, numbers.shape[1])):
        scaled = (numbers[rows] - middle) / unit
        missing = np.isnan(scaled)
        scaled[missing] = 0
        count += len(scaled) - np.count_nonzero(missing, axis=0)
        total += scaled.sum(axis=0)
        squares += np.einsum("ij,ij->j", scaled, scaled)
    mean = total / np.maximum(count, 1)
    variance = squares / np.maximum(count, 1) - mean**2
    return middle + mean * unit, np.where(varies, np.sqrt(variance.clip(0)) * unit, np.inf)
