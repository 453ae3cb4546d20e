"""Splitting a data set, and preparing each split from its training rows alone."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from csens.data.files import Dataset
from csens.data.inputs import read_training_data
from csens.data.schema import Schema
from csens.data.stratifying import deal
from csens.ensemble.fitting import TrainingSet, make_query
from csens.ensemble.weighting import weigh
from csens.errors import InputError
from csens.limits import check_size
from csens.members.contract import Query
from csens.members.recipes import Recipe
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks

N_FOLDS = 5
_BYTES_AT_ONCE = 2**30


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray | None  # None tests out of bag, on the training rows.
    seed: int


def split(y: np.ndarray, rows: np.ndarray, seed: int) -> list[Fold]:
    return [
        Fold(np.setdiff1d(rows, test, assume_unique=True), test, derive(seed, i))
        for i, test in enumerate(deal(y, rows, N_FOLDS, seed))
    ]


class Prepared(NamedTuple):
    training: TrainingSet
    training_rows: np.ndarray  # The data set's row for each row of the sample.
    test: Query
    test_rows: np.ndarray


@dataclass(frozen=True)
class Problem:
    """A data set as numbers. Nothing in it is learnt from the rows' values."""

    schema: Schema
    codes: np.ndarray
    classes: np.ndarray
    y: np.ndarray
    class_weight: str | Mapping | None

    @classmethod
    def of(cls, dataset: Dataset, class_weight: str | Mapping | None = None) -> Self:
        return cls.read(dataset, dataset.labels, class_weight=class_weight)

    @classmethod
    def read(
        cls, X: Any, y: Any, read: Any = None, class_weight: str | Mapping | None = None
    ) -> Self:
        table, classes, y = read_training_data(X, y, read)
        schema, codes = table.schema, np.ascontiguousarray(table.codes)
        check_size(len(codes), len(schema.columns), len(classes))
        if len(y) < N_FOLDS:
            raise InputError(f"The table has {len(y)} rows; a study needs {N_FOLDS} or more.")
        if isinstance(class_weight, Mapping):  # On a command line, every class is text.
            by_name = {str(label).lower(): label for label in classes.tolist()}
            by_name |= {str(label): label for label in classes.tolist()}
            class_weight = {by_name.get(str(name), name): w for name, w in class_weight.items()}
        return cls(schema, codes, classes, y, class_weight)

    def digest(self) -> str:
        digest = hashlib.sha256(repr((self.schema, self.classes.tolist())).encode())
        for array in self.codes, self.y:
            digest.update(array.data)
        return digest.hexdigest()

    def outer_folds(self, seed: int, repeats: int) -> list[Fold]:
        rows = np.arange(len(self.y))
        seeds = (derive(seed, "folds", repeat) for repeat in range(repeats))
        return [fold for seed in seeds for fold in split(self.y, rows, seed)]

    def prepare(self, fold: Fold, recipe: Recipe, runtime: Runtime) -> Prepared:
        y = self.y[fold.train]
        kept, weights = weigh(y, self.classes, np.ones(len(y)), self.class_weight)
        codes = self.codes if len(kept) == len(self.y) else self.codes[fold.train[kept]]
        training = TrainingSet.prepare(
            codes, self.schema.n_categories, y[kept], len(self.classes), weights, recipe
        )
        rows = fold.train[kept][training.order]
        if fold.test is None:
            return Prepared(training, rows, training.own_rows(runtime), rows)
        test = make_query(self.codes[fold.test], training.encoder, recipe, runtime)
        return Prepared(training, rows, test, fold.test)

    def batches(
        self, folds: Sequence[Fold], recipe: Recipe, n_members: int, runtime: Runtime
    ) -> Iterator[tuple[slice, list[Prepared], Runtime]]:
        """Prepare as many folds at a time as memory allows, so that they can train together."""
        width = sum(len(column.categories) or 1 for column in self.schema.columns)
        fold_bytes = len(self.y) * (16 * width + 3 * n_members)
        for batch in blocks(len(folds), _BYTES_AT_ONCE // fold_bytes):
            stage = runtime.stage(batch.start / len(folds), batch.stop / len(folds))
            yield batch, [self.prepare(fold, recipe, runtime) for fold in folds[batch]], stage
