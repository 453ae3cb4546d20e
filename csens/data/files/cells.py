"""One column of a file, on its way to becoming numbers, dates or categories."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from csens.data.files.wording import quoted
from csens.errors import InputError

ALWAYS_MISSING = ("", "?", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_MEASUREMENT = (
    *("NA", "na", "N/A", "n/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "null", "Null", "None", "none", "\\N", "-", "--", "–", "—", "."),
)
"""Missing among numbers and dates, but possible categories."""


@dataclass(frozen=True)
class Cells:
    """Parsers work on the distinct `spellings`, and `spread` their results over the rows."""

    file: str
    name: str
    values: pa.ChunkedArray
    """Trimmed text or stored numbers, null where missing."""
    rows: np.ndarray

    @cached_property
    def spellings(self) -> pa.Array:
        """The distinct texts, in order of first appearance."""
        return self._encoded.dictionary

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self._codes + 1, minlength=len(self.spellings) + 1)[1:]

    @cached_property
    def measured(self) -> np.ndarray:
        """Which spellings must parse if the column holds numbers or dates."""
        return ~np.asarray(pc.is_in(self.spellings, pa.array(MISSING_MEASUREMENT)))

    def share(self, chosen: np.ndarray) -> float:
        """Return the share of the measured cells that have one of the chosen spellings."""
        return self.counts[chosen].sum() / max(self.counts[self.measured].sum(), 1)

    def spread(self, by_spelling: np.ndarray, missing: Any) -> np.ndarray:
        return np.append(by_spelling, missing)[self._codes]

    def refuse(
        self, faulty: np.ndarray, problem: str, error: type[InputError] = InputError
    ) -> NoReturn:
        """Point to the first cell that has one of the faulty spellings."""
        code = int(np.argmax(faulty))
        row, text = self.rows[np.argmax(self._codes == code)], self.spellings[code].as_py()
        raise error(f"{self.file}, row {row}, column {self.name!r}: {quoted(text)} {problem}")

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.values.cast(pa.string()).combine_chunks().dictionary_encode()

    @cached_property
    def _codes(self) -> np.ndarray:
        return self._encoded.indices.fill_null(-1).to_numpy()


def without(values: pa.ChunkedArray, markers: pa.Array) -> pa.ChunkedArray:
    """Return `values` with nulls in place of the markers."""
    marked = pc.is_in(values, markers)
    return pc.if_else(marked, None, values) if pc.any(marked).as_py() else values


def matching(texts: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(texts, pattern))
