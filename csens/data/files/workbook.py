"""Reading a spreadsheet's cells."""

import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from csens.data.files.grid import Grid
from csens.data.files.wording import listed
from csens.data.options import ReadOptions
from csens.errors import InputError

# A stored 1.234 becomes 1.2340, which cannot be taken for a thousand written with a point.
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_workbook(path: Path, options: ReadOptions) -> Grid:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(workbook, options.sheet, path.name)
    except CalamineError as error:
        raise InputError(f"{path.name} is not a workbook that can be read: {error}.") from None
    rows = [list(map(_whole_as_int, row)) for row in sheet.to_python()]
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top : last - top + 1]:  # The value stands for every row.
                row[column - left] = rows[first - top][column - left]
    grid = Grid.from_rows(enumerate(([*map(_as_text, row)] for row in rows), top + 1))
    notes = []
    if options.sheet is None and len(workbook.sheet_names) > 1:
        notes.append(f"Read the largest sheet, {sheet.name!r}; read.sheet chooses another.")
    return replace(grid, originals=pd.DataFrame(rows, dtype=object), notes=tuple(notes))


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | int | None, file: str) -> CalamineSheet:
    names = workbook.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        name = str(wanted) if str(wanted) in names else by_number.get(str(wanted))
        if name is None:
            raise InputError(f"{file} has no sheet {wanted!r}. Its sheets are {listed(names)}.")
        return workbook.get_sheet_by_name(name, load_merged_cells=True)
    visible = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in visible or names]
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    # New cases beside the training rows lack just the label column.
    alike = [s.name for s in sheets if s.width > 1 and abs(s.width - largest.width) <= 1]
    if len(alike) > 1:
        raise InputError(f"{file} has tables on sheets {listed(alike)}. Name one in read.sheet.")
    return largest


def _whole_as_int(value: object) -> object:
    """Spreadsheets store every number as a float."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value


def _as_text(value: object) -> str:
    text = str(value.total_seconds() if isinstance(value, timedelta) else value)
    return f"{text}0" if isinstance(value, float) and _LIKE_THOUSANDS.fullmatch(text) else text
