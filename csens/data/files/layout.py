"""Finding the table in a grid: below any title, above any totals, and without blank rows."""

import re
from collections import Counter
from itertools import repeat
from pathlib import Path

import numpy as np

from csens.data.files import header
from csens.data.files.formats import read_grid
from csens.data.files.grid import Grid
from csens.data.files.numeric import is_figure
from csens.data.files.spelling import tidy
from csens.data.files.table import Table
from csens.data.files.wording import counted, listed
from csens.data.options import ReadOptions
from csens.data.schema import Schema
from csens.errors import InputError

POSITIONAL = "column_"
"""Starts the names of a file without a header, which go on with the column's number."""
UNNAMED = "unnamed_"
"""Likewise for a column that the header leaves blank."""

_HEADERLESS_SUFFIXES = (".data", ".dat", ".test")
_SAMPLE_ROWS = 60
_TOTALS = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def read_table(path: Path, options: ReadOptions, schema: Schema | None = None) -> Table:
    """Find a file's table. A model's `schema` helps where the file is too short to tell."""
    grid = read_grid(path, options)
    notes = list(grid.notes)
    included = ~grid.rows_equal_to(repeat(""))
    _require_rows(path.name, included)
    blank = grid.rows[~included]
    names = grid.names
    if names is None:
        included &= grid.rows > (options.skip or 0)
        _require_rows(path.name, included)
        head = np.flatnonzero(included)[:_SAMPLE_ROWS]
        sample = grid.texts(head)
        start, has_header = _find_start(path, sample, options, schema)
        included[: head[start]] = False
        if start:
            notes.append(
                f"Skipped {counted(start, 'row')} above the header; read.skip sets how many."
            )
        names = sample[start] if has_header else None
    notes += _exclude_totals(grid, included)
    width = _check_widths(path.name, grid, included, len(schema.columns) if schema else 0)
    if names is None:
        columns = {f"{POSITIONAL}{i + 1}": i for i in range(width)}
        if options.header is None:
            notes.append(
                f"Found no header, so the columns are {POSITIONAL}1 to {POSITIONAL}{width}; "
                "read.header=true takes the first row as names."
            )
    else:
        if grid.names is None:
            notes += _exclude_header(grid, included, names)
        _require_rows(path.name, included)
        columns = _name_columns(path.name, grid, included, names[:width])
    first, last = grid.rows[included][[0, -1]]
    # Predictions pasted beside such a file would not line up.
    if schema and (gaps := blank[(first < blank) & (blank < last)].tolist()):
        notes.append(f"Left out {counted(len(gaps), 'empty row')}, at {listed(gaps)}.")
    return Table(path.name, grid, columns, included, names is not None, options, tuple(notes))


def _require_rows(file: str, included: np.ndarray) -> None:
    if not included.any():
        raise InputError(f"{file} has no rows of data.")


def _find_start(
    path: Path, sample: header.Rows, options: ReadOptions, schema: Schema | None
) -> tuple[int, bool]:
    """Return the table's first row in the sample, and whether that row is a header."""
    if options.header is False:
        return 0, False
    may_skip = options.skip is None
    if (
        schema
        and (start := header.row_naming(schema, sample if may_skip else sample[:1])) is not None
    ):
        return start, True
    start = header.first_full_row(sample) if may_skip else 0
    if options.header:
        return start, True
    categories = (
        frozenset(c for column in schema.columns for c in column.categories)
        if schema
        else frozenset()
    )
    expected = path.suffix.lower() not in _HEADERLESS_SUFFIXES
    if start and header.is_header(sample[start:], categories, expected=expected):
        return start, True
    # Without a header below them, sparse first rows are not titles.
    has_header = header.is_header(sample, categories, expected=expected)
    if has_header is None:
        raise InputError(
            f"{path.name} starts with {listed(sample[0])}, which could be names or data. "
            "Set read.header to true or false, or read.skip to pass over a title."
        )
    return 0, has_header


def _exclude_header(grid: Grid, included: np.ndarray, names: tuple[str, ...]) -> list[str]:
    """Leave out the header, and the copies of it that joined files have."""
    first = np.argmax(included)
    included[first] = False
    if all(map(is_figure, filter(None, names))):  # A row of data could equal it.
        return [f"Took the numbers in row {grid.rows[first]} as names; read.header decides."]
    copies = included & grid.rows_equal_to(names)
    included &= ~copies
    rows = grid.rows[copies].tolist()
    return [f"Left out copies of the header, at {listed(rows)}."] if rows else []


def _exclude_totals(grid: Grid, included: np.ndarray) -> list[str]:
    """Leave out a last row of sums, unless its word is a category that other rows have too."""
    last = np.flatnonzero(included)[-1:]
    [row] = grid.texts(last)
    words = [(i, cell) for i, cell in enumerate(row) if cell and not is_figure(cell)]
    if len(words) != 1 or included.sum() < 3:
        return []
    [(column, word)] = words
    if (
        any(row[:column])
        or not _TOTALS.fullmatch(word)
        or grid.rows_equal_to([word], column).sum() > 1
    ):
        return []
    included[last] = False
    return [f"Left out row {grid.rows[last[0]]}, which holds totals."]


def _check_widths(file: str, grid: Grid, included: np.ndarray, at_least: int) -> int:
    """Return the table's width, without the empty columns that trailing separators leave."""
    usual = int(np.bincount(grid.widths[included]).argmax())
    regular = included & (grid.widths <= usual)
    width = usual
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


def _name_columns(
    file: str, grid: Grid, included: np.ndarray, names: tuple[str, ...]
) -> dict[str, int]:
    named = [
        (name or f"{UNNAMED}{i + 1}", i)
        for i, name in enumerate(map(tidy, names))
        if name or grid.is_filled(i, included)
    ]
    for name, count in Counter(name for name, _ in named).items():
        if count > 1:
            raise InputError(
                f"{file} has {count} columns named {name!r}. Rename them, or set read.skip or "
                "read.header=false if that row is not the header."
            )
    return dict(named)
