"""Reading a spreadsheet's cells."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from csens.data.files.layout import Grid
from csens.data.options import ReadOptions
from csens.data.spelling import as_text
from csens.errors import InputError, listed

_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA = re.compile(rb'<c r="(\w+)"([^>]*)><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>)?')
_MOST_EMPTY_CELLS = 2**21


def read_workbook(path: Path, options: ReadOptions, notes: list[str]) -> Grid:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(workbook, options.sheet, path)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is not a workbook that can be read: {error}.") from None
    rows = sheet.to_python(empty_as_none=True)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in sheet.merged_cell_ranges:
        if 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top : last - top + 1]:  # The value stands for every row.
                row[column - left] = rows[first - top][column - left]
    if options.sheet is None and len(workbook.sheet_names) > 1:
        notes.append(f"Read the largest sheet, {sheet.name!r}; read.sheet chooses another.")
    texts = (["" if cell is None else as_text(cell) for cell in row] for row in rows)
    grid = Grid.from_rows(enumerate(texts, top + 1))
    return replace(grid, originals=pd.DataFrame(rows, dtype=object))


def _choose_sheet(
    workbook: CalamineWorkbook, wanted: str | int | None, path: Path
) -> CalamineSheet:
    names = workbook.sheet_names
    chosen = [s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        chosen = [str(wanted) if str(wanted) in names else by_number.get(str(wanted), "")]
        if chosen == [""]:
            raise InputError(f"{path.name} has no sheet {wanted!r}. It has {listed(names)}.")
    sheets, uncomputed = [], {}
    for name in chosen or names:
        uncomputed[name] = _inspect(path, name) if zipfile.is_zipfile(path) else None
        sheets.append(workbook.get_sheet_by_name(name, load_merged_cells=True))
    largest = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    # New cases beside the training rows lack just the label column.
    alike = [s.name for s in sheets if s.width > 1 and abs(s.width - largest.width) <= 1]
    if len(alike) > 1:
        raise InputError(f"{path.name} has tables on {listed(alike)}. Name one in read.sheet.")
    if cell := uncomputed[largest.name]:
        raise InputError(
            f"{path.name}, cell {cell}: the formula has no saved value. Open the file in a "
            "spreadsheet program, recalculate it and save it."
        )
    return largest


def _inspect(path: Path, sheet: str) -> str | None:
    """Look in a sheet's XML for what calamine hides, and return any formula without a value.

    It would also fill all the room between the table and a stray cell.
    """
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        book, links = map(archive.read, ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
        sheets = ElementTree.fromstring(book).iterfind(".//{*}sheet")
        entry = next(entry for entry in sheets if entry.get("name") == sheet)
        target = next(targets[link] for key, link in entry.items() if key.endswith("}id"))
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    last_row = re.match(rb'<row r="(\d+)', xml[xml.rfind(b"<row ") :])
    is_compact = last_row and 10 * int(last_row[1]) < xml.count(
        b"</c>"
    )  # Spares listing its cells.
    if cells := (not is_compact or re.search(rb'r="[A-Z]{3}', xml)) and _FILLED_CELL.findall(xml):
        letters = max({letters for letters, _ in cells}, key=lambda own: (len(own), own))
        width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
        height = int(cells[-1][1])
        if width * height > _MOST_EMPTY_CELLS + 50 * len(cells):
            stray = cells[-1] if height > len(cells) else next(c for c in cells if c[0] == letters)
            raise InputError(
                f"{path.name}, sheet {sheet!r}: cell {b''.join(stray).decode()} lies far outside "
                "the table. Clear it, or name another sheet in read.sheet."
            )
    # Programs that cannot compute save no value, or save 0 and ask for a calculation on opening.
    formulas = _FORMULA.findall(xml) if b"<f" in xml else []
    are_zeros = b"fullCalcOnLoad" in book and {value for *_, value in formulas} == {b"0"}
    empty = (cell for cell, kind, value in formulas if are_zeros or not (value or b"str" in kind))
    return next(map(bytes.decode, empty), None)
