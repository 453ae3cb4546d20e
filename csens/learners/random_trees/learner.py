"""The random-tree learner and its members. They grow and answer on the CPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.options import NONE, option, whole
from csens._runtime.threads import blocks, map_in_threads, shares
from csens.data.encoding import RobustEncoder, UnsupervisedEncoder
from csens.learners.base import (
    Arrays,
    FitResult,
    Learner,
    Predictions,
    SoftMembers,
    Task,
    TrainingSet,
)
from csens.learners.random_trees.growing import Columns, Growth, grow
from csens.learners.random_trees.nodes import Nodes, descend

_CUTS_PER_ROOT_OF_INPUTS = 3
_WEIGHT_STEPS = 2**20
_ROWS_WORTH_A_THREAD = 2**11
_DESCENTS_WORTH_A_THREAD = 2**14
_CELLS_IN_CACHE = 2**16
_WEIGHT_ALWAYS_DRAWN = 0.25  # The heaviest rows, which hold this share of the weight.


@dataclass(repr=False, eq=False)
class RandomTree(Learner):
    """Members that are extremely randomised trees. Like an MLP, each holds out 20% of the rows.

    Parameters
    ----------
    n_cuts : int or None, default=None
        How many random cuts each node chooses from. None is three times the root of the number of
        inputs.
    min_samples_leaf : int, default=1
        The fewest rows in a leaf.
    max_rows : int, default=100_000
        The most rows that one tree draws, which bounds its size.

    References
    ----------
    .. [1] P. Geurts, D. Ernst and L. Wehenkel, "Extremely randomized trees", Machine Learning
       63(1), 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csens import ClassSwitchingClassifier, RandomTree
    >>> ClassSwitchingClassifier(RandomTree()).fit(*load_wine(return_X_y=True)).oob_score_ > 0.9
    True
    """

    name: ClassVar[str] = "random_tree"
    title: ClassVar[str] = "Random tree"
    encoder: ClassVar[type[UnsupervisedEncoder]] = RobustEncoder
    dtype: ClassVar[type] = np.float32
    is_random: ClassVar[bool] = True

    n_cuts: int | None = option(None, whole(1, 1_000_000) | NONE)
    min_samples_leaf: int = option(1, whole(1))
    max_rows: int = option(100_000, whole(1))

    @property
    def _validates(self) -> bool:
        return True

    @classmethod
    def _fit_tasks(cls, tasks: Sequence[Task], runtime: Runtime) -> list[FitResult]:
        distinct = {id(task.data): task.data for task in tasks}
        tables = {name: _columns(data) for name, data in distinct.items()}
        masks = [np.empty(task.labels.shape, bool) for task in tasks]
        splits = [replace(task.splits, chances=tables[id(task.data)][1]) for task in tasks]
        pieces = [
            (i, share)
            for i, task in enumerate(tasks)
            for share in shares(
                len(task), runtime.n_threads, _ROWS_WORTH_A_THREAD // len(task.data.y)
            )
        ]
        done = iter(range(1, len(pieces) + 1))

        def grow_share(piece: tuple[int, slice]) -> RandomTrees:
            i, share = piece
            task, split = tasks[i], splits[i].draw(share)
            learner = task.learner
            assert isinstance(learner, RandomTree)
            masks[i][share], counts = split.out_of_bag, split.n_train.clip(0, learner.max_rows)
            n_cuts = learner.n_cuts or round(
                _CUTS_PER_ROOT_OF_INPUTS * math.sqrt(task.data.X.shape[1])
            )
            growth, room = Growth(int(n_cuts), int(learner.min_samples_leaf)), 2 * int(counts.sum())
            fields = [np.empty(room, dtype) for dtype in (np.int32, np.float32, np.int32)]
            nodes = Nodes._make([*fields, np.empty(len(counts), np.int64)])
            table, labels = tables[id(task.data)][0], task.labels[share]
            grow(
                table,
                labels,
                split.rows,
                counts.astype(np.int32),
                task.key,
                share.start,
                growth,
                nodes,
            )
            runtime.report(next(done) / len(pieces))
            used = (field[: nodes.sizes.sum()].copy() for field in fields)
            return RandomTrees(Nodes._make([*used, nodes.sizes]), task.data.n_classes)

        grown, results = map_in_threads(grow_share, pieces, runtime.n_threads), []
        for i, (task, mask) in enumerate(zip(tasks, masks, strict=True)):
            trees = RandomTrees.concatenate(
                [part for (j, _), part in zip(pieces, grown, strict=True) if j == i]
            )
            results.append(FitResult(trees, Predictions(trees, task.data.X, runtime, mask)))
        return results

    def _restore(self, n_inputs: int, n_classes: int, arrays: Arrays) -> "RandomTrees":
        nodes = Nodes(arrays["column"], arrays["value"], arrays["ahead"], arrays["sizes"])
        nodes.check(n_inputs, n_classes)
        return RandomTrees(nodes, n_classes)

    @property
    def _predictions_per_fit(self) -> float:
        return 12

    def _member_bytes(self, data: TrainingSet) -> int:
        """A label and an out-of-bag flag per row, and two copies of about a node per drawn row."""
        return 3 * len(data.y) + 24 * min(len(data.y), self.max_rows)


@dataclass(frozen=True)
class RandomTrees(SoftMembers):
    nodes: Nodes
    n_classes: int

    def __len__(self) -> int:
        return len(self.nodes.sizes)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(part.nodes for part in parts), strict=True)
        return cls(Nodes._make(map(np.concatenate, fields)), parts[0].n_classes)

    def to_arrays(self) -> Arrays:
        column, value, ahead, sizes = self.nodes
        return {"column": column, "value": value, "ahead": ahead, "sizes": sizes}

    def _proba(
        self, X: np.ndarray, mask: np.ndarray | None, summed: bool, runtime: Runtime
    ) -> np.ndarray:
        X, chosen = (
            np.require(X, requirements=["C", "W"]),
            np.empty((0, 0), bool) if mask is None else mask,
        )
        out = np.zeros((1 if summed else len(self), len(X), self.n_classes))
        in_cache = max(1024, _CELLS_IN_CACHE // (X.shape[1] + 2 * self.n_classes))
        for_a_thread = max(-(-len(X) // runtime.n_threads), _DESCENTS_WORTH_A_THREAD // len(self))
        map_in_threads(
            lambda rows: descend(self.nodes, X, chosen, rows.start, rows.stop, out),
            blocks(len(X), min(in_cache, for_a_thread)),
            runtime.n_threads,
        )
        return out


def _columns(data: TrainingSet) -> tuple[Columns, np.ndarray | None]:
    """Return the table, and each row's chance of being drawn if the rows differ in weight.

    A leaf of one class ignores its rows' weights, so light rows are drawn less often instead.
    """
    weights, chances = data.weights.astype(float), None
    if weights.min() < weights.max():
        ordered = np.sort(weights)[::-1]
        heavy = ordered[np.searchsorted(ordered.cumsum(), _WEIGHT_ALWAYS_DRAWN * weights.sum())]
        chances, weights = (weights / heavy).clip(0, 1), weights.clip(heavy) / heavy
    steps = np.maximum(1, weights * _WEIGHT_STEPS).astype(np.int64)
    return Columns(np.ascontiguousarray(data.X.T), steps, data.n_classes), chances
