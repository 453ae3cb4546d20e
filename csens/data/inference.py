"""The one set of rules that decides what each column of a training table is."""

from typing import Any

import numpy as np

from csens.data import identifiers, numeric
from csens.data.categories import learn_categories
from csens.data.columns import Cells, Column, Kind, matching
from csens.data.dates import AmbiguousDatesError, is_meant_as_dates, read_dates
from csens.data.grouping import index_clues, is_column, read_dependence
from csens.data.options import AUTOMATIC, ReadOptions
from csens.data.schema import CodedTable, Schema, read_columns, with_ranges
from csens.data.table import UNNAMED, as_table, from_array, name_key
from csens.errors import InputError, WarningNote, listed

_PARSERS = {"numeric": numeric.read_numbers, "date": read_dates, "nominal": learn_categories}
_MANY_CATEGORIES = 20
_COMMON_SHARE = 0.2
_IDENTIFIES = "which only identifies its rows; read.keep keeps it."


class _NoFeatureError(Exception):
    """Says why a column is left out."""


def infer_schema(
    X: Any,
    options: ReadOptions = AUTOMATIC,
    target: int | None = None,
    *,
    groups: Any = None,
    time: Any = None,
) -> CodedTable:
    """Read a training table, apart from any column at position `target`.

    `groups` and `time` are each a column's name, a value for each row, "none", or None to have
    them recognised.
    """
    if isinstance(X, CodedTable):
        notes = list(X.notes)
        dependence = read_dependence(X, None, [], groups, time, options, notes)
        return CodedTable(X.schema, X.codes, tuple(notes), dependence)
    table = as_table(X)
    is_array = isinstance(table, np.ndarray)
    if isinstance(table, np.ndarray):
        if options == AUTOMATIC and not (is_column(groups) or is_column(time)):
            names = tuple(f"x{i}" for i in range(table.shape[1]))
            columns = with_ranges([Column(name, unit="") for name in names], table)
            coded = CodedTable(Schema(columns, False, names), table)
            return infer_schema(coded, groups=groups, time=time)
        table = from_array(table)
    table.refuse_repeats(table.names)
    kinds = {i: kind for kind in _PARSERS for i in table.listed_in(options, kind)}
    kept, dropped = (table.listed_in(options, option) for option in ("keep", "drop"))
    for name, given in ("group", groups), ("time", time):
        if is_column(given) and table.resolve(str(given), name) == target:
            raise InputError(f"{name} and target are both {table.names[target]!r}.")
    if is_column(groups):  # New groups would all be unseen.
        dropped |= {table.resolve(str(groups), "group")} - kept
    found_identifiers = []

    def read(position: int, notes: list[str]) -> tuple[np.ndarray, Column] | None:
        cells = Cells(table, position, options)
        try:
            return _read_column(cells, kinds.get(position), is_array or position in kept, notes)
        except _NoFeatureError as reason:
            if str(reason) == _IDENTIFIES:
                if _is_category_code(cells):
                    return learn_categories(cells, Column(cells.name, "nominal"), notes)
                found_identifiers.append(position)
            notes[:] = [WarningNote(f"Left out {cells.name!r}, {reason}")]
            return None

    inputs = [i for i in range(len(table.names)) if i != target]
    codes, found, notes = read_columns(table, read, [i for i in inputs if i not in dropped])
    if not found:
        hint = " ".join(notes[:3]) or "Check read.separator and read.drop."
        others = "" if target is None else f" besides {table.names[target]!r}"
        raise InputError(f"{table.source} has no column to learn from{others}. {hint}")
    names = tuple(table.names[i] for i in inputs)
    schema = Schema(with_ranges(found, codes), table.named, names, options._notation())
    # Leaving a patient's number out does not make their visits independent.
    found_identifiers += [i for i in dropped if identifiers.is_named_as_subject(table.names[i])]
    clues = [Cells(table, i, options) for i in sorted(found_identifiers)] + index_clues(X, options)
    dependence = read_dependence(
        CodedTable(schema, codes), table, clues, groups, time, options, notes
    )
    return CodedTable(schema, codes, tuple(notes), dependence)


def _is_category_code(cells: Cells) -> bool:
    """Whether an ID, such as a region's, has a value that is too common for an identifier."""
    commonest = cells.counts[cells.measured].max()
    is_common = commonest > max(_COMMON_SHARE * len(cells.values), _MANY_CATEGORIES)
    return is_common and not identifiers.is_named_as_subject(cells.name)


def is_remark(cells: Cells) -> bool:
    """Whether a column has no name and few values, as notes beside a table have."""
    is_unnamed = name_key(cells.name).startswith(UNNAMED)
    return is_unnamed and cells.spread(cells.texts.is_valid(), False).mean() < 0.5


def _read_column(
    cells: Cells, given: Any, is_kept: bool, notes: list[str]
) -> tuple[np.ndarray, Column]:
    if given:
        return _PARSERS[given](cells, Column(cells.name, given), notes)
    if not is_kept and is_remark(cells):
        raise _NoFeatureError("which has no name and few values; read.keep keeps it.")
    if not is_kept and identifiers.is_subject_identifier(cells):
        raise _NoFeatureError(_IDENTIFIES)
    parsed = None if cells.declared == "date" else numeric.plain_numbers(cells, Column(cells.name))
    # With no number beside them, None and NA are two categories.
    if parsed is None or (_is_empty(parsed[0]) and len(cells.texts.drop_null()) > 1):
        kind = cells.declared or _kind_of_text(cells, is_kept, notes)
        try:
            parsed = _PARSERS[kind](cells, Column(cells.name, kind), notes)
        except AmbiguousDatesError as error:
            if is_kept:
                raise
            raise _NoFeatureError(f"whose dates are ambiguous. {error}") from None
    codes, column = parsed
    if not is_kept and _is_empty(codes):
        raise _NoFeatureError("which has no values.")
    if column.unit != "" or not (numeric.is_whole(codes) or identifiers.is_named_id(cells.name)):
        if cells.declared and column.unit == "" and numeric.looks_like_thousands(codes):
            notes.append(numeric.thousands_warning(cells))
        return parsed
    if not is_kept and identifiers.is_numeric_identifier(cells, codes):
        raise _NoFeatureError(_IDENTIFIES)
    if numeric.is_zero_padded(cells):
        if not is_kept and identifiers.is_text_identifier(cells):
            raise _NoFeatureError(_IDENTIFIES)
        notes.append(f"Read {cells.name!r} as codes, since some start with 0; see read.numeric.")
        return learn_categories(cells, Column(cells.name, "nominal"), notes)
    if not is_kept and identifiers.is_strictly_sorted(codes):
        notes.append(f"The rows are sorted by {cells.name!r}. If it numbers them, use read.drop.")
    return parsed


def _is_empty(codes: np.ndarray) -> bool:
    return bool(np.isnan(codes[0]) and np.isnan(codes).all())


def _kind_of_text(cells: Cells, is_kept: bool, notes: list[str]) -> Kind:
    if is_meant_as_dates(cells):
        return "date"
    # IDs such as 17 and 17b are not numbers with a typo.
    is_named = not is_kept and identifiers.is_text_identifier(cells, by_name_only=True)
    if not is_named and numeric.is_meant_as_numbers(cells):
        return "numeric"
    if not is_kept and identifiers.is_free_text(cells):
        raise _NoFeatureError("which is free text; read.keep makes each text a category.")
    if not is_kept and identifiers.is_text_identifier(cells):
        raise _NoFeatureError(_IDENTIFIES)
    if codes := numeric.codes_among_numbers(cells):
        notes.append(
            WarningNote(f"Read {cells.name!r} as categories, since it has {listed(codes, 3)}.")
        )
    elif matching(cells.texts, r"\d").sum() > _MANY_CATEGORIES:
        examples = listed(cells.texts.drop_null().to_pylist(), 3)
        notes.append(f"Read {cells.name!r} as categories, not as numbers or dates: {examples}.")
    return "nominal"
