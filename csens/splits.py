"""Every split of rows: folds, members' hold-outs and bootstrap samples.

No split cuts across a `Dependence`. A group stays on one side, and under time the rows that are
held out are later than those that train. Unlike scikit-learn's splitters, these take classes of any
size.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from csens._runtime.compiling import kernel
from csens._runtime.seeds import below, derive, draw_front, stream
from csens.data.dependence import INDEPENDENT, Dependence

N_FOLDS = 5
HELD_OUT_SHARE = 0.2

# Under time, members hold out the third, fourth or last fifth of the rows.
_PERIODS, _FIRST_HELD_OUT_PERIOD = 5, 2
# MLPs with equally many rows share the work of shuffling, so grouped lists are cut to such steps.
_LENGTH_STEPS = 200
_OFFSET_STEPS = 2**30


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray
    seed: int
    """For whatever is fitted on this fold."""


def k_fold(y: np.ndarray, dependence: Dependence, n_folds: int, seed: int) -> list[Fold]:
    """Shuffled, stratified folds, or forward folds under time. There may be fewer than asked."""
    if folds := _forward_folds(dependence, n_folds + 1, 1, seed):
        return folds
    groups = _groups(dependence, len(y))
    sizes = np.bincount(groups)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    # Groups are dealt out like cards: class after class, and the large before the small.
    order = np.lexsort((-np.log2(sizes[shuffled]).astype(int), _strata(y, groups)[shuffled]))
    fold_of_row = (shuffled[order].argsort() % n_folds)[groups]
    return [
        Fold(np.flatnonzero(fold_of_row != i), np.flatnonzero(fold_of_row == i), derive(seed, i))
        for i in range(min(n_folds, len(sizes)))
    ]


def member_folds(y: np.ndarray, dependence: Dependence, n_folds: int, seed: int) -> list[Fold]:
    """Folds for bagging."""
    return _latest_periods(dependence, seed) or k_fold(
        y, replace(dependence, time=None), n_folds, seed
    )


def repeated_k_fold(y: np.ndarray, dependence: Dependence, repeats: int, seed: int) -> list[Fold]:
    seeds = (derive(seed, "folds", repeat) for repeat in range(repeats))
    return [fold for own in seeds for fold in k_fold(y, dependence, N_FOLDS, own)]


def shuffle_splits(
    n_rows: int, dependence: Dependence, n_splits: int, test_share: float, seed: int
) -> list[Fold]:
    """Independent draws that are not stratified. Under time, there is one split."""
    n_periods = round(1 / test_share)
    if folds := _forward_folds(dependence, n_periods, n_periods - 1, seed):
        return folds
    groups, folds = _groups(dependence, n_rows), []
    random = np.random.RandomState(derive(seed, "splits") % 2**32)
    for i in range(n_splits):
        ranks = random.permutation(groups.max() + 1).argsort()
        is_test = (ranks < test_share * len(ranks))[groups]
        folds.append(
            Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test), derive(seed, "split", i))
        )
    return folds


def subsample(n_rows: int, size: int, seed: int) -> np.ndarray:
    """At most `size` of the rows, drawn at random."""
    if n_rows <= size:
        return np.arange(n_rows)
    return np.random.default_rng(derive(seed, "sample")).choice(n_rows, size, replace=False)


def stratified_subsample(y: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` rows, with rare classes whole, and how many rows each stands for."""
    counts = np.bincount(y)
    if len(y) <= size:
        return np.arange(len(y)), np.ones(len(y))
    chances = np.minimum(1, np.maximum(size / len(y), size / 2 / len(counts) / counts.clip(1)))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(y)) < chances[y])
    return rows, (counts / np.bincount(y[rows], minlength=len(counts)).clip(1))[y[rows]]


def one_row_per_group(dependence: Dependence, n_rows: int) -> np.ndarray:
    return np.sort(np.unique(_groups(dependence, n_rows), return_index=True)[1])


class Split(NamedTuple):
    """The splits of m members, over N rows."""

    rows: np.ndarray  # [m, N], shuffled: training rows, then validation rows, then padding
    n_train: np.ndarray  # [m], where the training rows end
    n_rows: np.ndarray  # [m], where the validation rows end
    out_of_bag: np.ndarray  # [m, N], a mask of the rows that are new to the member


@dataclass(frozen=True)
class MemberSplits:
    """A split for each member, which depends only on the key and the member's number.

    They are drawn a few at a time, since all at once would outweigh the table.
    """

    strata: np.ndarray
    """The labels to stratify by: [1, N], or each member's own [M, N]."""
    key: int
    dependence: Dependence = INDEPENDENT
    validates: bool = False
    """Whether a fifth of the rows are held out, for the member's own use."""
    bootstrap: bool = False
    """Whether the training rows are drawn again, with replacement."""
    chances: np.ndarray | None = None
    """Each training row's chance of being kept, [N]."""
    folds: tuple[Fold, ...] = ()
    """If given, members take these in turn."""

    @property
    def has_out_of_bag(self) -> bool:
        return self.validates or self.bootstrap

    @property
    def omits_latest_rows(self) -> bool:
        """Whether members must be fitted again on `on_all_rows` before they are deployed."""
        return self.has_out_of_bag and self.dependence.time is not None

    def on_all_rows(self) -> Self:
        return replace(self, dependence=INDEPENDENT, validates=False, folds=())

    def draw(self, members: slice) -> Split:
        size, n_rows = members.stop - members.start, self.strata.shape[1]
        ends, valid = np.empty((2, size), np.int32)
        split = Split(
            np.zeros((size, n_rows), np.int32), ends, valid, np.zeros((size, n_rows), bool)
        )
        if folds := self.folds or (self.has_out_of_bag and self._forward):
            for i, member in enumerate(range(members.start, members.stop)):
                self._draw_from(folds[member % len(folds)], member, i, split)
        elif self.dependence and self.has_out_of_bag:
            key = derive(self.key, "split")
            _hold_out_groups(key, members.start, *self._group_table, self.bootstrap, split)
            if not self.validates:
                split.n_rows[:] = split.n_train
        else:
            n_train = n_rows - round(HELD_OUT_SHARE * n_rows) * self.validates
            split.n_train[:], split.n_rows[:] = n_train, n_rows
            strata = self.strata if len(self.strata) == 1 else self.strata[members]
            lists = members.start, n_train, split.rows, split.out_of_bag
            _hold_out(derive(self.key, "split"), *lists, strata, int(strata.max()) + 1)
            if self.bootstrap:
                _bootstrap(derive(self.key, "bootstrap"), *lists)
        for i in range(size) if self.chances is not None else ():
            self._thin(members.start + i, i, split)
        return split

    def _draw_from(self, fold: Fold, member: int, i: int, split: Split) -> None:
        random = np.random.default_rng(derive(self.key, "split", member))
        train, test, _ = fold
        split.rows[i, : len(train)] = random.choice(train, len(train), replace=self.bootstrap)
        split.rows[i, len(train) :][: len(test)] = test
        split.n_train[i], split.n_rows[i] = len(train), len(train) + len(test) * self.validates
        split.out_of_bag[i, test] = True

    def _thin(self, member: int, i: int, split: Split) -> None:
        assert self.chances is not None
        random = np.random.default_rng(derive(self.key, "thinning", member))
        train, validation = np.split(split.rows[i, : split.n_rows[i]], [split.n_train[i]])
        is_kept = random.random(len(train)) < self.chances[train]
        is_kept[self.chances[train].argmax()] = True
        kept = np.r_[train[is_kept], validation]
        split.rows[i, : len(kept)] = kept
        split.n_train[i], split.n_rows[i] = is_kept.sum(), len(kept)

    @cached_property
    def _forward(self) -> list[Fold]:
        return _latest_periods(self.dependence, self.key)

    @cached_property
    def _group_table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's group, and each group's share of its stratum and that stratum."""
        groups = _groups(self.dependence, self.strata.shape[1])
        sizes, strata = np.bincount(groups), _strata(self.strata[0], groups).astype(np.intp)
        return groups, sizes / np.bincount(strata, sizes)[strata], strata


def _groups(dependence: Dependence, n_rows: int) -> np.ndarray:
    """Numbered from 0 without gaps. One group alone cannot be split, so its rows are."""
    if dependence.groups is None or np.ptp(dependence.groups) == 0:
        return np.arange(n_rows)
    return np.unique(dependence.groups, return_inverse=True)[1]


def _strata(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's rarest class."""
    strata = np.empty(groups.max() + 1, y.dtype)
    commonest_first = np.lexsort((y, -np.bincount(y)[y]))
    strata[groups[commonest_first]] = y[commonest_first]  # The last assignment stands.
    return strata


def _latest_periods(dependence: Dependence, seed: int) -> list[Fold]:
    """Members' folds under time. The latest comes first, which a single member should have."""
    return _forward_folds(dependence, _PERIODS, _FIRST_HELD_OUT_PERIOD, seed)[::-1]


def _forward_folds(dependence: Dependence, n_periods: int, first: int, seed: int) -> list[Fold]:
    """Cut time into periods of equally many rows, and test each on all that came before it."""
    if (time := dependence.time) is None or np.ptp(time) == 0:
        return []
    ordered = np.sort(time)
    starts = ordered[len(time) * np.arange(first, n_periods) // n_periods]
    starts = np.unique(starts.clip(ordered[ordered > ordered[0]][0]))
    groups, folds = _groups(dependence, len(time)), []
    for i, (start, stop) in enumerate(zip(starts, [*starts[1:], np.inf], strict=True)):
        train, test = np.flatnonzero(time < start), np.flatnonzero((start <= time) & (time < stop))
        is_new = ~np.isin(groups[test], groups[train])
        if (
            is_new.mean() < 0.5
        ):  # Most groups go on through time, so some must be kept from training.
            old = np.random.default_rng(derive(seed, "groups", i)).permutation(
                np.unique(groups[test[~is_new]])
            )
            held = old[: int(np.ceil(HELD_OUT_SHARE * len(old)))]
            is_new |= np.isin(groups[test], held)
            train = train[~np.isin(groups[train], held)]
        if len(train) > 1:
            folds.append(Fold(train, test[is_new], derive(seed, i)))
    return folds


@kernel
def _hold_out(
    key: int,
    first_member: int,
    n_train: int,
    rows: np.ndarray,
    out_of_bag: np.ndarray,
    strata: np.ndarray,
    n_classes: int,
) -> None:
    n_rows = rows.shape[1]
    shuffled = np.empty(n_rows, np.int32)
    quota = np.empty(n_classes, np.int64)
    for m in range(len(rows)):
        labels = strata[m % len(strata)]
        quota[:] = 0
        for label in labels:
            quota[label] += 1
        # Rounding from a random start gives every row the same chance, however rare its class.
        state, remainder = below(stream(key, first_member + m), n_rows)
        for label in range(n_classes):
            quota[label], remainder = divmod(quota[label] * (n_rows - n_train) + remainder, n_rows)

        draw_front(state, shuffled, n_rows, n_rows)
        next_train, next_validation = 0, n_train
        for row in shuffled:
            held = quota[labels[row]] > 0
            rows[m, next_validation if held else next_train] = row
            out_of_bag[m, row] = held
            quota[labels[row]] -= held
            next_validation += held
            next_train += not held


@kernel
def _hold_out_groups(
    key: int,
    first_member: int,
    groups: np.ndarray,
    shares: np.ndarray,
    strata: np.ndarray,
    bootstrap: bool,
    split: Split,
) -> None:
    """Every group has the same chance, however large or rare it is.

    A stratum's groups are laid round a circle in random order, and a fifth of it is held out.
    """
    n_groups, n_rows = len(shares), len(groups)
    order, train = np.empty(n_groups, np.int32), np.empty(n_rows, np.int32)
    places, is_held = np.empty(strata.max() + 1), np.empty(n_groups, np.bool_)
    for m in range(len(split.rows)):
        state = draw_front(stream(key, first_member + m), order, n_groups, n_groups)
        for stratum in range(len(places)):
            state, offset = below(state, _OFFSET_STEPS)
            places[stratum] = offset / _OFFSET_STEPS
        n_held = 0
        for group in order:
            middle = places[strata[group]] + shares[group] / 2
            is_held[group] = middle - int(middle) < HELD_OUT_SHARE
            places[strata[group]] += shares[group]
            n_held += is_held[group]

        n_kept = 0
        for row in range(n_rows):
            held = is_held[groups[row]] and n_held < n_groups
            split.out_of_bag[m, row], train[n_kept] = held, row
            n_kept += not held
        n_train = n_kept - n_kept % max(1, n_rows // _LENGTH_STEPS) or n_kept
        for slot in range(n_train):
            left = n_kept if bootstrap else n_kept - slot
            state, drawn = below(state, left)
            split.rows[m, slot] = train[drawn]
            if not bootstrap:
                train[drawn] = train[left - 1]
        end = n_train
        for row in range(n_rows):
            if split.out_of_bag[m, row]:
                split.rows[m, end] = row
                end += 1
        split.n_train[m], split.n_rows[m] = n_train, end


@kernel
def _bootstrap(
    key: int, first_member: int, n_train: int, rows: np.ndarray, out_of_bag: np.ndarray
) -> None:
    """Redraw each member's training rows with replacement. Validation rows stay apart."""
    for m in range(len(rows)):
        state, given = stream(key, first_member + m), rows[m, :n_train].copy()
        out_of_bag[m] = True
        for slot in range(n_train):
            state, drawn = below(state, n_train)
            rows[m, slot] = given[drawn]
            out_of_bag[m, given[drawn]] = False
