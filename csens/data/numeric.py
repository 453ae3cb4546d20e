"""Reading numbers as people write them, and telling them from categories."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.columns import MARKERS, Cells, Column, matching, without
from csens.data.options import ReadOptions
from csens.data.spelling import NUMBER, OTHER_MARK, UNIT, by_value
from csens.errors import WarningNote

_CLOCK = r"^((?P<d>-?\d+) days?,? \+?)?(?P<h>\d+):(?P<m>[0-5]\d)(:(?P<s>\d\d(\.\d+)?))?"
_CLOCK += " ?(?P<half>[AaPp][Mm])?$"
# Meant as a quantity, whether or not it parses: <0.5, (12.30), 70 kg.
_QUANTITY = r"^[-+('<>=≤≥~$€£¥ ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\D{0,12}$"
_CODE = r"^(\p{Lu}.*\d|\d+-?\p{Lu}|\d+[-/]\d|\d+\.\d+\.\d|\+\d+ \d)"
_FIGURE = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+|T[\d\W]+Z?)?")

# Scales such as 2, 3, 4, "5more" have few values, and their words are common.
_LARGEST_SCALE = 10
_LARGEST_LABELLED_SCALE = 30  # Such as chromosomes, or "< 1 year" to "10+ years".
_TYPO_SHARE = 0.05
_FEWEST_CODES = 5
_CELLS_WORTH_A_TRIAL = 2000  # Arrow is slow to fail on many cells.


def is_figure(text: str) -> bool:
    """Whether a cell is digits and punctuation, as numbers and dates are and names rarely are."""
    return _FIGURE.fullmatch(text) is not None


def is_meant_as_numbers(cells: Cells) -> bool:
    """Whether a cell that does not parse would be a typo, rather than a category."""
    if _seconds(cells) is not None:
        return True
    texts, _ = _without_unit(cells.texts)
    is_number = matching(texts, NUMBER["."]) | matching(texts, NUMBER[","])
    if (matching(texts, _CODE) & ~is_number).sum() >= _FEWEST_CODES:
        return False
    is_quantity, words = matching(texts, _QUANTITY), cells.counts[cells.measured & ~is_number]
    if is_quantity.sum() <= _LARGEST_SCALE:
        are_typos = (words == 1).all() and len(words) <= max(1, _TYPO_SHARE * cells.counts.sum())
        return cells.share(is_number) > 0.5 and bool(are_typos)
    if is_quantity.sum() <= _LARGEST_LABELLED_SCALE and len(words) and np.median(words) > 1:
        forms = pc.unique(pc.replace_substring_regex(texts.filter(cells.measured), r"\d+", ""))
        is_letter = matching(texts, r"^\p{Lu}{1,2}$")
        if (len(forms) > 2 and not is_number.any()) or (is_number | is_letter)[
            cells.measured
        ].all():
            return False
    return cells.share(is_quantity) >= 0.5 or is_number.sum() > len(texts) / 2


def codes_among_numbers(cells: Cells) -> list[str]:
    """The texts such as KL 30011, 12B or 77-104, if numbers stand beside them."""
    is_number = matching(cells.texts, "|".join(NUMBER.values()))
    is_code = matching(cells.texts, _CODE) & ~is_number
    return cells.texts.filter(is_code).to_pylist() if is_number.sum() > _LARGEST_SCALE else []


def is_zero_padded(cells: Cells) -> bool:
    """Whether whole numbers are written as codes are: 007, 02134."""
    if cells.declared:
        return False
    padded = matching(cells.texts, r"^0\d+$")
    widths = np.asarray(pc.utf8_length(cells.texts.filter(cells.measured)))
    is_fixed_width = padded.any() and widths.min() == widths.max() > 2
    return is_fixed_width or (cells.counts[padded].sum() > 1 and cells.share(padded) > _TYPO_SHARE)


def is_whole(numbers: np.ndarray) -> bool:
    # The first few nearly always tell.
    return not any((part > np.floor(part)).any() for part in (numbers[:100], numbers))


def looks_like_thousands(numbers: np.ndarray) -> bool:
    """Whether numbers such as 1.104 stand beside whole ones such as 996."""
    head = numbers[:1000]
    whole, thousandths = head[head == np.floor(head)], 1000 * head[head > np.floor(head)]
    if min(len(whole), len(thousandths)) < 3 or (thousandths < 1000).any():
        return False
    has_three_places = np.allclose(thousandths, thousandths.round(), 0, 1e-4)
    is_far_below = np.median(whole) > max(100, np.median(thousandths) / 100)
    return bool(
        has_three_places
        and (thousandths.round() % 10).any()
        and is_far_below
        and head[head >= 1000].size == 0
    )


def thousands_warning(cells: Cells) -> str:
    return WarningNote(
        f"{cells.name!r} seems to hold thousands that were read as decimals, such as 1.250 for "
        "1250. If pandas read it, give it thousands='.' and decimal=','."
    )


def read_numbers(cells: Cells, column: Column, notes: list[str]) -> tuple[np.ndarray, Column]:
    """Return floats and how they were written, or name the first cell that is not a number."""
    numbers, written = plain_numbers(cells, column) or _spelt_numbers(cells, column)
    if cells.declared and column.thousands == "." and np.fmax.reduce(abs(numbers)) < 1000:
        notes += [] if is_whole(numbers) else [thousands_warning(cells)]
    if column.unit not in (None, written.unit) and np.nan_to_num(numbers).any():
        _reconcile_units(cells, numbers, column, str(written.unit), notes)
    return numbers, written


def plain_numbers(cells: Cells, column: Column) -> tuple[np.ndarray, Column] | None:
    """The fast way, for stored numbers and for text that is nothing but bare, finite numbers."""
    values, mark, unit = cells.values, None, ""
    if cells.declared == "numeric":
        numbers = values.to_numpy(float, na_value=np.nan)
    elif values.dtype.kind == "m":
        numbers, unit = values.dt.total_seconds().to_numpy(float, na_value=np.nan), "s"
    elif isinstance(values.dtype, pd.PeriodDtype) and column.unit is None:
        numbers = np.where(values.isna(), np.nan, values.array.asi8)  # As format 1 counted them.
    elif cells.is_text:
        marks = _likely_marks(cells, column)
        mark = next(iter(marks), None)
        is_point = marks == {"."} or not (marks or cells.table.separator == ";")
        # Most columns have no padding and no gaps, and looking for them costs more than parsing.
        parsed = None if cells.options.missing else _cast(pa.array(values), marks, is_point)
        if parsed is None or not np.isfinite(parsed).all():
            parsed = _cast(without(cells.trimmed(values), MARKERS), marks, is_point)
        if parsed is None or (not marks and looks_like_thousands(parsed)):
            return None
        numbers = parsed
        mark = "." if is_point and not is_whole(numbers) else mark
    else:
        return None
    if np.isinf(numbers).any():
        return None
    return _unmarked(numbers, cells), replace(column, decimal=mark, unit=unit)


def _cast(texts: pa.Array, marks: set[str], is_point: bool) -> np.ndarray | None:
    if not is_point and pc.any(pc.match_substring(texts, ".")).as_py():
        return None
    texts = pc.replace_substring(texts, ",", ".") if marks == {","} else texts
    try:
        if len(texts) > _CELLS_WORTH_A_TRIAL:
            texts[:100].cast(pa.float64())
        return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _spelt_numbers(cells: Cells, column: Column) -> tuple[np.ndarray, Column]:
    if (seconds := _seconds(cells)) is not None:
        return cells.spread(seconds), replace(column, unit="s")
    texts, unit = _without_unit(cells.texts)
    readings = {mark: _parse(texts, mark) for mark in NUMBER}
    mark = _choose_mark(cells, readings, column, unit)
    numbers = readings[mark or "."]
    for word, value in (("false", 0), ("true", 1)):
        numbers[matching(texts, f"(?i)^{word}$")] = value
    if (faulty := cells.measured & ~np.isfinite(numbers)).any():
        cells.refuse(
            faulty,
            "is not a finite number. Correct it, list it in read.missing, "
            "or train with the column in read.nominal or read.drop.",
        )
    numbers = _unmarked(numbers, cells)
    if unit == "%":
        if (bare := (np.abs(numbers) > 0) & ~matching(cells.texts, "[%％]$")).any():
            cells.refuse(bare, "has no % sign, and other cells have. Write them all one way.")
        numbers /= 100  # As a spreadsheet stores them.
    other = OTHER_MARK[mark or "."]
    thousands = other if matching(texts, rf"\d[{other}]\d").any() else None
    return cells.spread(numbers), replace(column, decimal=mark, thousands=thousands, unit=unit)


def missing_numbers(options: ReadOptions) -> list[float]:
    """The markers of read.missing, however they are spelt and rounded."""
    markers = (marker for marker in map(by_value, options.missing) if re.match(NUMBER["."], marker))
    values = [float(re.sub("[, '’]", "", marker)) for marker in markers]
    return list(dict.fromkeys([*values, *np.array(values, np.float32).tolist()]))


def _unmarked(numbers: np.ndarray, cells: Cells) -> np.ndarray:
    markers = missing_numbers(cells.options)
    return np.where(np.isin(numbers, markers), np.nan, numbers) if markers else numbers


def _seconds(cells: Cells) -> np.ndarray | None:
    """Read times of day and durations, unless 59:30 stands beside 1:02:10."""
    is_clock, has_seconds = (matching(cells.texts, form) for form in (_CLOCK, ":.*:"))
    if cells.share(is_clock) < 1 or 0 < cells.share(has_seconds) < 1:
        return None
    parts = pd.Series(cells.texts.to_pylist(), dtype=object).str.extract(_CLOCK)
    seconds = parts[list("dhms")].astype(float).fillna(0) @ [86_400, 3600, 60, 1]
    seconds = seconds.mask(parts["half"].notna(), seconds % 43_200)
    return np.where(is_clock, seconds + 43_200 * matching(cells.texts, "[Pp][Mm]$"), np.nan)


def _without_unit(texts: pa.Array) -> tuple[pa.Array, str]:
    """Strip typography, and the column's per cent or currency sign if it has just one."""
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    units = pc.unique(pc.extract_regex(texts, UNIT).drop_null().field(0)).to_pylist()
    if len(units) != 1:
        return texts, ""
    return pc.replace_substring_regex(texts, UNIT, ""), units[0]


def _parse(texts: pa.Array, mark: str) -> np.ndarray:
    valid = pc.if_else(matching(texts, NUMBER[mark]), texts, None)
    digits = pc.replace_substring_regex(valid, f"[{OTHER_MARK[mark]} '’]", "")
    return np.array(pc.replace_substring(digits, mark, ".").cast(pa.float64()))


def _likely_marks(cells: Cells, column: Column) -> set[str]:
    """What the options say of the decimal mark, or else the training table and this one."""
    if cells.options.decimal:
        return {cells.options.decimal}
    return {mark for mark in (column.decimal, cells.table.decimal) if mark}


def _choose_mark(
    cells: Cells, readings: dict[str, np.ndarray], column: Column, unit: str
) -> str | None:
    if cells.options.decimal and cells.table.separator:  # Elsewhere, stored numbers have points.
        return cells.options.decimal
    point, comma = (cells.counts[~np.isnan(readings[mark])].sum() for mark in ".,")
    if point != comma:
        return "." if point > comma else ","
    marks, ambiguous = _likely_marks(cells, column), np.abs(readings["."] - readings[","]) > 0
    if len(marks) == 1 or not ambiguous.any():
        return next(iter(marks), None)
    if column.limits:
        low, high = np.multiply(column.limits, 100 if column.unit == "%" else 1)
        fit = [m for m, r in readings.items() if not ((r < low) | (r > high))[ambiguous].any()]
        if len(fit) == 1:
            return fit[0]
    stored = cells.table.frame.head(100).select_dtypes("number", exclude="timedelta")
    has_points = not is_whole(stored.to_numpy(float, na_value=np.nan))
    has_commas = (ambiguous & matching(cells.texts, ",")).any() or cells.table.separator == ";"
    is_doubtful = has_commas and not has_points and unit not in ("$", "£")
    if marks or is_doubtful or looks_like_thousands(cells.spread(readings["."])):
        problem = "may be a decimal or thousands. Set read.decimal to point or comma."
        cells.refuse(ambiguous, problem)
    return "."


def _reconcile_units(
    cells: Cells, numbers: np.ndarray, column: Column, unit: str, notes: list[str]
) -> None:
    """Refuse a unit other than training's, unless the numbers can only mean the same."""
    units = {unit, column.unit}
    if (unit, column.unit) == ("", "s"):
        notes.append(WarningNote(f"{cells.name!r} held times; took its numbers as seconds."))
    if "" in units and "%" not in units and unit != "s":
        return
    trained = f"in {column.unit}" if column.unit else "without a unit"
    largest = np.abs(column.limits or 0).max()
    if units == {"", "%"} and np.nanmax(np.abs(numbers)) <= min(2 * largest, 1.5) and largest < 2:
        notes.append(WarningNote(f"{cells.name!r} was trained {trained}; took 0.5 to equal 50%."))
        return
    problem = f"does not fit the model, which was trained on numbers {trained}. Write it that way."
    cells.refuse(matching(cells.texts, "[1-9]") & cells.measured, problem)
