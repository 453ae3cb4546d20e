"""Ordering a node's rows by a column in linear time, from ranks that are computed once."""

from typing import NamedTuple

import numpy as np

from csens.compiling import subroutine

# A key is a rank above a position in the sample, so one array sorts both.
POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1

_DIGIT_BITS = 8
_DIGIT_MASK = (1 << _DIGIT_BITS) - 1
_FEW_KEYS = 32


class Ranking(NamedTuple):
    ranks: np.ndarray
    """Each value's index into `levels`, -1 where missing. Shape [columns, rows]."""
    levels: np.ndarray
    """Each column's distinct values in ascending order, then padding. Shape [columns, rows]."""


@subroutine
def rank(values: np.ndarray, order: np.ndarray) -> Ranking:
    """`order` sorts each column of `values` [columns, rows], with missing values last."""
    ranks, levels = np.empty(values.shape, np.int32), np.empty(values.shape, np.float64)
    for column in range(len(values)):
        level = -1
        for row in order[column]:
            value = values[column, row]
            if np.isnan(value):
                level = -1
            elif level < 0 or value > levels[column, level]:
                level += 1
                levels[column, level] = value
            ranks[column, row] = level
    return Ranking(ranks, levels)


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
