"""A table found in a file: named columns of cells that are not yet parsed."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from csens.data.files.cells import ALWAYS_MISSING, Cells, without
from csens.data.files.grid import Grid, trimmed
from csens.data.files.numeric import Notation
from csens.data.files.spelling import folded, tidy
from csens.data.files.wording import listed
from csens.data.options import ReadOptions
from csens.errors import InputError

_LISTED_COLUMNS = 60
_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class Table:
    file: str
    grid: Grid
    columns: dict[str, int]
    """Each column's name, and its position in the grid."""
    included: np.ndarray
    """A mask of the grid's rows. Filtering a column at a time spares a copy of the file."""
    has_header: bool
    options: ReadOptions
    notes: tuple[str, ...]

    @cached_property
    def rows(self) -> np.ndarray:
        return self.grid.rows[self.included]

    @cached_property
    def notation(self) -> Notation:
        sample = self.grid.texts(np.flatnonzero(self.included)[:_SAMPLE_ROWS])
        texts = (text for row in sample for text in row)
        return Notation.infer(texts, self.grid.separator, self.options.decimal)

    def only(self, chosen: np.ndarray) -> Self:
        included = self.included.copy()
        included[included] = chosen
        return replace(self, included=included)

    def cells(self, name: str) -> Cells:
        values = self.grid.cells.column(self.columns[name]).filter(self.included)
        if values.type == pa.string() or self.options.missing:
            values = without(trimmed(values), self._missing_markers)
        return Cells(self.file, name, values, self.rows)

    def as_written(self) -> pd.DataFrame:
        positions = list(self.columns.values())
        if self.grid.originals is None:
            cells = self.grid.cells.select(positions).filter(self.included)
            frame = cells.to_pandas(types_mapper=pd.ArrowDtype)
        else:
            frame = self.grid.originals.iloc[self.included, positions]
            frame = frame.mask(frame == "").infer_objects().reset_index(drop=True)
        return frame.set_axis(list(self.columns), axis="columns")

    def find(self, name: str) -> str | None:
        """Return the one column that a name can mean, if there is one."""
        return tidy(name) if tidy(name) in self.columns else self._by_folded_name.get(folded(name))

    def resolve(self, reference: str, option: str) -> str:
        """Return the column that an option gives by name, or by number from 1."""
        name = self.find(reference)
        if name is None and reference.isdecimal() and 0 < int(reference) <= len(self.columns):
            name = list(self.columns)[int(reference) - 1]
        if name is None:
            raise InputError(f"{option}: {self.file} has no column {reference!r}. {self.listing()}")
        return name

    def named_in(self, option: str) -> set[str]:
        return {self.resolve(name, f"read.{option}") for name in getattr(self.options, option)}

    def listing(self) -> str:
        return f"The columns are {listed(list(self.columns), _LISTED_COLUMNS)}."

    @cached_property
    def _missing_markers(self) -> pa.Array:
        """A marker such as -999 also covers -999.0, as a column of floats spells it."""
        given = self.options.missing
        padded = [marker + zeros for marker in given for zeros in (".0", ".00", ",0", ",00")]
        return pa.array([*ALWAYS_MISSING, *given, *padded])

    @cached_property
    def _by_folded_name(self) -> dict[str, str]:
        counts = Counter(map(folded, self.columns))
        return {folded(name): name for name in self.columns if counts[folded(name)] == 1}
