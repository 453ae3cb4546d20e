"""What a model remembers of its training table, and how new rows are read through that."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from csens._runtime.threads import blocks, map_in_threads, thread_count
from csens.data.categories import UNSEEN, match_categories
from csens.data.columns import Cells, Column
from csens.data.dates import as_moments, read_dates
from csens.data.dependence import Dependence
from csens.data.encoding import extremes
from csens.data.numeric import read_numbers
from csens.data.options import AUTOMATIC, ReadOptions
from csens.data.table import POSITIONAL, Table, as_table, from_array
from csens.errors import InputError, WarningNote, counted, listed

_PARSERS = {"numeric": read_numbers, "date": read_dates, "nominal": match_categories}
_ROWS_WORTH_THREADS = 10_000
_SAMPLE_ROWS = 200
_LARGEST = np.finfo(float).max
_FEWEST_ROWS_TO_COMPARE = 20


@dataclass(frozen=True)
class Schema:
    """The columns of a training table."""

    columns: tuple[Column, ...]
    """Those that the model uses."""
    named: bool
    inputs: tuple[str, ...] = ()
    """The names of all columns but the class, including those that were left out."""
    options: ReadOptions = AUTOMATIC
    """The overrides that hold for new rows too."""
    notes: tuple[str, ...] = ()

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

    def read(
        self, X: Any, options: ReadOptions = AUTOMATIC, owner: str = "the model"
    ) -> "CodedTable":
        """Read new rows as the training table was written, and note what does not fit it."""
        if isinstance(X, CodedTable):
            return X
        table, options = as_table(X), options._with_notation_of(self.options)
        notes: list[str] = []
        written: list[Column] = []
        are_plain = self._takes_plain_numbers and not options.missing
        if isinstance(table, np.ndarray) and are_plain and table.shape[1] == len(self.columns):
            return CodedTable(self, table, tuple(self._misfits(table)))
        table = from_array(table) if isinstance(table, np.ndarray) else table
        positions = self._locate(table, options, owner, notes)
        is_whole_table = positions == list(range(len(table.names)))
        if are_plain and is_whole_table and all(t.kind in "biuf" for t in table.frame.dtypes):
            codes = table.frame.to_numpy(float, na_value=np.nan)
        else:
            codes, written, remarks = read_columns(
                table,
                lambda i, notes: self._parse(table, positions[i], i, options, notes),
                range(len(positions)),
            )
            notes += remarks
        if table.rows is not None:
            if unused := [name for i, name in enumerate(table.names) if i not in positions]:
                notes.append(f"The model does not use {listed(unused)}.")
            if rows := table.rows[np.isnan(codes).all(axis=1)].tolist():
                where = f"{counted(len(rows), 'row')}, at {listed(rows)}"
                notes.append(f"The model has nothing to go on in {where}.")
        return CodedTable(self, codes, (*self._misfits(codes), *notes), written=tuple(written))

    def _parse(
        self, table: Table, position: int, i: int, options: ReadOptions, notes: list[str]
    ) -> tuple[np.ndarray, Column]:
        column = self.columns[i]
        return _PARSERS[column.kind](Cells(table, position, options), column, notes)

    def _locate(
        self, table: Table, options: ReadOptions, owner: str, notes: list[str]
    ) -> list[int]:
        """Return the table's column for each of the model's: by name, or else by position."""
        table.refuse_repeats(self.names)
        found = [table.find(name) for name in self.names]
        is_file = table.rows is not None
        dropped = table.listed_in(options, "drop") if is_file and not table.named else set()
        by_name = [position for position in found if position is not None]
        if len(set(by_name)) == len(found) and not dropped and (table.named or is_file):
            return by_name
        if table.named and self.named and not all(map(_is_positional, self.names)):
            missing = [
                name
                for name, position in zip(self.names, found, strict=True)
                if name not in table.names and (position is None or found.count(position) > 1)
            ]
            raise InputError(
                f"Missing columns: {table.source} lacks the model's column(s) {listed(missing)}. "
                + table.listing()
            )
        if not is_file and len(set(by_name)) == len(found) and table.names[0].isdecimal():
            return by_name  # A DataFrame's columns may be numbered, and in any order.
        return self._by_position(table, options, owner, notes)

    def _by_position(
        self, table: Table, options: ReadOptions, owner: str, notes: list[str]
    ) -> list[int]:
        """Take the training table's columns, or just those in use. A file may add one at an end."""
        is_file = table.rows is not None
        dropped = table.listed_in(options, "drop") if is_file else set()
        rest = [i for i in range(len(table.names)) if i not in dropped]
        layouts = [
            [given[names.index(name)] for name in self.names]
            for given in ([rest, rest[1:], rest[:-1]] if is_file else [rest])
            for names in (self.names, self.inputs)
            if len(given) == len(names) and (given is rest or len(rest) != len(self.names))
        ]
        layouts = list(map(list, dict.fromkeys(map(tuple, layouts))))
        if len(layouts) > 1:
            layouts = [positions for positions in layouts if self._fits(table, positions, options)]
        if len(layouts) == 1:
            notes += ["Matched the columns to the model's by position."] * is_file
            return layouts[0]
        if is_file:
            raise InputError(
                f"{table.source} has {counted(len(rest), 'column')} to match by position, and the "
                f"model takes {len(self.names)}: {listed(self.names)}. Add a header with those "
                "names, or list the other columns' numbers in read.drop."
            )
        raise InputError(
            f"X has {len(rest)} features, but {owner} is expecting {len(self.inputs)} features "
            "as input."
        )

    def _fits(self, table: Table, positions: list[int], options: ReadOptions) -> bool:
        try:
            parsed = [self._parse(table, at, i, options, []) for i, at in enumerate(positions)]
        except InputError:
            return False
        return not any(own.categories and (codes == UNSEEN).all() for codes, own in parsed)

    def _misfits(self, codes: np.ndarray) -> list[str]:
        """Warn of the columns that are unlike those of training."""
        lowest, highest, usual_low, usual_high, gap_share = self._ranges
        if len(codes) < _FEWEST_ROWS_TO_COMPARE and ((lowest <= codes) & (codes <= highest)).all():
            return []  # Keeps the answer for one row quick.
        low, high = _extremes(self.columns, codes)
        is_far = (low < lowest) | (high > highest)
        sample = _sampled(codes)
        n_gaps = np.isnan(sample).sum(axis=0)
        if (n_known := len(sample) - n_gaps).max() >= _FEWEST_ROWS_TO_COMPARE:
            n_odd = ((sample < usual_low) | (sample > usual_high)).sum(axis=0)
            is_far |= (n_odd > 0.9 * n_known) & (n_known >= _FEWEST_ROWS_TO_COMPARE)
        notes: list[str] = []
        if is_far.any():
            i = int(is_far.argmax())
            first = self.columns[i]
            notes.append(
                f"{self._listed(is_far)}: values far from those of training. {first.name!r} runs "
                f"{first.span((low[i], high[i]))} here, and {first.span(first.limits)} in training."
            )
        if n_gaps.any():
            is_empty = (
                (n_gaps > len(sample) * (1 + gap_share) / 2)
                & (gap_share**n_gaps < 0.01)
                & (gap_share < 0.5)
            )
            if is_empty.any():
                share = f"{(n_gaps / len(sample))[is_empty].min():.0%} of the rows"
                notes.append(f"{self._listed(is_empty)}: empty in {share}, unlike in training.")
        return list(map(WarningNote, notes))

    def _listed(self, chosen: np.ndarray) -> str:
        return listed([self.names[i] for i in np.flatnonzero(chosen)], limit=20)

    @cached_property
    def _takes_plain_numbers(self) -> bool:
        return all(
            column.kind == "numeric" and column.unit not in ("%", "s") and column.thousands != "."
            for column in self.columns
        )

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, ...]:
        """Each column's bounds for one value and for most, and its share of gaps, or NaN."""
        unknown = np.nan, np.nan
        low, high, usual_low, usual_high, gap_share = np.array([
            # New dates are expected to follow the old.
            (*(c.limits or unknown), *((c.kind != "date" and c.usual) or unknown), c.gap_share)
            for c in self.columns
        ], float).T  # fmt: skip
        with np.errstate(over="ignore", invalid="ignore"):
            span = np.where(low < high, high - low, np.nan)
            # A quantity that stays well above 0 falls far when its unit or its thousands are lost.
            fallen = np.select([low > span / 5, low >= 1000], [low / 10, low / 100], np.nan)
            lowest, highest = np.fmax(low - 2 * span, fallen), high + 2 * span
            usual = np.where(low < high, [usual_low, usual_high], np.nan)
        return np.fmax(lowest, -_LARGEST), np.fmin(highest, _LARGEST), *usual, gap_share


@dataclass(frozen=True)
class CodedTable:
    """A table as numbers: a category's index or UNSEEN, a date's days since 1970, NaN for a gap."""

    schema: Schema
    codes: np.ndarray
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, a sentence each."""
    dependence: Dependence = field(default_factory=Dependence)
    written: tuple[Column, ...] = field(default=(), kw_only=True)
    """For new rows that had to be parsed, how each column was written in them."""

    @cached_property
    def features(self) -> pd.DataFrame:
        """The columns in use, as floats, pandas categories and datetimes."""
        columns = {}
        for column, values in zip(self.schema.columns, self.codes.T, strict=True):
            if column.kind == "nominal":
                codes = np.nan_to_num(values, nan=UNSEEN).astype(int)
                values = pd.Categorical.from_codes(codes, pd.Index(column.categories, dtype=str))
            columns[column.name] = as_moments(values) if column.kind == "date" else values
        return pd.DataFrame(columns, copy=False)


def read_columns(
    table: Table,
    read: Callable[[int, list[str]], tuple[np.ndarray, Column] | None],
    items: Sequence[int],
) -> tuple[np.ndarray, list[Column], list[str]]:
    """Gather the codes, columns and notes that `read` gives for each item."""
    codes = np.empty((len(table.frame), len(items)), order="F")
    notes: list[list[str]] = [[] for _ in items]

    def fill(i: int) -> Column | None:
        codes[:, i], column = read(items[i], notes[i]) or (np.nan, None)
        return column

    n_threads = thread_count(None) if len(codes) > _ROWS_WORTH_THREADS else 1
    columns = map_in_threads(fill, range(len(items)), n_threads)
    if None in columns:
        codes = codes[:, [column is not None for column in columns]]
    return codes, list(filter(None, columns)), [note for own in notes for note in own]


def with_ranges(columns: Sequence[Column], codes: np.ndarray) -> tuple[Column, ...]:
    """Add what each column's values were like."""
    limits = np.array(_extremes(columns, codes)).T.tolist()
    sample = np.sort(_sampled(codes), axis=0)
    n_known = np.count_nonzero(~np.isnan(sample), axis=0)
    places = np.rint([[0.01], [0.99]] * (n_known - 1)).astype(int)
    usual = np.take_along_axis(sample, places, axis=0).T.tolist()
    gap_shares = (1 - n_known / len(sample)).tolist()
    for i, column in enumerate(columns):
        if column.kind == "nominal":  # For these, a single gap matters.
            column.gap_share = float(np.isnan(codes[:, i]).mean())
        elif gap_shares[i] < 1:
            column.limits, column.usual = tuple(limits[i]), tuple(usual[i])
            column.gap_share = gap_shares[i]
    return tuple(columns)


def _extremes(columns: Sequence[Column], codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_threads = thread_count(None) if len(codes) > _ROWS_WORTH_THREADS else 1
    parts = (codes[rows] for rows in blocks(len(codes), -(-len(codes) // n_threads)))
    ends = np.concatenate(map_in_threads(extremes, parts, n_threads))
    low, high = np.fmin.reduce(ends), np.fmax.reduce(ends)
    if np.isinf(low).any() or np.isinf(high).any():
        row, i = np.argwhere(np.isinf(codes))[0]
        raise InputError(f"Column {columns[i].name!r} has an infinite value at position {row}.")
    return low, high


def _sampled(codes: np.ndarray) -> np.ndarray:
    return codes[:: 1 + len(codes) // _SAMPLE_ROWS]


def _is_positional(name: str) -> bool:
    """Model format 1 calls a headerless file's columns named."""
    return re.fullmatch(rf"{POSITIONAL}\d+", name) is not None
