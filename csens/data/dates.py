"""Reading dates without ever guessing between day and month."""

import datetime
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.columns import Cells, Column, matching
from csens.data.options import DATE_ORDERS
from csens.errors import InputError, WarningNote

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"(?i)^(?P<first>{_PART})[-/. ]+(?P<second>{_PART})[-/., ]+(?P<third>\d{{1,4}})"
    r"(?:(?:T|,? +)(?P<time>\d{1,2}:\d\d.*))?$"
)
_YEAR_AND_MONTH = r"^(19|20)\d\d-(0[1-9]|1[0-2])$"
_ISO = rf"^\d{{4}}-\d\d-\d\d|{_YEAR_AND_MONTH}|^(19|20)\d{{6}}$"
_NAMED_MONTH = f"((?:{'|'.join(_MONTHS)})[a-z]*)"
_RESPELLINGS = {
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +": "",
    rf"(?i)^(\d\d?){_NAMED_MONTH}(\d+)": r"\1 \2 \3",
    rf"(?i)^{_NAMED_MONTH}[- ](\d{{4}})$": r"1 \1 \2",
    r"^(0[1-9]|1[0-2])/((?:19|20)\d\d)$": r"\2-\1",
    r"^((?:19|20)\d\d)/(0[1-9]|1[0-2])$": r"\1-\2",
}
_EPOCH, _DAY = np.datetime64(0, "us"), np.timedelta64(1, "D")
_YEARS_AHEAD = 5


class AmbiguousDatesError(InputError):
    """Every date in a column fits more than one order of day, month and year."""


N_CALENDAR_PARTS = 4


def is_meant_as_dates(cells: Cells) -> bool:
    forms: tuple = DATE_ORDERS  # A wrong read.date_format is an error, not a column of categories.
    if cells.options.date_format not in (None, *DATE_ORDERS):
        forms = (cells.options.date_format,)
    elif cells.share(matching(texts := _respelt(cells.texts), _DATE)) <= 0.5:
        return cells.share(matching(texts, _YEAR_AND_MONTH)) == 1
    return any(cells.share(~np.isnat(_read(cells.texts, form)[0])) > 0.5 for form in forms)


def read_dates(cells: Cells, column: Column, notes: list[str]) -> tuple[np.ndarray, Column]:
    """Return days since 1970 in UTC and their order, or name a cell that is not one date."""
    if cells.declared == "date":
        is_period = isinstance(cells.values.dtype, pd.PeriodDtype)
        stored = pa.array(cells.values.dt.to_timestamp() if is_period else cells.values)
        return (np.asarray(stored.cast(pa.timestamp("us"), safe=False)) - _EPOCH) / _DAY, column
    given = cells.options.date_format
    readings = {}
    for form in [given] if given else sorted(DATE_ORDERS, key=lambda o: o != column.date_order):
        readings[form] = moments, _ = _read(cells.texts, form)
        is_settled = form == column.date_order or matching(cells.texts, _ISO)[cells.measured].all()
        if is_settled and not np.isnat(moments[cells.measured]).any():
            break
    failures = {form: cells.counts[np.isnat(own)].sum() for form, (own, _) in readings.items()}
    best, *rivals = (form for form in readings if failures[form] == min(failures.values()))
    moments, is_short = readings[best]
    if (faulty := cells.measured & np.isnat(moments)).any():
        cells.refuse(faulty, "is not a date like the others. Correct it, or set read.date_format.")
    for rival in rivals:
        if (differs := cells.measured & (readings[rival][0] != moments)).any():
            problem = "could be more than one date. Set read.date_format to dmy, mdy or ymd."
            cells.refuse(differs, problem, AmbiguousDatesError)
    # Only dates such as 31/01/2024 show how to read 01/02/2024.
    order = best if matching(cells.texts, r"^\d\d?[-/. ]+\d").any() else None
    if order and not given and column.date_order not in (None, order):
        notes.append(
            WarningNote(f"Read {cells.name!r} as {order}, though training had {column.date_order}.")
        )
    if is_short.any():
        moments[is_short] = _in_likely_century(moments[is_short], column, notes)
    return cells.spread((moments - _EPOCH) / _DAY), replace(column, date_order=order)


def as_moments(days: np.ndarray) -> np.ndarray:
    """Undo `read_dates`, to the millisecond."""
    return (days * 86_400_000).round().astype("datetime64[ms]").astype("datetime64[us]")


def calendar_parts(days: np.ndarray) -> np.ndarray:
    """The month, the day of the month, the weekday and the hour in UTC, [rows, 4]. Gaps stay."""
    whole = np.floor(np.nan_to_num(days).clip(-1e9, 1e9))
    dates = whole.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    parts = months.astype(int) % 12, (dates - months).astype(int), (whole + 3) % 7, days % 1 * 24
    return np.where(np.isnan(days)[:, None], np.nan, np.stack(parts, axis=1))


def _in_likely_century(moments: np.ndarray, column: Column, notes: list[str]) -> np.ndarray:
    """Place two-digit years around the training range, or else as close together as they go."""
    years, today = _years(moments), datetime.date.today().year
    if column.usual:
        span = column.limits if column.limits and np.ptp(column.limits) < 36_500 else column.usual
        first = (_years(as_moments(np.array(span))).sum() + 1) // 2 - 50
    else:
        past = np.unique(today - (today - years) % 100)
        gaps = np.diff(past, prepend=past[-1] - 100)
        first = past[gaps.argmax()]
        middle = first + (100 - gaps.max()) / 2
        first += 100 * ((today + _YEARS_AHEAD - middle) // 100).astype(int)
    placed = first + (years - first) % 100
    if not column.limits and not 2000 <= placed.min() <= placed.max() <= today:
        notes.append(
            WarningNote(
                f"Read the two-digit years of {column.name!r} as {placed.min()} to {placed.max()}; "
                "write four digits if that is wrong."
            )
        )
    months = moments.astype("datetime64[M]")
    return months + 12 * (placed - years) + (moments - months)


def _years(moments: np.ndarray) -> np.ndarray:
    return moments.astype("datetime64[Y]").astype(int) + 1970


def _read(texts: pa.Array, form: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts' moments under an order or a format, and which have two-digit years."""
    texts = _respelt(texts) if form in DATE_ORDERS else texts
    iso = _to_moments(pc.if_else(matching(texts, _ISO), texts, None), "ISO8601")
    if form in DATE_ORDERS:
        if not np.isnat(iso).any():
            return iso, np.isnat(iso)
        moments, is_short = _in_order(texts.cast(pa.string()), form)
    else:
        moments, is_short = _to_moments(texts, form), np.full(len(iso), "%y" in form)
    return np.where(np.isnat(moments), iso, moments), is_short & ~np.isnat(moments)


def _respelt(texts: pa.Array) -> pa.Array:
    """Drop a weekday, and spell 05Jan2020, Jan 2020 and 01/2020 in the common ways."""
    for pattern, replacement in _RESPELLINGS.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _in_order(texts: pa.Array, order: str) -> tuple[np.ndarray, np.ndarray]:
    *parts, time = pc.extract_regex(texts, _DATE).flatten()
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    named = pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(month, 0, 3)), pa.array(_MONTHS))
    month = pc.coalesce(pc.add(named, 1).cast(pa.string()), month)
    is_short = matching(year, r"^\d\d$")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    days = _to_moments(pc.binary_join_element_wise(year, month, day, "-"), "%Y-%m-%d")
    if order == "ymd":  # Nobody means the year 31 by 31-Jan-24.
        days[is_short & np.asarray(named.is_valid())] = np.datetime64("NaT")
    times = _to_moments(pc.binary_join_element_wise("1970-01-01", time, " "), "mixed")
    return days + (times - _EPOCH), is_short


def _to_moments(texts: pa.Array, date_format: str) -> np.ndarray:
    moments = pd.to_datetime(np.asarray(texts), format=date_format, errors="coerce", utc=True)
    return moments.tz_localize(None).to_numpy("datetime64[us]", copy=True)
