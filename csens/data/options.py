"""Overrides for how a table is read: `read.*` on the command line, and `read` in Python."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from csens.errors import InputError

# Words spare the user from quoting punctuation for both the shell and Hydra.
SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
DECIMAL_MARKS = {"point": ".", "comma": ","}
DATE_ORDERS = ("dmy", "mdy", "ymd")

_COLUMN_LISTS = ("nominal", "numeric", "date", "drop", "keep")
_NOTATION = ("missing", "date_format", "merge_spellings")


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for how a table is read. Whatever is left unset, the reader decides.

    Columns are given by name or by number from 1, alone or in a list. The first five options
    apply to files only.

    Parameters
    ----------
    header : bool, optional
        Whether the first row names the columns.
    skip : int, optional
        How many rows stand above the table.
    separator : str, optional
        One character, or "comma", "semicolon", "tab", "pipe" or "space" (any run of blanks).
    encoding : str, optional
        The text encoding, if it is not UTF-8.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    decimal : {"point", "comma"}, optional
        The decimal mark.
    nominal, numeric, date : list of str or int, default=()
        Columns to read as categories, as numbers and as dates.
    drop, keep : list of str or int, default=()
        Columns to leave out, and columns to use although they look like identifiers or free text.
    date_format : str, optional
        "dmy", "mdy", "ymd", or a strptime format such as "%d.%m.%Y".
    missing : list of str or float, default=()
        More markers of a missing value.
    merge_spellings : bool, optional
        Whether Yes and yes are always or never one value. By default, only a stray is merged.

    Examples
    --------
    >>> from csens import ReadOptions
    >>> ReadOptions(nominal="ward", missing=-999).missing
    ('-999',)
    """

    header: bool | None = None
    skip: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    nominal: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    date: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    date_format: str | None = None
    missing: tuple[str, ...] = ()
    merge_spellings: bool | None = None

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

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self._given().items())
        return f"ReadOptions({', '.join(given)})"

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def _notation(self) -> "ReadOptions":
        """Only the options that say what values mean, rather than how one file is laid out."""
        return ReadOptions(**{option: getattr(self, option) for option in _NOTATION})

    def _with_notation_of(self, other: "ReadOptions") -> "ReadOptions":
        """Add `other`'s markers of missing values, and fill in what is unset here."""
        if other == AUTOMATIC:
            return self
        return replace(replace(other, **self._given()), missing=self.missing + other.missing)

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


def as_read_options(given: ReadOptions | Mapping[str, Any] | None) -> ReadOptions:
    if isinstance(given, ReadOptions | None):
        return given or AUTOMATIC
    if not isinstance(given, Mapping) or given.keys() - vars(AUTOMATIC).keys():
        known = ", ".join(vars(AUTOMATIC))
        raise InputError(f"read must be ReadOptions or a dict with any of {known}; got {given!r}.")
    return ReadOptions(**given)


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
