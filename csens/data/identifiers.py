"""Recognising columns that only name their rows. Numbered class by class, they give it away."""

import functools
import re

import numpy as np
from pyarrow import compute as pc

from csens.data.columns import Cells, matching

_SUBJECTS = "patient|subject|participant|respondent|person|customer|client|user|member|employee"
_SUBJECTS += "|student|household|animal"
_RECORDS = "record|case|sample|specimen|serial|accession|order|invoice|ticket|booking|encounter"
_RECORDS += "|account|transaction|application|entry|obs|row"
_NUMBER = "number|num|nbr|nr|no|nº|n°|key|ref|#"
_SHORT_SUBJECTS = (
    r"(p|pat|pt|cust|emp|hh|u?subj)id|(pat|pt|cust|emp|subj) (id|no|num|nbr|nr)|subj|rid|eid"
)
_SHORT_SUBJECTS += rf"|(.* )?({_SUBJECTS}) ?(uid|uuid|hash)|nhs (number|no)"
_IDENTIFIER = re.compile(
    r"(.* )?(id|identifier|uuid|guid|mrn|ssn)|id\d*( .*)?|idx|index( level \d+)?|row ?names?|row|#"
    rf"|unnamed \d+|{_SUBJECTS}|(.* )?({_SUBJECTS}|{_RECORDS}|claim|policy|loan|id) ?(id|{_NUMBER})"
    f"|{_SHORT_SUBJECTS}|case|sample|specimen"
)
_SUBJECT_IDENTIFIER = re.compile(
    rf"(.* )?({_SUBJECTS}) ?(id|identifier|code|name|{_NUMBER})|patient|subject|participant|id"
    f"|mrn|{_SHORT_SUBJECTS}"
)
_DATE = re.compile(r"(.* )?(date|datetime|timestamp)( .*)?")
_IDENTIFIER_IF_UNIQUE = re.compile(
    rf"(.* )?({_NUMBER}|code|barcode|reference|phone)|{_RECORDS}|pk|seqn?"
    r"|\w*(?<!ac|pa|lu|ip|qu|gr|ro|al|ol)(?<!^b)id"  # But not acid, paid, fluid, valid, …
)
_MEASUREMENT = re.compile(
    r"\b(age|year|month|week|day|hour|minute|second|date|time|timestamp|duration|price|cost|amount"
    "|income|salary|wage|revenue|sale|balance|value|total|count|population|score|level|rate|dose"
    "|weight|mass|height|length|width|depth|size|area|volume|distance|mileage|altitude|elevation"
    r"|glucose|cholesterol|calorie|platelet|reynolds|follower|view|odometer|speed|temperature|pressure|frequency|wavelength|usd|eur|kg|mg|km|cm|mm|ms|hz)s?\b"
)
_UNIQUE_SHARE = 0.9  # Real lists of names and numbers repeat a few.
# With fewer rows than these, a real feature is often unique, or sorted, by chance.
_ROWS_FOR_COUNTING = 4
_ROWS_FOR_UNIQUE = 10
_ROWS_FOR_SORTED = 20
_MANY_IDS = 20  # Fewer, such as a ward_id, are a category. More name patients or the like.
# At this many rows per usual step between values, a measurement would have about nine ties.
_CROWDED = 25
_FEWEST_SUBJECTS = 5
_WORDS_IN_FREE_TEXT = 4


def is_named_as_measurement(name: str) -> bool:
    return _MEASUREMENT.search(_words(name)) is not None


def is_named_as_date(name: str) -> bool:
    return _DATE.fullmatch(_words(name)) is not None


def is_named_as_subject(name: str) -> bool:
    return _SUBJECT_IDENTIFIER.fullmatch(_words(name)) is not None


def is_subject_identifier(cells: Cells) -> bool:
    """Whether a column names patients or the like, even few of them or as declared categories."""
    if not is_named_as_subject(cells.name):
        return False
    has_digits = matching(cells.texts, r"\d").any()  # Without, a subject may be one at school.
    return cells.measured.sum() >= (_FEWEST_SUBJECTS if has_digits else _MANY_IDS)


def is_named_id(name: str) -> bool:
    """Whether even numbers with fractions, such as 12.3, would be identifiers."""
    return _words(name).rpartition(" ")[2] == "id"


def is_free_text(cells: Cells) -> bool:
    n_distinct, n_cells = cells.measured.sum(), cells.counts[cells.measured].sum()
    if n_distinct < max(_ROWS_FOR_UNIQUE, n_cells / 2):
        return False
    return pc.mean(pc.count_substring(cells.texts, " ")).as_py() >= _WORDS_IN_FREE_TEXT - 1


def is_text_identifier(cells: Cells, by_name_only: bool = False) -> bool:
    name, n_distinct = _words(cells.name), cells.measured.sum()
    is_unique = n_distinct >= _UNIQUE_SHARE * cells.counts[cells.measured].sum() > 0
    if _IDENTIFIER.fullmatch(name):  # Without digits, a subject or a client may be a category.
        return is_unique or matching(cells.texts, r"\d").sum() >= _MANY_IDS
    is_candidate = not by_name_only or _IDENTIFIER_IF_UNIQUE.fullmatch(name) is not None
    return is_candidate and is_unique and n_distinct >= _ROWS_FOR_UNIQUE


def is_numeric_identifier(cells: Cells, numbers: np.ndarray) -> bool:
    name, numbers = _words(cells.name), numbers[~np.isnan(numbers)]
    count = len(numbers)
    if _IDENTIFIER.fullmatch(name):
        return cells.measured.sum() >= min(_UNIQUE_SHARE * count, _MANY_IDS)
    if count >= _ROWS_FOR_COUNTING and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        return True
    if count < _ROWS_FOR_UNIQUE or numbers.min() < 0 or is_named_as_measurement(cells.name):
        return False
    if _IDENTIFIER_IF_UNIQUE.fullmatch(name) and is_text_identifier(cells):
        return True
    shortest, longest = (len(f"{end:.0f}") for end in (numbers.min(), numbers.max()))
    n_digits = longest if shortest == longest else 0
    if numbers.max() > 2**53:  # Floats no longer tell such numbers apart.
        return n_digits > 0 and is_text_identifier(cells)
    if any(len(np.unique(part)) < 0.97 * len(part) for part in (numbers[:200], numbers)):
        return False
    steps = np.diff(np.unique(numbers)).astype(np.int64)
    steps //= np.gcd.reduce(steps)
    usual_step = np.median(steps)
    # A counter, perhaps after sorting the rows or setting some aside.
    is_counter = (steps == 1).mean() >= 0.75 or (usual_step <= 2 and count >= 2 * _CROWDED)
    never_ties = n_digits >= 4 and len(steps) == count - 1 and count / usual_step >= _CROWDED
    return bool(is_counter or never_ties or (n_digits >= 6 and is_strictly_sorted(numbers)))


def is_strictly_sorted(numbers: np.ndarray) -> bool:
    steps = np.sign(np.diff(numbers))
    return len(numbers) >= _ROWS_FOR_SORTED and abs(steps.sum()) == len(steps)


@functools.lru_cache(4096)
def _words(name: str) -> str:
    """Spell PatientID and patient_id as "patient id"."""
    return " ".join(re.findall(r"[^\W_]+°?|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
