"""Reading new rows for a model that is already trained."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from csens.data.files.categories import match_categories
from csens.data.files.dates import read_dates
from csens.data.files.layout import POSITIONAL, read_table
from csens.data.files.numeric import read_numbers
from csens.data.files.table import Table
from csens.data.files.wording import counted, listed
from csens.data.options import AUTOMATIC, ReadOptions
from csens.data.schema import Column, Schema
from csens.errors import InputError


@dataclass(frozen=True)
class Cases:
    features: pd.DataFrame
    """The model's columns, in its order and under its names."""
    cells: pd.DataFrame
    """The same rows with all the file's columns, as the user wrote them."""
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, a sentence each."""


def read_cases(path: str | Path, schema: Schema, options: ReadOptions = AUTOMATIC) -> Cases:
    """Read rows to predict, parsing each column as the kind that it was in training."""
    table = read_table(Path(path).expanduser(), options, schema)
    notes = list(table.notes)
    sources = _match_columns(table, schema, notes)
    if unused := [name for name in table.columns if name not in sources]:
        notes.append(f"The model does not use {listed(unused)}.")
    features = {
        column.name: _parse(table, source, column, notes)
        for column, source in zip(schema.columns, sources, strict=True)
    }
    frame = pd.DataFrame(features, copy=False)
    if rows := table.rows[frame.isna().all(axis="columns")].tolist():
        notes.append(
            f"The model has nothing to go on in {counted(len(rows), 'row')}, at {listed(rows)}."
        )
    return Cases(frame, table.as_written(), tuple(notes))


def _parse(
    table: Table, name: str, column: Column, notes: list[str]
) -> np.ndarray | pd.Categorical:
    cells = table.cells(name)
    if column.kind == "numeric":
        return read_numbers(cells, table.notation)
    if column.kind == "date":
        return read_dates(cells, table.options.date_format)
    return match_categories(cells, column.categories, table.options.merge_spellings, notes)


def _match_columns(table: Table, schema: Schema, notes: list[str]) -> list[str]:
    """Return the file's column for each of the model's."""
    found = {name: table.find(name) for name in schema.names}
    by_name = [name for name in found.values() if name is not None]
    is_complete = len(set(by_name)) == len(found)
    has_real_names = schema.named and not all(
        re.fullmatch(rf"{POSITIONAL}\d+", name) for name in found
    )
    if table.has_header and is_complete:
        return by_name
    if table.has_header and has_real_names:
        missing = [
            name for name in found if found[name] != name and by_name.count(found[name] or "") != 1
        ]
        raise InputError(
            f"{table.file} lacks the model's column(s) {listed(missing)}. {table.listing()}"
        )
    dropped = table.named_in("drop")
    names = [name for name in table.columns if name not in dropped]
    if is_complete and not dropped and len(names) > len(found):
        return by_name  # Laid out as the headerless file that the model was trained on.
    if len(names) == len(found) + 1:
        names = _without_stranger(table, names, schema)
    if len(names) != len(found):
        raise InputError(
            f"{table.file} has {counted(len(names), 'column')} to match by position, and the model "
            f"takes {len(found)}: {listed(schema.names)}. Add a header with those names, or list "
            "the other columns' numbers in read.drop."
        )
    notes.append("Matched the columns to the model's by position.")
    return names


def _without_stranger(table: Table, names: list[str], schema: Schema) -> list[str]:
    """Drop a label or an ID from one end, if the columns fit the model only without that end."""
    fitting = [
        rest
        for rest in (names[1:], names[:-1])
        if all(
            _fits(table, name, column) for name, column in zip(rest, schema.columns, strict=True)
        )
    ]
    return fitting[0] if len(fitting) == 1 else names


def _fits(table: Table, name: str, column: Column) -> bool:
    try:
        values = _parse(table, name, column, notes=[])
    except InputError:
        return False
    if isinstance(values, pd.Categorical):
        return values.categories.empty or values.isin(column.categories).any()
    return True
