"""Finding a table's groups and its order of time, or reading those that the user names."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from csens.data import numeric
from csens.data.categories import learn_categories
from csens.data.columns import Cells, Column
from csens.data.dates import is_meant_as_dates, read_dates
from csens.data.dependence import NONE, Dependence, as_groups, is_in_order
from csens.data.identifiers import is_named_as_subject
from csens.data.options import ReadOptions
from csens.data.schema import CodedTable
from csens.data.table import Table
from csens.errors import InputError, WarningNote, counted, listed


def is_column(given: Any) -> bool:
    return isinstance(given, str | int | np.integer) and not _is_off(given)


def read_dependence(
    coded: CodedTable,
    table: Table | None,
    identifiers: list[int],
    groups: Any,
    time: Any,
    options: ReadOptions,
    notes: list[str],
) -> Dependence:
    """`table` is None if `coded` was read earlier, and then what was found in it stands."""
    dependence = coded.dependence
    if groups is not None:
        dependence = replace(
            dependence, groups=None, group_columns=(), finds_copies=not _is_off(groups)
        )
        if not _is_off(groups):
            dependence = _with_given_groups(
                dependence, _cells("group", groups, coded, table, options), notes
            )
    elif table is not None:
        dependence = _with_found_groups(
            dependence, [Cells(table, i, options) for i in identifiers], notes
        )
    if _is_off(time):
        return replace(dependence, time=None, time_column=None)
    if time is not None:
        cells = _cells("time", time, coded, table, options)
        if np.ptp(moments := read_moments(cells)) == 0:
            raise InputError(
                f"All rows have the same {cells.name!r}, so none is later than another."
            )
        notes.append(f"Rows are tested forward in the order of {cells.name!r}.")
        return replace(dependence, time=moments, time_column=cells.name)
    for column, days in zip(coded.schema.columns, coded.codes.T, strict=True) if table else ():
        if column.kind == "date" and np.isnan(days).mean() < 0.5 and is_in_order(days):
            notes.append(
                WarningNote(
                    f"The rows are in the order of {column.name!r}, so they are tested forward in "
                    "time; time=none turns that off."
                )
            )
            moments = pd.Series(days).ffill().bfill().to_numpy()
            return replace(dependence, time=moments, time_column=column.name)
    return dependence


def _is_off(given: Any) -> bool:
    return given is False or (isinstance(given, str) and given.lower() == NONE)


def _cells(
    option: str, given: Any, coded: CodedTable, table: Table | None, options: ReadOptions
) -> Cells:
    if is_column(given):
        table = table or Table(coded.features, named=True)
        return Cells(table, table.resolve(str(given), option), options)
    values = given if isinstance(given, pd.Series | pd.Index) else np.asarray(given)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (len(coded.codes),):
        raise InputError(
            f"{option} must be a column's name, 'none', or a value for each of the "
            f"{len(coded.codes)} rows; it has shape {values.shape}."
        )
    name = str(getattr(given, "name", None) or option)
    return Cells(Table(pd.DataFrame({name: values}), named=True, source=option), 0, options)


def _groups_of(cells: Cells) -> np.ndarray:
    if cells.declared == "numeric" and not cells.options.missing:  # Spares spelling each number.
        return as_groups(cells.spread(cells.distinct.argsort().argsort()))
    return as_groups(learn_categories(cells, Column(cells.name, "nominal"), [])[0])


def _with_given_groups(dependence: Dependence, cells: Cells, notes: list[str]) -> Dependence:
    groups = _groups_of(cells)
    if not groups.any():
        raise InputError(f"All rows have the same {cells.name!r}, so no group can be held out.")
    notes.append(f"The {counted(groups.max() + 1, 'group')} of {cells.name!r} are never split.")
    return replace(dependence, groups=groups, group_columns=(cells.name,))


def _with_found_groups(
    dependence: Dependence, identifiers: list[Cells], notes: list[str]
) -> Dependence:
    """Subjects come first, and then the finer groups, since not all may be kept whole at once."""
    repeating = [cells for cells in identifiers if cells.counts[cells.measured].max() > 1]
    for cells in sorted(
        repeating, key=lambda c: (not is_named_as_subject(c.name), -len(c.distinct))
    ):
        merged = dependence.with_groups(_groups_of(cells))
        if merged is not dependence:
            dependence = replace(merged, group_columns=(*dependence.group_columns, cells.name))
    if dependence.groups is not None:
        notes.append(
            WarningNote(
                f"The values of {listed(dependence.group_columns)} repeat, so their "
                f"{counted(dependence.groups.max() + 1, 'group')} are never split, and scores are "
                "for new groups; group=none turns that off."
            )
        )
    return dependence


def read_moments(cells: Cells) -> np.ndarray:
    is_date = cells.declared == "date" or (cells.declared != "numeric" and is_meant_as_dates(cells))
    moments, _ = (read_dates if is_date else numeric.read_numbers)(cells, Column(cells.name), [])
    if np.isnan(moments).any():
        cell = cells.table.cell(int(np.isnan(moments).argmax()), cells.name)
        raise InputError(f"{cell}: the time is missing. Fill it in, or leave the row out.")
    return moments
