"""A file's cells, before anything is known about the table among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.files.spelling import PADDING

Row = Sequence[str | None]

_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class Grid:
    cells: pa.Table
    """Text, except in the numeric columns of a format that declares its types."""
    rows: np.ndarray
    """Each row's number in the file, from 1."""
    widths: np.ndarray
    """How many cells each row has in the file. Shorter rows are padded with nulls."""
    separator: str | None = None
    names: tuple[str, ...] | None = None
    """The column names, where the format keeps them apart from the cells."""
    nominal: frozenset[str] = frozenset()
    """The columns that the file declares to be categories."""
    originals: pd.DataFrame | None = None
    """A sheet's cells in their own types, which may differ within a column."""
    notes: tuple[str, ...] = ()

    @classmethod
    def from_rows(cls, numbered_rows: Iterable[tuple[int, Row]]) -> Self:
        """Gather rows in batches, because Python's strings take ten times the room of Arrow's."""
        remaining = iter(numbered_rows)
        tables, numbers, widths = [pa.table({})], [], []
        while batch := list(islice(remaining, _BATCH_ROWS)):
            numbers += [number for number, _ in batch]
            widths += [len(row) for _, row in batch]
            columns = enumerate(zip_longest(*(row or [None] for _, row in batch)))
            tables.append(pa.table({str(i): pa.array(cells, pa.string()) for i, cells in columns}))
        cells = pa.concat_tables(tables, promote_options="default")
        return cls(cells, np.array(numbers, int), np.array(widths, int))

    def texts(self, positions: np.ndarray) -> list[tuple[str, ...]]:
        """Return a few neighbouring rows as trimmed text."""
        span = self.cells.slice(positions[0], positions[-1] - positions[0] + 1)
        columns = span.take(positions - positions[0]).columns
        return list(zip(*(trimmed(column).to_pylist() for column in columns), strict=True))

    def rows_equal_to(self, texts: Iterable[str], first_column: int = 0) -> np.ndarray:
        """Return a mask of the rows that hold these texts, from `first_column` on."""
        equal = np.ones(len(self.rows), bool)
        for column, text in zip(self.cells.columns[first_column:], texts, strict=False):
            if not equal.any():
                break
            equal[equal] = _holds(column.filter(equal), text).to_numpy()
        return equal

    def is_filled(self, column: int, rows: np.ndarray) -> bool:
        """Whether a column has anything in the rows of a mask."""
        return pc.all(_holds(self.cells[column].filter(rows), "")).as_py() is False


def _holds(column: pa.ChunkedArray, text: str) -> pa.ChunkedArray:
    if not text and column.type != pa.string():  # Spares spelling out stored numbers.
        return column.is_null()
    return pc.equal(trimmed(column), text)


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim(column.cast(pa.string()), PADDING).fill_null("")
