"""The boosted-tree learner and its members. They grow and answer on the CPU."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.options import FLAG, POSITIVE, number, option, whole
from csens._runtime.seeds import derive
from csens._runtime.threads import blocks, map_in_threads
from csens._runtime.vectors import LANES
from csens.data.encoding import RobustEncoder, UnsupervisedEncoder
from csens.learners.base import (
    Arrays,
    FitResult,
    History,
    Learner,
    Predictions,
    SoftMembers,
    Task,
    TrainingSet,
)
from csens.learners.boosted_trees.binning import MOST_BINS, Bins, bin_inputs
from csens.learners.boosted_trees.boosting import (
    LABEL,
    TRAINING,
    VALIDATION,
    Booster,
    Schedule,
    boost,
)
from csens.learners.boosted_trees.growing import Growth, make_grower
from csens.learners.boosted_trees.trees import Trees, sum_trees

_SHARE = number(lambda share: 0 < share <= 1, "a number above 0 and at most 1")
_NOT_NEGATIVE = number(lambda value: value >= 0, "a number, 0 or more")
# Rows × columns between two looks at the clock: a few hundredths of a second.
_CELLS_PER_CHUNK = 2**24
_MOST_TREES_PER_CHUNK = 256
_MOST_ROWS_PER_TREE = 2**16  # More add little, and would strain a histogram's float32 sums.
_SPLITS_WORTH_A_THREAD = 2**22


@dataclass(repr=False, eq=False)
class BoostedTrees(Learner):
    """Members that are gradient-boosted trees, each stopped on its own 20% of the rows.

    Parameters
    ----------
    n_trees : int, default=1000
        The most trees in a member. Each tree scores all classes.
    patience : int, default=40
        A member stops after this many trees without a better validation log-loss, and keeps the
        trees up to its best.
    learning_rate : float, default=0.07
    n_leaves : int, default=16
        The most leaves in a tree, which grows its most promising leaf first.
    min_samples_leaf : int, default=5
        About the fewest drawn rows in a leaf.
    l2 : float, default=1
        The ridge penalty on the leaves' values.
    row_share, column_share : float, default=0.7
        The shares that each tree draws. Rows with larger gradients are drawn more often.
    n_bins : int, default=256
        The most bins that an input is cut into, up to 256.
    random_cuts : bool, default=False
        Whether a leaf tries one random cut in each column, rather than all. It gives smoother
        borders.

    References
    ----------
    .. [1] J. Friedman, "Greedy function approximation: a gradient boosting machine", Annals of
       Statistics 29(5), 2001.
    .. [2] G. Ke and others, "LightGBM: a highly efficient gradient boosting decision tree",
       NeurIPS, 2017.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csens import BoostedTrees, ClassSwitchingClassifier
    >>> model = ClassSwitchingClassifier(BoostedTrees(), n_estimators=50)
    >>> model.fit(*load_wine(return_X_y=True)).oob_score_ > 0.9
    True
    """

    name: ClassVar[str] = "boosted_trees"
    title: ClassVar[str] = "Boosted trees"
    encoder: ClassVar[type[UnsupervisedEncoder]] = RobustEncoder
    dtype: ClassVar[type] = np.float32
    is_random: ClassVar[bool] = True

    n_trees: int = option(1000, whole(1, 1_000_000))
    patience: int = option(40, whole(1))
    learning_rate: float = option(0.07, POSITIVE)
    n_leaves: int = option(16, whole(2, 256))
    min_samples_leaf: int = option(5, whole(1))
    l2: float = option(1.0, _NOT_NEGATIVE)
    row_share: float = option(0.7, _SHARE)
    column_share: float = option(0.7, _SHARE)
    n_bins: int = option(256, whole(2, MOST_BINS))
    random_cuts: bool = option(False, FLAG)

    @property
    def _validates(self) -> bool:
        return True

    @classmethod
    def _fit_tasks(cls, tasks: Sequence[Task], runtime: Runtime) -> list[FitResult]:
        def table_of(task: Task) -> tuple[int, int]:
            return id(task.data), int(_learner_of(task).n_bins)

        distinct = {table_of(task): (task.data.X, table_of(task)[1]) for task in tasks}
        binned = map_in_threads(lambda own: bin_inputs(*own), distinct.values(), runtime.n_threads)
        tables = dict(zip(distinct, binned, strict=True))
        members = [(task, m) for task in tasks for m in range(len(task))]
        done = iter(range(1, len(members) + 1))

        def fit(member: tuple[Task, int]) -> tuple[BoostedMembers, np.ndarray]:
            fitted = _fit_member(*member, tables[table_of(member[0])], runtime)
            runtime.report(next(done) / len(members))
            return fitted

        fitted, results = iter(map_in_threads(fit, members, runtime.n_threads)), []
        for task in tasks:
            parts, masks = zip(*(next(fitted) for _ in range(len(task))), strict=True)
            # As with MLPs, the trees up to the best would flatter the rows that chose it.
            last = Predictions(
                BoostedMembers.concatenate(parts), task.data.X, runtime, np.vstack(masks)
            )
            best = BoostedMembers.concatenate([part.up_to_best() for part in parts])
            results.append(FitResult(best, last, replace(last, members=best)))
        return results

    def _restore(self, n_inputs: int, n_classes: int, arrays: Arrays) -> "BoostedMembers":
        trees = Trees(arrays["source"], arrays["column"], arrays["threshold"], arrays["values"])
        trees.check(n_inputs, _n_scores(n_classes))
        history = History(arrays["n_trees"], arrays["losses"])
        return BoostedMembers(trees, arrays["n_trees"], n_classes, history)

    @property
    def _predictions_per_fit(self) -> float:
        return 15

    def _member_bytes(self, data: TrainingSet) -> int:
        """A label and an out-of-bag flag per row, and a few copies of a few hundred trees."""
        tree = self.n_leaves * (9 + 4 * _n_scores(data.n_classes))
        return 3 * len(data.y) + 3 * min(self.n_trees, 300) * tree


@dataclass(frozen=True)
class BoostedMembers(SoftMembers):
    trees: Trees
    sizes: np.ndarray  # [M], the trees in each member
    n_classes: int
    history: History | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        trees = Trees(*map(np.concatenate, zip(*(part.trees for part in parts), strict=True)))
        history = History.concatenate([part.history for part in parts if part.history])
        return cls(trees, np.concatenate([own.sizes for own in parts]), parts[0].n_classes, history)

    def up_to_best(self) -> Self:
        """Of a single member."""
        assert self.history is not None
        sizes = self.history.best_iteration
        return replace(self, trees=self.trees.take(slice(sizes[0])), sizes=sizes)

    def to_arrays(self) -> Arrays:
        assert self.history is not None
        source, column, threshold, values = self.trees
        splits = {"source": source, "column": column, "threshold": threshold}
        return splits | {"values": values, "n_trees": self.sizes, "losses": self.history.losses}

    def _proba(
        self, X: np.ndarray, mask: np.ndarray | None, summed: bool, runtime: Runtime
    ) -> np.ndarray:
        X, ends = np.require(X, requirements=["C", "W"]), self.sizes.cumsum()
        out = np.zeros((1 if summed else len(self), len(X), self.n_classes))

        def run(block: slice) -> None:
            for m, end in enumerate(ends):
                rows = np.arange(block.start, block.stop)
                rows = rows if mask is None else rows[mask[m, block]]
                scores = sum_trees(self.trees.take(slice(end - self.sizes[m], end)), X, rows)
                if len(scores) < self.n_classes:
                    scores = np.vstack([np.zeros_like(scores), scores])
                odds = np.exp(scores - scores.max(axis=0), dtype=float)
                out[m % len(out), block if mask is None else rows] += (odds / odds.sum(axis=0)).T

        size = max(
            -(-len(X) // runtime.n_threads), _SPLITS_WORTH_A_THREAD // self.trees.source.size
        )
        map_in_threads(run, blocks(len(X), min(size, 2**13)), runtime.n_threads)
        return out


def _learner_of(task: Task) -> BoostedTrees:
    assert isinstance(task.learner, BoostedTrees)
    return task.learner


def _n_scores(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def _fit_member(
    task: Task, m: int, bins: Bins, runtime: Runtime
) -> tuple[BoostedMembers, np.ndarray]:
    """Return the member with all the trees that it grew, and its out-of-bag mask."""
    learner, n_classes = _learner_of(task), task.data.n_classes
    limit = int(learner.n_trees if task.iterations is None else task.iterations[m])
    booster, prior, mask = _start(task, m, limit)
    n_columns = math.ceil(learner.column_share * np.count_nonzero(bins.sizes > 1))
    growth = Growth(
        n_columns,
        int(learner.min_samples_leaf),
        float(learner.l2),
        bool(learner.random_cuts),
    )
    grower = make_grower(bins, int(learner.n_leaves), n_columns)
    share = float(min(learner.row_share, _MOST_ROWS_PER_TREE / booster.targets[TRAINING].sum()))
    key = derive(task.key, "boosting", m)
    schedule = Schedule(float(learner.learning_rate), share, int(learner.patience), key)
    per_chunk = _CELLS_PER_CHUNK // (len(task.data.y) * (n_columns + n_classes + 8))
    parts, n_grown = [], 0
    for chunk in blocks(limit, min(per_chunk, _MOST_TREES_PER_CHUNK)):
        trees = Trees.blank(chunk.stop - chunk.start, int(learner.n_leaves), len(prior))
        n_grown += boost(bins, chunk.start, schedule, growth, booster, grower, trees)
        parts.append(trees)
        if n_grown < chunk.stop or runtime.is_late():
            break
    trees = Trees(*(np.concatenate(own)[:n_grown] for own in zip(*parts, strict=True)))
    trees.values[0] += prior[:, None]
    history = History(booster.best, booster.losses[None, :n_grown])
    return BoostedMembers(trees, np.array([n_grown]), n_classes, history), mask


def _start(task: Task, m: int, limit: int) -> tuple[Booster, np.ndarray, np.ndarray]:
    """Return a member that gives every row the class rates, those scores, and its mask."""
    data, split = task.data, task.splits.draw(slice(m, m + 1))
    train, validation = np.split(split.rows[0, : split.n_rows[0]], split.n_train)
    n_rows = len(data.y)
    targets = np.zeros((3, -(-n_rows // LANES) * LANES), np.float32)
    targets[LABEL, :n_rows] = task.labels[m]
    targets[LABEL, validation] = data.y[validation]
    targets[TRAINING, :n_rows] = np.bincount(train, minlength=n_rows) * data.weights
    targets[VALIDATION, validation] = data.weights[validation]
    rates = np.bincount(task.labels[m], targets[TRAINING, :n_rows], data.n_classes) + 0.5
    rates /= rates.sum()
    is_binary = data.n_classes == 2
    prior = np.log(rates[1:] / rates[0] if is_binary else rates).astype(np.float32)
    scores = np.repeat(prior[:, None], targets.shape[1], axis=1)
    booster = Booster(
        targets,
        scores,
        np.empty_like(scores),
        np.empty_like(scores),
        np.empty((1, targets.shape[1]), np.float32),
        (np.ones(1) if is_binary else (rates + 1 / len(rates)) ** -0.5).astype(np.float32),
        np.full((limit, 2), np.nan, np.float32),
        np.zeros(1, np.int64),
    )
    return booster, prior, split.out_of_bag
