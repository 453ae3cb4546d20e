"""Reading numbers as people write them, and telling them from categories."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.files.cells import MISSING_MEASUREMENT, Cells, matching, without

_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: (
        rf"^[-+]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
        r"([eE][-+]?\d+)?$"
    )
    for mark, other in _OTHER_MARK.items()
}
_CURRENCY = r" ?[$€£¥] ?"
# Meant as a quantity, whether or not it parses: <0.5, (12.30), 70 kg.
_QUANTITY = r"^[-+(<>=≤≥~$€£¥ ]*[.,]?\d[\d.,' ]*([eE][-+]?\d+)?\D{0,8}$"
_FIGURE = re.compile(r"\W*\d[\d\W]*([eE][-+]?\d+|T[\d\W]+Z?)?")

# Scales such as 2, 3, 4, "5more" have few values, and their words are common.
_LARGEST_SCALE = 10
_TYPO_SHARE = 0.05


@dataclass(frozen=True)
class Notation:
    """What a file as a whole says about its decimal mark, for cells such as 1,234."""

    mark: str | None
    is_binding: bool = False
    """Whether a column may not show the other mark."""
    trusts_points: bool = True
    """Whether 1.234 is a decimal when nothing else tells."""

    @classmethod
    def infer(cls, sample: Iterable[str], separator: str | None, given: str | None) -> Self:
        if given:  # A stored number has a point, whatever the text beside it has.
            return cls(given, is_binding=separator is not None)
        point, comma = (re.compile(_NUMBER[mark]).match for mark in ".,")
        shown = {
            "." if point(text) else ","
            for text in set(sample)
            if bool(point(text)) != bool(comma(text))
        }
        return cls(shown.pop() if len(shown) == 1 else None, trusts_points=separator != ";")


def is_figure(text: str) -> bool:
    """Whether a cell is digits and punctuation, as numbers and dates are and names rarely are."""
    return _FIGURE.fullmatch(text) is not None


def read_numbers(cells: Cells, notation: Notation) -> np.ndarray:
    """Return floats, or name the first cell that is not a number."""
    plain = plain_numbers(cells, notation)
    return _spelt_numbers(cells, notation) if plain is None else plain


def plain_numbers(cells: Cells, notation: Notation) -> np.ndarray | None:
    """The fast way: return floats if the column holds nothing but bare, finite numbers."""
    values = cells.values
    if values.type == pa.string():
        values = without(values, pa.array(MISSING_MEASUREMENT))
        mark = notation.mark or ("." if notation.trusts_points else None)
        if mark != "." and pc.any(pc.match_substring(values, ".")).as_py():
            return None
        if mark == ",":
            values = pc.replace_substring(values, ",", ".")
    try:
        values.slice(0, 100).cast(pa.float64(), safe=False)  # Arrow is slow to fail on many cells.
        numbers = values.cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowInvalid:
        return None
    return None if np.isinf(numbers).any() else np.array(numbers)


def is_meant_as_numbers(cells: Cells) -> bool:
    """Whether a cell that does not parse would be a typo, rather than a category."""
    texts = _bare(cells.spellings)
    is_number = matching(texts, _NUMBER["."]) | matching(texts, _NUMBER[","])
    is_quantity = matching(texts, _QUANTITY)
    if is_quantity.sum() > _LARGEST_SCALE:
        return cells.share(is_quantity) >= 0.5 or is_number.sum() > len(texts) / 2
    words = cells.counts[cells.measured & ~is_number].sum()
    return cells.share(is_number) > 0.5 and words <= max(1, _TYPO_SHARE * cells.counts.sum())


def _spelt_numbers(cells: Cells, notation: Notation) -> np.ndarray:
    texts = _bare(cells.spellings)
    readings = {mark: _parse(texts, mark) for mark in _NUMBER}
    numbers = readings[_choose_mark(cells, readings, notation)]
    numbers[matching(cells.spellings, "%$")] /= 100  # As a spreadsheet stores them.
    for word, value in (("false", 0), ("true", 1)):
        numbers[matching(texts, f"(?i)^{word}$")] = value
    if (faulty := cells.measured & ~np.isfinite(numbers)).any():
        cells.refuse(
            faulty,
            "is not a finite number. Correct it, list it in read.missing, "
            "or train with the column in read.nominal or read.drop.",
        )
    return cells.spread(numbers, np.nan)


def _bare(texts: pa.Array) -> pa.Array:
    """Strip typography, a per cent sign, and the column's currency if it has just one."""
    texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
    if len(pc.unique(pc.extract_regex(texts, "(?P<sign>[$€£¥])").drop_null().field(0))) == 1:
        texts = pc.replace_substring_regex(texts, _CURRENCY, "")
    return pc.replace_substring_regex(texts, " ?%$", "")


def _parse(texts: pa.Array, mark: str) -> np.ndarray:
    valid = pc.if_else(matching(texts, _NUMBER[mark]), texts, None)
    digits = pc.replace_substring_regex(valid, f"[{_OTHER_MARK[mark]} '’]", "")
    return np.array(pc.replace_substring(digits, mark, ".").cast(pa.float64()))


def _choose_mark(cells: Cells, readings: dict[str, np.ndarray], notation: Notation) -> str:
    if notation.mark and notation.is_binding:
        return notation.mark
    point, comma = (cells.counts[~np.isnan(readings[mark])].sum() for mark in ".,")
    if point != comma:
        return "." if point > comma else ","
    ambiguous = np.abs(readings["."] - readings[","]) > 0
    is_trusted = notation.trusts_points and not (ambiguous & matching(cells.spellings, ",")).any()
    if notation.mark is None and ambiguous.any() and not is_trusted:
        cells.refuse(
            ambiguous, "may be a decimal or thousands. Set read.decimal to point or comma."
        )
    return notation.mark or "."
