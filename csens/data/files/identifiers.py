"""Recognising columns that only name their rows. In a sorted file they give the class away."""

import re

import numpy as np

from csens.data.files.cells import Cells

_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|idx|index|row|rownames?|row[\W_]?(number|num|no)|n[or]\.?|#"
    r"|unnamed[\W_]+\d+|__index_level_\d+__)|.*[a-z](Id|ID)"
)
_UNIQUE_SHARE = 0.9  # Real lists of names and numbers repeat a few.
# With fewer rows than these, a real feature is often unique, or sorted, by chance.
_ROWS_FOR_COUNTING = 4
_ROWS_FOR_UNIQUE = 10
_ROWS_FOR_SORTED = 20
_GAP_ALLOWANCE = 1.25
_MANY_IDS = 20  # Fewer, such as a ward_id, are a category. More name patients or the like.


def is_text_identifier(cells: Cells) -> bool:
    distinct = len(cells.spellings)
    has_evidence = distinct >= _ROWS_FOR_UNIQUE or _NAME.fullmatch(cells.name) is not None
    return has_evidence and distinct >= _UNIQUE_SHARE * cells.counts.sum() > 0


def is_numeric_identifier(name: str, numbers: np.ndarray) -> bool:
    if any((part != np.round(part))[~np.isnan(part)].any() for part in (numbers[:100], numbers)):
        return False  # The first few nearly always tell.
    count = len(numbers)
    if _NAME.fullmatch(name):
        return len(np.unique(numbers)) >= min(_UNIQUE_SHARE * count, _MANY_IDS)
    steps = np.diff(numbers)
    if count >= _ROWS_FOR_COUNTING and numbers[0] in (0, 1) and (steps == 1).all():
        return True
    if count >= _ROWS_FOR_SORTED and ((steps > 0).all() or (steps < 0).all()):
        return True
    # A counter, perhaps after sorting the rows or deleting a few.
    is_dense = count - 1 <= np.ptp(numbers) < _GAP_ALLOWANCE * count
    return bool(count >= _ROWS_FOR_UNIQUE and is_dense and len(np.unique(numbers)) == count)


def is_named_as_identifier(name: str) -> bool:
    return _NAME.fullmatch(name) is not None
