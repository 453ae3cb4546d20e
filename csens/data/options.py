"""Overrides for the choices that the table reader makes. The command line spells them `read.*`."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NoReturn

from csens.errors import InputError

# Words spare the user from quoting punctuation for both the shell and Hydra.
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy", "ymd")

_COLUMN_LISTS = ("nominal", "numeric", "date", "drop", "keep")
_SPELLINGS = ("missing", "date_format", "merge_spellings")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table file. Whatever is left unset, the reader decides."""

    header: bool | None = None
    """Whether the first row names the columns."""
    skip: int | None = None
    """How many rows stand above the table."""
    separator: str | None = None
    """One character, or comma, semicolon, tab, pipe or space (any run of blanks)."""
    decimal: str | None = None
    """The decimal mark: point or comma."""
    encoding: str | None = None
    """The text encoding, if it is not UTF-8."""
    sheet: str | int | None = None
    """A workbook's sheet, by name or by number from 1."""
    nominal: tuple[str, ...] = ()
    """Columns to read as categories."""
    numeric: tuple[str, ...] = ()
    """Columns to read as numbers."""
    date: tuple[str, ...] = ()
    """Columns to read as dates."""
    drop: tuple[str, ...] = ()
    """Columns to leave out."""
    keep: tuple[str, ...] = ()
    """Columns to use although they look like row identifiers."""
    date_format: str | None = None
    """dmy, mdy, ymd, or a strptime format such as %d.%m.%Y."""
    missing: tuple[str, ...] = ()
    """More spellings of a missing value."""
    merge_spellings: bool | None = None
    """Whether Yes and yes are always or never one value. By default, only a stray is merged."""

    def __post_init__(self) -> None:
        for option in (*_COLUMN_LISTS, "missing"):
            object.__setattr__(self, option, _as_texts(getattr(self, option)))
        for option, words in (
            ("separator", SEPARATORS | {r"\t": "\t"}),
            ("decimal", DECIMAL_MARKS),
        ):
            value = getattr(self, option)
            object.__setattr__(self, option, words.get(str(value), value))
        self._check_values()
        self._check_columns()

    def spellings(self) -> "ReadOptions":
        """Only the options that say what values mean, rather than how one file is laid out."""
        return ReadOptions(**{option: getattr(self, option) for option in _SPELLINGS})

    def with_spellings_of(self, other: "ReadOptions") -> "ReadOptions":
        """Fill in those options from `other`, where they are unset here."""
        unset = [option for option in _SPELLINGS if getattr(self, option) in (None, ())]
        return replace(self, **{option: getattr(other, option) for option in unset})

    def _check_values(self) -> None:
        for option in ("header", "merge_spellings"):
            if not isinstance(getattr(self, option), bool | None):
                self._refuse(option, "true or false")
        if self.skip is not None and (type(self.skip) is not int or self.skip < 0):
            self._refuse("skip", "a number of rows, 0 or more")
        if self.separator is not None and not _is_separator(self.separator):
            self._refuse("separator", f"one ASCII character, or one of {', '.join(SEPARATORS)}")
        if self.decimal not in (None, *DECIMAL_MARKS.values()):
            self._refuse("decimal", " or ".join(DECIMAL_MARKS))
        if self.encoding is not None and not _is_text_encoding(self.encoding):
            self._refuse("encoding", "a text encoding, such as utf-8, cp1252 or utf-16")
        if self.sheet is not None and type(self.sheet) not in (str, int):
            self._refuse("sheet", "a sheet's name, or its number from 1")
        if self.date_format not in (None, *DATE_ORDERS) and not _is_strptime(self.date_format):
            self._refuse("date_format", f"{', '.join(DATE_ORDERS)} or a format such as %d.%m.%Y")

    def _check_columns(self) -> None:
        used = {*self.nominal, *self.numeric, *self.date, *self.keep}
        kinds = Counter(self.nominal + self.numeric + self.date)
        for name in sorted(used):
            if name in self.drop or kinds[name] > 1:
                rivals = [
                    f"read.{option}" for option in _COLUMN_LISTS if name in getattr(self, option)
                ]
                raise InputError(f"Column {name!r} is in {' and '.join(rivals)}; choose one.")

    def _refuse(self, option: str, allowed: str) -> NoReturn:
        raise InputError(f"read.{option} must be {allowed}, not {getattr(self, option)!r}.")


def _as_texts(value: object) -> tuple[str, ...]:
    """Hydra hands over a list, or a bare string or number for a single item."""
    if value is None:
        return ()
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return tuple(dict.fromkeys(map(str, items)))


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n'


def _is_strptime(value: object) -> bool:
    fields = re.findall("%(.?)", str(value))
    return 0 < len(fields) == len(set(fields) & set("aAbBdfHIjmMpSyYzZ"))


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(codecs.lookup(name).name)
    except (LookupError, TypeError, UnicodeError):
        return False
    return True


AUTOMATIC = ReadOptions()
