"""Reading a labelled table to train on."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from csens.data import bundled
from csens.data.dataset import Dataset
from csens.data.files import identifiers
from csens.data.files.categories import read_categories
from csens.data.files.cells import Cells
from csens.data.files.dates import AmbiguousDatesError, is_meant_as_dates, read_dates
from csens.data.files.layout import UNNAMED, read_table
from csens.data.files.numeric import is_meant_as_numbers, plain_numbers, read_numbers
from csens.data.files.table import Table
from csens.data.files.target import read_labels
from csens.data.files.wording import counted, listed
from csens.data.options import AUTOMATIC, ReadOptions
from csens.data.schema import Kind
from csens.errors import InputError
from csens.threads import map_in_threads, thread_count

Feature: TypeAlias = np.ndarray | pd.Categorical

_ROWS_WORTH_THREADS = 10_000


def read_dataset(
    source: str | Path, target: str | None = None, options: ReadOptions = AUTOMATIC
) -> Dataset:
    """Read a bundled set or a file. `target` is a column's name or number; by default, the last."""
    path = _locate(source)
    table = read_table(path, options)
    notes = list(table.notes)
    kinds = _given_kinds(table)
    kept = table.named_in("keep") | kinds.keys()
    names = _usable_columns(table, kept, notes)
    if target is not None:
        target = table.resolve(str(target), "target")
    elif names:
        target = names[-1]
        notes.append(f"Took the last column, {target!r}, as the class; target= chooses another.")
    else:
        raise InputError(f"read.drop leaves no column of {table.file}.")
    table = _labelled_rows(table, target, notes)
    labels = read_labels(table, target, is_nominal=kinds.get(target) == "nominal", notes=notes)
    own_notes: dict[str, list[str]] = {name: [] for name in names if name != target}
    features = map_in_threads(
        lambda name: _read_feature(table, name, kinds.get(name), name in kept, own_notes[name]),
        own_notes,
        thread_count(None) if len(labels) > _ROWS_WORTH_THREADS else 1,
    )
    notes += [note for own in own_notes.values() for note in own]
    by_name = zip(own_notes, features, strict=True)
    frame = pd.DataFrame({name: own for name, own in by_name if own is not None}, copy=False)
    if frame.empty:
        raise InputError(
            f"{table.file} has no column to learn from besides {target!r}; "
            f"check read.separator, read.keep and read.drop. {table.listing()}"
        )
    return Dataset(path.stem, frame, labels, target, table.rows, tuple(notes))


def _locate(source: str | Path) -> Path:
    if source in bundled.NAMES:
        return bundled.path_of(str(source))
    path = Path(source).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"{str(source)!r} is no file and no bundled set: {listed(bundled.NAMES)}.")
    return path


def _given_kinds(table: Table) -> dict[str, Kind]:
    """The kinds that the file declares, overridden by those in the options."""
    kinds: dict[str, Kind] = {table.resolve(name, "read"): "nominal" for name in table.grid.nominal}
    options: tuple[Kind, ...] = ("nominal", "numeric", "date")
    return kinds | {name: kind for kind in options for name in table.named_in(kind)}


def _usable_columns(table: Table, kept: set[str], notes: list[str]) -> list[str]:
    dropped = table.named_in("drop")
    remarks = [
        name
        for name in table.columns
        if name.startswith(UNNAMED)
        and name not in kept | dropped
        and table.cells(name).values.null_count > len(table.rows) / 2
    ]
    if remarks:
        notes.append(f"Left out {listed(remarks)}: no name, and few values; read.keep keeps them.")
    return [name for name in table.columns if name not in dropped and name not in remarks]


def _labelled_rows(table: Table, target: str, notes: list[str]) -> Table:
    labelled = table.cells(target).values.is_valid().to_numpy()
    if labelled.all():
        return table
    rows = table.rows[~labelled].tolist()
    notes.append(f"Left out {counted(len(rows), 'row')} without a label, at {listed(rows)}.")
    return table.only(labelled)


def _read_feature(
    table: Table, name: str, kind: Kind | None, is_kept: bool, notes: list[str]
) -> Feature | None:
    """Parse a column, or note why it is left out and return None."""
    cells, options = table.cells(name), table.options
    if kind == "numeric":
        return read_numbers(cells, table.notation)
    if kind == "date":
        return read_dates(cells, options.date_format)
    if kind == "nominal":
        return read_categories(cells, options.merge_spellings, notes)
    try:
        feature = _guess_feature(table, cells, is_kept, notes)
    except AmbiguousDatesError as error:
        if is_kept:
            raise
        notes.append(f"Left out {name!r}. {error}")
        return None
    if feature is None:
        notes.append(f"Left out {name!r}, which only identifies its rows; read.keep keeps it.")
    return feature


def _guess_feature(table: Table, cells: Cells, is_kept: bool, notes: list[str]) -> Feature | None:
    """Parse a column as the kind that it appears to be; None stands for an identifier."""
    options = table.options
    numbers = plain_numbers(cells, table.notation)
    # With no number beside them, None and NA are two categories.
    if numbers is None or (np.isnan(numbers).all() and len(cells.spellings) > 1):
        if is_meant_as_dates(cells, options.date_format):
            return read_dates(cells, options.date_format)
        is_identifier = not is_kept and identifiers.is_text_identifier(cells)
        # IDs such as 17 and 17b are not numbers with a typo.
        if is_identifier and identifiers.is_named_as_identifier(cells.name):
            return None
        if not is_meant_as_numbers(cells):
            return None if is_identifier else read_categories(cells, options.merge_spellings, notes)
        numbers = read_numbers(cells, table.notation)
    if not is_kept and identifiers.is_numeric_identifier(cells.name, numbers):
        return None
    return numbers
