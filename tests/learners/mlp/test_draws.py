import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from csens import MLP
from csens._runtime.devices import Runtime
from csens.learners.base import make_task
from csens.learners.mlp import stack
from csens.learners.mlp.draws import draw_orders
from tests.support import training_set


def packed(y, n_members, bootstrap=False):
    sample = training_set(np.zeros((len(y), 1)), y)
    told = np.tile((sample.y + 1) % sample.n_classes, (n_members, 1))
    task, held_out = make_task(MLP(), sample, told, 0, bootstrap), np.empty(told.shape, bool)
    parts = [stack.Part(task, slice(0, n_members), held_out)]
    result = stack.pack(parts, stack.shape_of(task), Runtime())
    return result.rows.numpy(), result.labels.numpy(), int(result.n_train[0]), held_out


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6))
def test_each_member_holds_out_a_stratified_fifth_with_its_original_labels(sizes):
    y = np.arange(len(sizes)).repeat(sizes)
    rows, labels, n_train, held_out = packed(y, 5)
    assert len(y) - n_train == round(len(y) / 5)
    assert (np.sort(rows) == np.arange(len(y))).all()
    assert (labels[:, n_train:] == y[rows[:, n_train:]]).all()
    assert (labels[:, :n_train] == (y[rows[:, :n_train]] + 1) % len(sizes)).all()
    for own, mask in zip(rows[:, n_train:], held_out, strict=True):
        assert sorted(own) == list(np.flatnonzero(mask))
        fair = np.array(sizes) * len(own) / len(y)
        assert (np.abs(np.bincount(y[own], minlength=len(sizes)) - fair) < 1).all()


def test_every_row_is_held_out_equally_often_even_in_a_class_of_one():
    *_, held_out = packed(np.array([0] * 12 + [1] * 7 + [2]), 4000)
    np.testing.assert_allclose(held_out.mean(axis=0), 0.2, atol=0.025)


def test_a_bootstrap_sample_never_touches_the_validation_rows():
    rows, _, n_train, held_out = packed(np.arange(500) % 2, 20, bootstrap=True)
    for own, mask in zip(rows, held_out, strict=True):
        assert not set(own[:n_train]) & set(own[n_train:])
        assert set(np.flatnonzero(~mask)) == set(own[:n_train])
    np.testing.assert_allclose((~held_out).sum(axis=1).mean() / n_train, 1 - 1 / np.e, atol=0.01)


def test_orders_are_uniform_permutations():
    orders = np.zeros((1, 12_000, 4), np.int32)
    draw_orders(np.array([4]), 0, orders)
    distinct, counts = np.unique(orders[0], axis=0, return_counts=True)
    assert (np.sort(distinct) == range(4)).all()
    np.testing.assert_allclose(counts, np.full(24, 500), atol=90)
