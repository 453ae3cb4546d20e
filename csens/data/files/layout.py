"""Finding the table among a file's cells: its header, and none of its titles, totals and notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, repeat, zip_longest
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.numeric import is_figure
from csens.data.options import ReadOptions
from csens.data.schema import Schema
from csens.data.spelling import ALWAYS_MISSING, MISSING_MEASUREMENT, PADDING, folded, tidy
from csens.data.table import POSITIONAL, UNNAMED, Table, from_arrow
from csens.errors import InputError, counted, listed

Rows = Sequence[Sequence[str]]

_MARKERS = frozenset(ALWAYS_MISSING + MISSING_MEASUREMENT)
_HEADERLESS_SUFFIXES = (".data", ".dat", ".test")
_SAMPLE_ROWS = 60
_BATCH_ROWS = 10_000
_TOTALS = re.compile(r"(grand )?(sub)?totals?:?|(sum|average|mean|median|count):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """A file's cells as text, before anything is known about the table among them."""

    cells: pa.Table
    rows: np.ndarray
    """Each row's number in the file, from 1."""
    widths: np.ndarray
    """How many cells each row has in the file. Shorter rows are padded with nulls."""
    separator: str | None = None
    originals: pd.DataFrame | None = None

    @classmethod
    def from_rows(cls, numbered_rows: Iterable[tuple[int, Sequence[str | None]]]) -> Self:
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
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        return [tuple((cell or "").strip(PADDING) for cell in row) for row in rows]

    def rows_equal_to(
        self, texts: Iterable[str], first_column: int = 0, among: np.ndarray | None = None
    ) -> np.ndarray:
        """Return a mask of the rows that hold these texts, from `first_column` on."""
        equal = np.ones(len(self.rows), bool) if among is None else among.copy()
        for column, text in zip(self.cells.columns[first_column:], texts, strict=False):
            if not equal.any():
                break
            cells = pc.utf8_trim(column if equal.all() else column.filter(equal), PADDING)
            equal[equal] = pc.equal(cells.fill_null(""), text).to_numpy()
        return equal

    def is_filled(self, column: int, rows: np.ndarray) -> bool:
        """Whether a column has anything in the rows of a mask."""
        parts = rows & (self.rows <= _SAMPLE_ROWS), rows  # The first few nearly always tell.
        return any((part & ~self.rows_equal_to([""], column, part)).any() for part in parts)


def find_table(
    grid: Grid,
    path: Path,
    options: ReadOptions,
    notes: list[str],
    schema: Schema | None,
    is_last: bool = True,
) -> Table:
    """Unless the grid `is_last` in its file, its last rows are neither totals nor notes."""
    is_blank = grid.rows_equal_to(repeat(""))
    included = ~is_blank & (grid.rows > (options.skip or 0))
    _require_rows(path, included)
    head = np.flatnonzero(included)[:_SAMPLE_ROWS]
    sample = grid.texts(head)
    start, has_header = _find_start(path, sample, options, schema)
    included[: head[start]] = False
    if start:
        notes.append(f"Skipped {counted(start, 'row')} above the header; read.skip sets how many.")
    if is_last:
        notes += _exclude_footer(grid, included, len(_used_columns(sample[start:])))
    while totals := is_last and _exclude_totals(grid, included):
        notes += totals
    width = _check_widths(path.name, grid, included, len(schema.columns) if schema else 0)
    names = {i: f"{POSITIONAL}{i + 1}" for i in range(width)}
    if has_header:
        notes += _exclude_header(grid, included, sample[start])
        below = sample[start + 1 : start + 2]
        if not schema and below and set(below[0]) <= {"", "-"}:
            included[head[start + 1]] = False
            notes.append(f"Took the dashes in row {grid.rows[head[start + 1]]} as units.")
        _require_rows(path, included)
        names = {
            i: name or f"{UNNAMED}{i + 1}"
            for i, name in enumerate(map(tidy, sample[start][:width]))
            if name or grid.is_filled(i, included)
        }
    elif options.header is None:
        notes.append(
            f"Found no header, so the columns are {POSITIONAL}1 to {POSITIONAL}{width}; "
            "read.header=true takes the first row as names."
        )
    first, last = np.flatnonzero(included)[[0, -1]]
    # Predictions pasted beside such a file would not line up.
    spanned = slice(head[start], last)
    if schema and (gaps := grid.rows[spanned][is_blank[spanned]].tolist()):
        notes.append(f"Left out {counted(len(gaps), 'empty row')}, at {listed(gaps)}.")
    cells = grid.cells.select(list(names)).rename_columns(list(names.values()))
    cells = cells[first : last + 1] if included[first:last].all() else cells.filter(included)
    if (originals := grid.originals) is not None:
        originals = originals.iloc[included, list(names)].set_axis(cells.column_names, axis=1)
    rows = grid.rows[included]
    table = Table(from_arrow(cells), has_header, path.name, rows, grid.separator, originals)
    table.refuse_repeats(table.names)
    return table


def _require_rows(path: Path, included: np.ndarray) -> None:
    if not included.any():
        raise InputError(f"{path.name} has no rows of data.")


def _find_start(
    path: Path, sample: Rows, options: ReadOptions, schema: Schema | None
) -> tuple[int, bool]:
    """Return the table's first row in the sample, and whether that row is a header."""
    if options.header is False:
        return 0, False
    candidates = sample if options.skip is None else sample[:1]
    names = set(map(folded, schema.names)) if schema else set()
    for i, row in enumerate(candidates if schema else ()):
        if 2 * len(names & set(map(folded, row))) > len(names):
            return i, True
    # Titles and export details do not span the table. An index column often has no name.
    used = _used_columns(sample)
    needed = used[1:] if len(used) > 2 else used
    start = next((i for i, row in enumerate(candidates) if all(row[j] for j in needed)), 0)
    if options.header:
        return start, True
    categories = {name for column in schema.columns for name in column.categories} if schema else ()
    expected = path.suffix.lower() not in _HEADERLESS_SUFFIXES
    if start and _is_header(sample[start:], set(categories), expected):
        return start, True
    # Without a header below them, sparse first rows are not titles.
    if (has_header := _is_header(sample, set(categories), expected)) is None:
        raise InputError(
            f"{path.name} starts with {listed(sample[0])}, which could be names or data. "
            "Set read.header to true or false, or read.skip to pass over a title."
        )
    return 0, has_header


def _is_header(rows: Rows, categories: set[str], expected: bool) -> bool | None:
    """Say whether the first row is unlike those below it, or None if that cannot be told.

    `categories` are values known to be data, and `expected` is the custom of the file's format.
    """
    first, *below = rows
    below = [row for row in below if row != first]  # Joined files repeat their header.
    figures, above_figures, recurring, novel = [], 0, 0, 0
    for i, cell in enumerate(first):
        if cell in _MARKERS:
            continue
        column = [row[i] for row in below if row[i] not in _MARKERS]
        if is_figure(cell):
            figures.append(cell)
        elif cell in column or cell in categories:
            recurring += 1
        elif 2 * sum(map(is_figure, column)) > len(column):
            above_figures += 1
        elif 2 * len(set(column)) <= len(column) > 0:
            novel += 1
    unlike = above_figures + novel
    if unlike and 2 * sum(map(bool, first)) <= len(_used_columns(below)):
        return None  # Too few names for a header: probably a title.
    if not figures:
        is_unclear = not (above_figures or recurring) and novel < len(first)
        return expected if is_unclear else unlike + (expected and unlike > 1) > recurring
    if above_figures and unlike > len(figures) + recurring:
        return True
    if recurring or not expected:
        return False
    if len(figures) > 2 and figures == [str(i) for i in range(len(figures))] and below:
        return True  # What pandas writes for columns without names.
    return (_is_series(figures) or None) if unlike else False


def _used_columns(rows: Rows) -> list[int]:
    columns = enumerate(zip(*rows, strict=True))
    return [i for i, column in columns if 2 * sum(map(bool, column)) >= len(rows)]


def _is_series(figures: list[str]) -> bool:
    """Whether figures run one way, as years and wavelengths do when they name columns."""
    if len(figures) < 3 or not all(text.replace(".", "", 1).isdecimal() for text in figures):
        return False
    steps = [b - a for a, b in pairwise(map(float, figures))]
    return min(steps) > 0 or max(steps) < 0


def _exclude_header(grid: Grid, included: np.ndarray, names: Sequence[str]) -> list[str]:
    """Leave out the header, and the copies of it that joined files have."""
    first = np.argmax(included)
    included[first] = False
    if all(map(is_figure, filter(None, names))):  # A row of data could equal it.
        return [f"Took the numbers in row {grid.rows[first]} as names; read.header decides."]
    copies = grid.rows_equal_to(names, among=included)
    included &= ~copies
    rows = grid.rows[copies].tolist()
    return [f"Left out copies of the header, at {listed(rows)}."] if rows else []


def _exclude_footer(grid: Grid, included: np.ndarray, width: int) -> list[str]:
    """Leave out sparse last rows that start with a word: after a blank row, or as a sentence."""
    tail = np.flatnonzero(included)[2:][-_SAMPLE_ROWS:]
    start = len(included)
    for i in reversed(tail if width > 1 else ()):
        [row] = grid.texts(np.array([i]))
        cells = list(filter(None, row))
        if is_figure(cells[0]) or len(cells) > max(1, min(width - 1, (width + 1) // 2)):
            break
        is_value = grid.rows_equal_to([cells[0]], row.index(cells[0])).sum() > 1
        if is_value or (any(map(is_figure, cells[1:])) and not cells[0].endswith(":")):
            break
        if not included[i - 1] or (len(cells) == 1 and " " in cells[0]) or cells[0].endswith(":"):
            start = i
    rows = grid.rows[start:][included[start:]].tolist()
    included[start:] = False
    return [f"Left out the notes below the table, at {listed(rows)}."] if rows else []


def _exclude_totals(grid: Grid, included: np.ndarray) -> list[str]:
    """Leave out a last row of sums, unless its word is a category that other rows have too."""
    last = np.flatnonzero(included)[-1:]
    [row] = grid.texts(last)
    words = [(i, cell) for i, cell in enumerate(row) if cell and not is_figure(cell)]
    if len(words) != 1 or included.sum() < 3:
        return []
    [(column, word)] = words
    is_total = not any(row[:column]) and _TOTALS.fullmatch(word)
    if not is_total or grid.rows_equal_to([word], column).sum() > 1:
        return []
    included[last] = False
    return [f"Left out row {grid.rows[last[0]]}, which holds totals."]


def _check_widths(file: str, grid: Grid, included: np.ndarray, at_least: int) -> int:
    """Return the table's width, without the empty columns that trailing separators leave."""
    width = usual = int(np.bincount(grid.widths[included]).argmax())
    regular = included & (grid.widths <= usual)
    while width > max(at_least, 1) and not grid.is_filled(width - 1, regular):
        width -= 1
    ragged = included & ((grid.widths < width) | ~grid.rows_equal_to(repeat(""), width))
    if ragged.any():
        first = np.argmax(ragged)
        raise InputError(
            f"{file}, row {grid.rows[first]}: {counted(grid.widths[first], 'cell')} where most "
            f"rows have {usual}, split at {grid.separator!r}. Correct the row, quote text that "
            "holds the separator, or set read.separator or read.skip."
        )
    return width
