import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

from csens import splits
from csens._runtime.seeds import derive
from csens.data.dependence import INDEPENDENT, Dependence


@st.composite
def dependent_rows(draw):
    """Labels, and groups of uneven sizes, times with ties, or both."""
    rng, n_rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(40, 400))
    groups = np.r_[:8, rng.zipf(1.3, n_rows - 8) % draw(st.integers(8, 200))]
    time = rng.integers(draw(st.integers(6, 500)), size=n_rows).astype(float)
    given = draw(st.sampled_from([(groups, None), (None, time), (groups, time)]))
    return rng.integers(3, size=n_rows).astype(np.int16), Dependence(*given)


def assert_respects(dependence, train, test):
    assert len(train)
    assert not set(train) & set(test)
    if dependence.groups is not None:
        assert not set(dependence.groups[train]) & set(dependence.groups[test])
    if dependence.time is not None:
        assert dependence.time[train].max() < dependence.time[test].min()


@given(sizes=st.lists(st.integers(1, 25), min_size=2, max_size=7), seed=st.integers(0, 99))
def test_folds_partition_the_rows_and_stratify_any_class_sizes(sizes, seed):
    y = np.arange(len(sizes)).repeat(sizes)
    folds = splits.k_fold(y, INDEPENDENT, 5, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(y)))
    assert all(sorted([*fold.train, *fold.test]) == list(range(len(y))) for fold in folds)
    counts = np.array([np.bincount(y[fold.test], minlength=len(sizes)) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@given(rows=dependent_rows(), seed=st.integers(0, 99))
def test_no_fold_cuts_a_group_or_looks_ahead(rows, seed):
    y, dependence = rows
    folds = splits.k_fold(y, dependence, 5, seed)
    for train, test, _ in *folds, *splits.shuffle_splits(len(y), dependence, 3, 0.25, seed):
        assert len(test)
        assert_respects(dependence, train, test)
    tested = np.concatenate([fold.test for fold in folds])
    assert len(set(tested)) == len(tested)
    assert len(tested) == len(y) or dependence.time is not None


@given(rows=dependent_rows(), validates=st.booleans(), key=st.integers(0, 99))
def test_no_members_split_cuts_a_group_or_looks_ahead(rows, validates, key):
    y, dependence = rows
    members = splits.MemberSplits(y[None], key, dependence, validates, bootstrap=not validates)
    split = members.draw(slice(0, 6))
    for own, n_train, n_rows, out_of_bag in zip(*split, strict=True):
        assert_respects(dependence, own[:n_train], np.flatnonzero(out_of_bag))
        assert set(own[n_train:n_rows]) == set(np.flatnonzero(out_of_bag) if validates else ())
    assert (members.draw(slice(4, 6)).rows == split.rows[4:]).all()


def test_every_group_is_held_out_a_fifth_of_the_time_however_large_or_rare():
    groups = np.arange(12).repeat([40, 20, 9, 5, 3, 2, 1, 1, 1, 7, 7, 1])
    y = (groups > 8).astype(np.int16)
    members = splits.MemberSplits(y[None], 0, Dependence(groups), validates=True)
    np.testing.assert_allclose(members.draw(slice(0, 3000)).out_of_bag.mean(0), 0.2, atol=0.025)


def test_forward_folds_and_shuffle_splits_are_scikit_learns():
    y = np.zeros(120, int)
    pairs = [
        (splits.k_fold(y, Dependence(time=np.arange(120.0)), 5, 0), TimeSeriesSplit(5)),
        (
            splits.shuffle_splits(120, INDEPENDENT, 4, 0.25, 3),
            ShuffleSplit(4, test_size=0.25, random_state=derive(3, "splits") % 2**32),
        ),
    ]
    for ours, theirs in pairs:
        for fold, expected in zip(ours, theirs.split(y), strict=True):
            np.testing.assert_equal(fold[:2], tuple(map(np.sort, expected)))


def test_a_stratified_subsample_keeps_rare_classes_and_their_rates():
    y = np.arange(100_000) % 1000 == 0
    rows, multiples = splits.stratified_subsample(y.astype(int), 2000)
    assert y[rows].sum() == 100
    assert len(rows) < 2400
    assert np.average(y[rows], weights=multiples) == pytest.approx(0.001)
