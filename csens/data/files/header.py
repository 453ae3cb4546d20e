"""Deciding which of a file's first rows, if any, names the columns."""

from collections.abc import Sequence
from itertools import pairwise

from csens.data.files.cells import ALWAYS_MISSING, MISSING_MEASUREMENT
from csens.data.files.numeric import is_figure
from csens.data.files.spelling import folded
from csens.data.schema import Schema

Rows = Sequence[Sequence[str]]

_MARKERS = frozenset(ALWAYS_MISSING + MISSING_MEASUREMENT)


def row_naming(schema: Schema, rows: Rows) -> int | None:
    """Return the first row that holds most of a model's column names."""
    names = set(map(folded, schema.names))
    matches = (i for i, row in enumerate(rows) if 2 * len(names & {*map(folded, row)}) > len(names))
    return next(matches, None)


def first_full_row(rows: Rows) -> int:
    """Return the first row that spans the table, as titles and export details do not."""
    used = _used_columns(rows)
    needed = used[1:] if len(used) > 2 else used  # An index column often has no name.
    return next((i for i, row in enumerate(rows) if all(row[column] for column in needed)), 0)


def is_header(rows: Rows, categories: frozenset[str], *, expected: bool) -> bool | None:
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
        return (
            expected
            if not (above_figures or recurring) and novel < len(first)
            else unlike > recurring
        )
    if above_figures and unlike > len(figures) + recurring:
        return True
    if recurring or not expected:
        return False
    if len(figures) > 2 and figures == [str(i) for i in range(len(figures))] and below:
        return True  # What pandas writes for columns without names.
    if not unlike:
        return False
    return True if _is_series(figures) else None


def _used_columns(rows: Rows) -> list[int]:
    columns = enumerate(zip(*rows, strict=True))
    return [i for i, column in columns if 2 * sum(map(bool, column)) >= len(rows)]


def _is_series(figures: list[str]) -> bool:
    """Whether figures run one way, as years and wavelengths do when they name columns."""
    if len(figures) < 3 or not all(text.replace(".", "", 1).isdecimal() for text in figures):
        return False
    steps = [b - a for a, b in pairwise(map(float, figures))]
    return min(steps) > 0 or max(steps) < 0
