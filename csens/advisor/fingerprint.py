"""Recognising a data set by its content."""

import zlib

import numpy as np
import pandas as pd
from pandas.util import hash_array

from csens.data.problem import Problem


def column_marks(problem: Problem) -> list[str]:
    """A checksum of each varying column's values against the classes, sorted.

    Tables that share one hold the same cases. It ignores the order of rows, the names of columns
    and classes, and whether numbers were read as categories.
    """
    class_sizes = np.bincount(problem.y)[problem.y]
    class_marks = hash_array(class_sizes) | np.uint64(1)
    marks = set()
    for column, codes in zip(problem.schema.columns, problem.codes.T, strict=True):
        with np.errstate(over="ignore"):
            values = _as_numbers(codes, column.categories).astype(np.float32)
        bits = (np.nan_to_num(values, nan=-np.inf) + np.float32(0)).view(np.uint32)  # −0 is 0.
        if bits.min() < bits.max():
            marks.add(f"{(hash_array(bits) * class_marks).sum() >> np.uint64(24):010x}")
    return sorted(marks)


def _as_numbers(codes: np.ndarray, categories: tuple[str, ...]) -> np.ndarray:
    if not categories:
        return codes
    numbers = pd.to_numeric(np.array(categories, object), errors="coerce")
    checksums = [zlib.crc32(name.encode(errors="replace")) for name in categories]
    by_code = np.append(np.where(np.isnan(numbers), checksums, numbers), np.nan)
    return by_code[np.nan_to_num(codes, nan=-1).astype(int)]
