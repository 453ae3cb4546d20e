"""Reading dates without ever guessing between day and month."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.files.cells import Cells, matching
from csens.data.options import DATE_ORDERS
from csens.errors import InputError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_PART = rf"\d{{1,4}}|(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    rf"(?i)^(?P<first>{_PART})[-/. ]+(?P<second>{_PART})[-/., ]+(?P<third>\d{{1,4}})"
    r"(?:(?:T|,? +)(?P<time>\d{1,2}:\d\d.*))?$"
)
_NO_DATE = np.datetime64("NaT", "us")
_FIRST_SHORT_YEAR = "69"  # Two-digit years run from 1969 to 2068, as in POSIX.


class AmbiguousDatesError(InputError):
    """Every date in a column fits more than one order of day, month and year."""


def is_meant_as_dates(cells: Cells, date_format: str | None) -> bool:
    is_strptime = date_format not in (None, *DATE_ORDERS)
    if not is_strptime and cells.share(matching(cells.spellings, _DATE)) <= 0.5:
        return False
    # Against every order: a wrong read.date_format is an error, not a column of categories.
    readings = _readings(cells.spellings, date_format if is_strptime else None)
    return any(cells.share(~np.isnat(reading)) > 0.5 for reading in readings)


def read_dates(cells: Cells, date_format: str | None) -> np.ndarray:
    """Return moments in UTC, or name the first cell that is not a date or could be two."""
    readings = _readings(cells.spellings, date_format)
    failures = [cells.counts[np.isnat(reading)].sum() for reading in readings]
    best, *rivals = (r for r, n in zip(readings, failures, strict=True) if n == min(failures))
    if (faulty := cells.measured & np.isnat(best)).any():
        cells.refuse(faulty, "is not a date like the others. Correct it, or set read.date_format.")
    for rival in rivals:
        if (differs := cells.measured & (rival != best)).any():
            problem = "could be more than one date. Set read.date_format to dmy, mdy or ymd."
            cells.refuse(differs, problem, AmbiguousDatesError)
    return cells.spread(best, _NO_DATE)


def _readings(texts: pa.Array, date_format: str | None) -> list[np.ndarray]:
    """Return the moments that the texts stand for, under each order that is allowed."""
    iso = _to_moments(pc.if_else(matching(texts, r"^\d{4}-\d\d-\d\d"), texts, None), "ISO8601")
    if not np.isnat(iso).any():
        return [iso]
    if date_format not in (None, *DATE_ORDERS):
        readings = [_to_moments(texts, str(date_format))]
    else:
        parts = pc.extract_regex(texts, _DATE).flatten()
        readings = [
            _in_order(parts, order) for order in DATE_ORDERS if date_format in (None, order)
        ]
    return [np.where(np.isnat(iso), reading, iso) for reading in readings]


def _in_order(parts: list[pa.Array], order: str) -> np.ndarray:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    named = pc.index_in(pc.utf8_lower(pc.utf8_slice_codeunits(month, 0, 3)), pa.array(_MONTHS))
    month = pc.coalesce(pc.add(named, 1).cast(pa.string()), month)
    century = pc.if_else(pc.less(year, _FIRST_SHORT_YEAR), "20", "19")
    century = pc.if_else(pc.equal(pc.utf8_length(year), 2), century, "")
    year = pc.binary_join_element_wise(century, year, "")
    days = _to_moments(pc.binary_join_element_wise(year, month, day, "-"), "%Y-%m-%d")
    if order == "ymd":  # Nobody means the year 31 by 31-Jan-24.
        days[
            np.asarray(pc.and_kleene(named.is_valid(), pc.not_equal(century, "")).fill_null(False))
        ] = _NO_DATE
    times = _to_moments(pc.binary_join_element_wise("1970-01-01", parts[3], " "), "mixed")
    return days + (times - np.datetime64(0, "us"))


def _to_moments(texts: pa.Array, date_format: str) -> np.ndarray:
    moments = pd.to_datetime(texts.to_pandas(), format=date_format, errors="coerce", utc=True)
    return moments.dt.tz_localize(None).to_numpy("datetime64[us]", copy=True)
