"""Ordering a node's rows by a column in linear time, from ranks that are computed once."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import subroutine
from csens.c45.samples import Table
from csens.errors import InputError

# A key is a rank above a position in the sample, so one array sorts both.
POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1

_DIGIT_BITS = 8
_DIGIT_MASK = (1 << _DIGIT_BITS) - 1
_FEW_KEYS = 32


class Ranking(NamedTuple):
    ranks: np.ndarray
    """Each value's category or index into `levels`, -1 where missing. Shape [columns, rows]."""
    levels: np.ndarray
    """A numeric column's distinct values, ascending, then padding. Shape [columns, rows]."""


@subroutine
def rank(table: Table, orders: np.ndarray) -> Ranking:
    """`orders` [numeric columns, rows] sorts each numeric column, with missing values last."""
    shape = table.values.shape
    ranking = Ranking(np.empty(shape, np.int32), np.empty(shape, np.float64))
    n_numeric = 0
    for column, n_categories in enumerate(table.n_categories):
        values, ranks = table.values[column], ranking.ranks[column]
        if n_categories:
            _rank_categories(values, n_categories, ranks)
        else:
            _rank_numbers(values, orders[n_numeric], ranks, ranking.levels[column])
            n_numeric += 1
    return ranking


@subroutine
def _rank_categories(values: np.ndarray, n_categories: int, ranks: np.ndarray) -> None:
    wrong = False
    for row in range(len(values)):
        value = values[row]
        wrong |= (value < 0) | (value >= n_categories) | (value > np.floor(value))
        ranks[row] = -1.0 if np.isnan(value) else value
    if wrong:
        raise InputError("A nominal column holds a code that is not one of its category indices.")


@subroutine
def _rank_numbers(
    values: np.ndarray, order: np.ndarray, ranks: np.ndarray, levels: np.ndarray
) -> None:
    level = -1
    for row in order:
        if np.isnan(values[row]):
            level = -1
        elif level < 0 or values[row] > levels[level]:
            level += 1
            levels[level] = values[row]
        ranks[row] = level


@subroutine
def sort_keys(keys: np.ndarray, spare: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Sort by rank and return the result, in `keys` or `spare`. `starts` comes from `buckets`."""
    if len(keys) <= _FEW_KEYS:
        for i in range(1, len(keys)):
            key = keys[i]
            while i > 0 and keys[i - 1] > key:
                keys[i] = keys[i - 1]
                i -= 1
            keys[i] = key
        return keys

    used_bits = 0
    for i in range(len(keys)):
        used_bits |= keys[i]
    for shift in range(POSITION_BITS, 64, _DIGIT_BITS):
        if used_bits >> shift == 0:
            break
        n_digits = min(used_bits >> shift, _DIGIT_MASK) + 1
        starts[:n_digits] = 0
        for i in range(len(keys)):
            starts[keys[i] >> shift & _DIGIT_MASK] += 1
        start = 0
        for digit in range(n_digits):
            starts[digit], start = start, start + starts[digit]
        for i in range(len(keys)):
            digit = keys[i] >> shift & _DIGIT_MASK
            spare[starts[digit]] = keys[i]
            starts[digit] += 1
        keys, spare = spare, keys
    return keys


@subroutine
def buckets() -> np.ndarray:
    return np.empty(1 << _DIGIT_BITS, np.int64)
