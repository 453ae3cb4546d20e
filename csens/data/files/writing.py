"""Writing result tables, so that users' text stays text in a spreadsheet."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types as dtypes

from csens.data.files.cells import matching
from csens.data.files.spelling import FORMULA_STARTS
from csens.errors import InputError
from csens.files import replacing

_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
# Signs alone and signed numbers start like a formula, but a spreadsheet runs neither.
_HARMLESS = r"\s*([-+]+|[-+]\s?[$€£¥]?[\d.,\s]+([eE][-+]?\d+)?\s?[%$€£¥]?|[=@])\s*"


def check_writable_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {path.name}: its name must end in {', '.join(_WRITERS)}.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a table, without its index, in the format of the path's suffix: whole or not at all."""
    check_writable_format(path)
    try:
        with replacing(path) as scratch:
            _WRITERS[path.suffix.lower()](frame.rename(columns=str), scratch)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _write_delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    names = _guarded(frame.columns.to_series())
    columns = [_guarded(column) for _, column in frame.items()]
    texts = [column for column in (names, *columns) if isinstance(column.dtype, pd.StringDtype)]
    # Excel takes a file without a byte-order mark for a legacy encoding.
    needs_mark = any(column.str.contains(r"[^\x00-\x7f]").any() for column in texts)
    pd.concat(columns, axis="columns").to_csv(
        path,
        sep=separator,
        header=list(names),
        index=False,
        encoding="utf-8-sig" if needs_mark else "utf-8",
    )


def _guarded(values: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if values.dtype.kind in "biufmM":
        return values
    texts = values.astype("string[pyarrow]")
    # Arrow's own patterns: pandas would run these in Python, cell by cell.
    cells = pa.array(texts.fillna(""))
    starts = np.array(matching(cells, rf"^[\s\pZ]*[{re.escape(FORMULA_STARTS)}]"))
    starts[starts] = ~matching(cells.filter(starts), f"^(?:{_HARMLESS})$")
    return texts.mask(starts, "'" + texts) if starts.any() else texts


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.worksheet import Worksheet

    if len(frame) >= _SHEET_ROWS or frame.shape[1] > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} columns, and this table "
            f"has {len(frame):,} of {frame.shape[1]:,}. Write it as .csv or .parquet."
        )
    settings = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
        "nan_inf_to_errors": True,
        "remove_timezone": True,
    }
    packed = io.BytesIO()  # On a full disk, the writer's own file would end in a traceback.
    with Workbook(packed, settings) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, Worksheet.write_string)  # Never a formula or a link.
        sheet.write_row(0, 0, frame.columns)
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(frame.itertuples(index=False, name=None), 1):
            sheet.write_row(number, 0, [None if pd.isna(cell) else cell for cell in row])
    path.write_bytes(packed.getbuffer())


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"Parquet cannot hold two columns named {name!r}; rename one.")
    # A sheet's column may mix numbers with text, and Parquet's may not.
    mixed = [
        name for name in frame if dtypes.infer_dtype(frame[name]) in ("mixed", "mixed-integer")
    ]
    frame.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


_WRITERS = {
    ".csv": lambda frame, path: _write_delimited(frame, path, ","),
    ".tsv": lambda frame, path: _write_delimited(frame, path, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
