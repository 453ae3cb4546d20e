"""Turning a file of any supported format into a grid of cells."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.files.delimited import read_delimited, read_text
from csens.data.files.grid import Grid
from csens.data.files.wording import listed
from csens.data.options import ReadOptions
from csens.errors import InputError
from csens.limits import check_memory

_MEMORY_PER_FILE_BYTE = 4
_MEMORY_PER_CELL = 16  # Parquet is compressed, so its size says little.

_ARFF_SCALAR_TYPE = re.compile(
    r"""^([ \t]*@attribute\s+(?:'.*?'|".*?"|\S+)\s+)(?:numeric|integer|real|date)\b.*""",
    re.IGNORECASE | re.MULTILINE,
)
_ARFF_KEYWORD = re.compile(r"^[ \t]*(@\w+)[ \t]+", re.MULTILINE)


def read_grid(path: Path, options: ReadOptions) -> Grid:
    if not path.is_file():
        raise InputError(
            f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}."
        )
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"{path.name} is not of a known format: {', '.join(filter(None, _READERS))}."
        )
    _require_memory(path, _MEMORY_PER_FILE_BYTE * path.stat().st_size)
    try:
        return reader(path, options)
    except (OSError, csv.Error, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{path.name} cannot be read: {' '.join(str(error).split())}") from None


def _require_memory(path: Path, needed: int) -> None:
    check_memory(needed, f"Reading {path.name}", "use fewer rows or columns")


def _read_workbook(path: Path, options: ReadOptions) -> Grid:
    from csens.data.files.workbook import read_workbook

    return read_workbook(path, options)


def _read_arff(path: Path, options: ReadOptions) -> Grid:
    import arff

    # As text, numbers and dates go through the parsers that every other format uses.
    text = _ARFF_SCALAR_TYPE.sub(r"\1string", read_text(path, options))
    lines = [line.strip() for line in _ARFF_KEYWORD.sub(r"\1 ", text).split("\n")]
    statements = [(n, line) for n, line in enumerate(lines, 1) if line and line[0] != "%"]
    try:
        content = arff.load(line.rstrip(",") for line in lines)
    except arff.ArffException as error:
        reason = error.message.replace("%d", str(error.line))  # str(error) trips over a % in it.
        raise InputError(f"{path.name} is not valid ARFF: {reason}") from None
    except (ValueError, IndexError) as error:
        raise InputError(f"{path.name} is not valid ARFF: {error}") from None
    rows, attributes = content["data"], content["attributes"]
    numbers = [number for number, _ in statements[len(statements) - len(rows) :]]
    return replace(
        Grid.from_rows(zip(numbers, rows, strict=True)),
        names=tuple(name for name, _ in attributes),
        nominal=frozenset(name for name, kind in attributes if isinstance(kind, list)),
    )


def _read_parquet(path: Path, options: ReadOptions) -> Grid:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        _require_memory(path, _MEMORY_PER_CELL * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    # pandas stores its index last, where the label is expected.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    fields = sorted(
        zip(table.column_names, table.columns, strict=True), key=lambda f: f[0] not in index
    )
    plain = [(name, _as_plain(column)) for name, column in fields]
    usable = [(name, column) for name, column in plain if column is not None]
    nested = [name for name, column in plain if column is None]
    return Grid(
        pa.table({str(i): column for i, (_, column) in enumerate(usable)}),
        rows=np.arange(1, len(table) + 1),
        widths=np.full(len(table), len(usable)),
        names=tuple(name for name, _ in usable),
        nominal=frozenset(name for name, column in fields if pa.types.is_dictionary(column.type)),
        notes=(f"Left out {listed(nested)}: not numbers, text or dates.",) if nested else (),
    )


def _as_plain(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return numbers as they are, the rest as text, and None for what has no text form."""
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_integer(column.type):
        return column
    if pa.types.is_duration(column.type):
        return pa.chunked_array([pa.array(column.to_pandas().dt.total_seconds())])
    try:
        return column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".data", ".dat", ".test", ""), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), _read_workbook),
    ".arff": _read_arff,
    ".parquet": _read_parquet,
}
