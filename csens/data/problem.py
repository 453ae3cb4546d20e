"""A labelled table as numbers, with its rows' weights and how they depend on each other."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from csens.data.dependence import NONE, Dependence, find_copies
from csens.data.files import Dataset
from csens.data.inference import infer_schema
from csens.data.labels import check_labels, check_weights, encode_labels
from csens.data.options import as_read_options
from csens.data.schema import CodedTable, Schema
from csens.errors import InputError, WarningNote, counted, issue_warnings

# Members hold rows out one by one, as the published recipe has it, up to this share of copies
# in every class.
_FEW_COPIES = 0.02
# Whole weights with a larger mean are survey weights or costs, and too many rows to repeat.
_MOST_REPEATS = 10
_HEAVIEST_SHARE = 10  # No row may hold more than one part in so many of all the weight,
_HEAVY = 100  # if it also weighs this many times the median.


@dataclass(frozen=True)
class Problem:
    schema: Schema
    codes: np.ndarray
    classes: np.ndarray
    y: np.ndarray
    """Each row's index into `classes`."""
    weights: np.ndarray
    dependence: Dependence
    """As it was given or recognised. It does not cover copies."""

    @classmethod
    def read(
        cls,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        read: Any = None,
        warn: bool = True,
    ) -> Self:
        """Read what `fit` takes. The schema gets all notes, and `warn` raises the new warnings."""
        options = as_read_options(read)
        table = infer_schema(X, options, groups=groups, time=time)
        n_seen = len(X.notes) if isinstance(X, CodedTable) else 0
        classes, labels = encode_labels(y, len(table.codes))
        notes = list(table.notes)
        if not isinstance(X, CodedTable):
            classes, labels = check_labels(y, classes, labels, options, notes)
        weights = check_weights(sample_weight, len(labels))
        problem = cls(table.schema, table.codes, classes, labels, weights, table.dependence)
        notes += problem._notes_on_copies() + problem._notes_on_weights()
        issue_warnings(notes[n_seen:] if warn else ())
        # In place, so that the copies need not be found again.
        object.__setattr__(problem, "schema", replace(table.schema, notes=tuple(notes)))
        return problem

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls.read(dataset, dataset.labels, warn=False)

    @classmethod
    def read_independent(cls, X: Any, y: Any, read: Any = None) -> Self:
        """For a method that splits nothing."""
        return cls.read(X, y, groups=NONE, time=NONE, read=read)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == len(self) and (rows == np.arange(len(self))).all():
            return self
        codes, y, weights = (array[rows] for array in (self.codes, self.y, self.weights))
        return replace(
            self, codes=codes, y=y, weights=weights, dependence=self.dependence.take(rows)
        )

    @property
    def split_dependence(self) -> Dependence:
        """With copies kept together: what folds must respect."""
        return self.dependence if self._copies is None else self._with_copies

    @property
    def member_dependence(self) -> Dependence:
        """The same, unless copies are too few to matter for anything but a reported score."""
        return self.split_dependence if self._has_many_copies else self.dependence

    @property
    def n_copies(self) -> int:
        """The rows that copy an earlier one, and are kept on its side of a split."""
        if self._copies is None or self._with_copies is self.dependence:
            return 0
        return len(self) - 1 - int(self._copies.max())

    def weighted(self, class_weight: str | Mapping | None) -> tuple[Self, np.ndarray]:
        """Return the rows to train on with both kinds of weight, and which of these rows each is.

        Rows without weight go. Small whole sample weights become copies of their rows, so that
        they mean exactly what scikit-learn says they do.
        """
        weights = self.weights.clip(0, self._largest_weight)
        by_class = class_weights(self.y, self.classes, weights, class_weight)[self.y]
        rows = np.flatnonzero(by_class * weights)
        if len(rows) < 2:
            raise InputError("The weights leave one sample or none; at least two rows need weight.")
        counts, source = weights[rows], self
        if 1 < counts.mean() <= _MOST_REPEATS and (counts % 1 == 0).all():
            rows, weights = rows.repeat(counts.astype(int)), np.ones(len(self))
            if not (self.dependence or self.dependence.finds_copies):
                source = replace(self, dependence=self.dependence.with_groups(np.arange(len(self))))
        problem, weights = source.take(rows), (by_class * weights)[rows]
        return problem if (problem.weights == weights).all() else replace(
            problem, weights=weights
        ), rows

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.schema, self.classes.tolist())).encode())
        for array in self.codes, self.y, self.dependence.groups, self.dependence.time:
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def _copies(self) -> np.ndarray | None:
        # A copy at a later time is a row that did come again.
        if self.dependence.time is not None or not self.dependence.finds_copies:
            return None
        return find_copies(self.codes, self.schema.nominal, self.y)

    @cached_property
    def _with_copies(self) -> Dependence:
        assert self._copies is not None
        return self.dependence.with_groups(self._copies)

    @cached_property
    def _has_many_copies(self) -> bool:
        if self._copies is None:
            return False
        originals = self.y[np.unique(self._copies, return_index=True)[1]]
        counts = np.bincount(self.y)
        return bool(
            (np.bincount(originals, minlength=len(counts)) < (1 - _FEW_COPIES) * counts).any()
        )

    @cached_property
    def _largest_weight(self) -> float:
        if self.weights.min() == self.weights.max():
            return np.inf
        ordered = np.sort(self.weights[self.weights > 0])
        lighter = ordered.cumsum()[-2::-1][: _HEAVIEST_SHARE - 1]  # Without the 1, 2, … heaviest
        level = (lighter / (_HEAVIEST_SHARE - 1 - np.arange(len(lighter)))).min(initial=np.inf)
        return float(max(level, _HEAVY * np.median(ordered)))

    def _notes_on_copies(self) -> list[str]:
        if self._copies is None:
            return []
        if not self.n_copies:
            return [
                WarningNote(
                    "Equal rows occur in too many groups to be kept on one side of each split. "
                    "Scores flatter unless new groups will repeat old rows just as often."
                )
            ]
        note = (
            f"Found {counted(self.n_copies, 'row')} equal to an earlier row. Copies stay on one "
            "side of each split, so scores are for rows that are new; group=none turns that off."
        )
        return [WarningNote(note) if self._has_many_copies else note]

    def _notes_on_weights(self) -> list[str]:
        if self.weights[row := int(self.weights.argmax())] <= self._largest_weight:
            return []
        return [
            WarningNote(
                f"The sample_weight of {self.weights[row]:g} at position {row} would drown the "
                f"other rows, so weights were clipped at {self._largest_weight:.3g}."
            )
        ]


def class_weights(
    y: np.ndarray, classes: np.ndarray, sample_weight: np.ndarray, given: str | Mapping | None
) -> np.ndarray:
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str):  # A fold may lack a class, which compute_class_weight refuses.
        totals = np.bincount(y, sample_weight, len(classes))
        return 1 / np.where(totals > 0, totals, np.inf)
    known = classes.tolist()
    if any(label not in given for label in known) and (strays := set(given) - set(known)):
        raise InputError(f"class_weight names {strays.pop()!r}; the classes are {known}.")
    return np.array([given.get(label, 1) for label in known], float)
