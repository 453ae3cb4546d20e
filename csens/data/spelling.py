"""How a value is written as text, and when two pieces of text are the same word."""

import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np

FORMULA_STARTS = "=+-@"
_ZERO_WIDTH = "\x00\u200b\ufeff"
PADDING = _ZERO_WIDTH + "".join(filter(str.isspace, map(chr, range(ord("\u3000") + 1))))

ALWAYS_MISSING = ("", "?", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_TO_PANDAS = ("NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "None")
MISSING_MEASUREMENT = (
    *MISSING_TO_PANDAS,
    *("na", "N.A.", "n.a.", "NAN", "NaT", "Null", "none", "\\N", "-", "--", "–", "—", "."),
)
"""Missing among numbers and dates, but possible categories."""

OTHER_MARK = {".": ",", ",": "."}
NUMBER = {
    mark: (
        rf"^[-+]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?$"
    )
    for mark, other in OTHER_MARK.items()
}
"""A number's pattern under each decimal mark."""
UNIT = r" ?(?P<unit>[A-Z]{0,2}\p{Sc}|\b(?:USD|EUR|GBP|JPY|CHF|CNY|INR|CAD|AUD|BRL|MXN)\b|%$) ?"

_INVISIBLE = re.compile(f"[{_ZERO_WIDTH}]")
# The apostrophe that keeps a spreadsheet from running text as a formula, unless it is a quote.
_FORMULA_GUARD = re.compile(f"^'(?=[{re.escape(FORMULA_STARTS)}].*(?<!')$)")
_DECIMAL = re.compile(r"(-?)0*(\d+)(?:[.,](\d*?)0*)?", re.ASCII)
_FLOATS = float, np.floating
_FRACTIONAL = *_FLOATS, Decimal


def category_name(value: Any) -> str:
    """Spell a value so that 3, 3.0 and "3" agree: one missing value turns ints into floats."""
    is_whole = isinstance(value, _FLOATS) and value.is_integer()
    return str(int(value) if is_whole else value)


def as_text(value: Any) -> str:
    """Spell a stored value so that it reads back the same, whatever the text beside it is like."""
    if not isinstance(value, _FRACTIONAL):
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    text = category_name(value) if value == value else ""
    is_like_thousands = text[-4:-3] == "." and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text)
    return f"{text}0" if is_like_thousands else text


def tidy(text: str) -> str:
    """Remove the differences that a user cannot see."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFC", text))
    return _FORMULA_GUARD.sub("", " ".join(visible.split()))


def by_value(text: str) -> str:
    """Also spell 2.50 as 2.5, 4,0 as 4, and 007 as 7."""
    number = _DECIMAL.fullmatch(text := tidy(text))
    return "{}{}.{}".format(*number.groups("")).removesuffix(".") if number else text


def folded(text: str) -> str:
    """Remove the differences that are often slips: letter case, letter width and a full stop."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold().removesuffix(".")
