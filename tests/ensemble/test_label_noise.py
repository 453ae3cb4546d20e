import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from csens.ensemble.calibration import correct_label_noise
from csens.ensemble.label_noise import flip_labels, switch_labels

P_HATS = st.floats(0, 0.99)
Y = np.repeat(np.arange(4, dtype=np.int16), [50, 30, 15, 5])


@given(p_hat=P_HATS, rows=st.integers(1, 200), classes=st.integers(2, 9))
def test_exactly_the_stated_number_of_labels_change(p_hat, rows, classes):
    y = (np.arange(rows) % classes).astype(np.int16)
    labels = switch_labels(y, classes, p_hat, 4, key=0)
    assert ((labels != y).sum(axis=1) == round(p_hat * (classes - 1) / classes * rows)).all()
    assert set(labels.ravel()) <= set(range(classes))


def test_rows_and_new_classes_are_equally_likely():
    labels = switch_labels(Y, 4, 0.4, 3000, key=0)
    assert stats.chisquare((labels != Y).sum(axis=0)).pvalue > 0.001
    for label in range(4):
        became = np.bincount(labels[:, label == Y].ravel())
        assert stats.chisquare(np.delete(became, label)).pvalue > 0.001


@pytest.mark.parametrize("relabel", [switch_labels, flip_labels])
def test_a_members_labels_depend_only_on_the_key_and_its_number(relabel):
    y = np.tile(Y, 3000)
    many = relabel(y, 4, 0.4, 9, key=1, n_threads=3)
    assert (many[:4] == relabel(y, 4, 0.4, 4, key=1)).all()
    assert (many[0] != many[1]).any()
    assert (many[0] != relabel(y, 4, 0.4, 1, key=2)).any()


def test_flipping_keeps_class_sizes_and_moves_labels_in_proportion_to_them():
    labels = flip_labels(Y, 4, 0.4, 3000, key=0)
    assert (np.sort(labels) == Y).all()
    moves = [np.bincount(labels[:, label == Y].ravel()) for label in range(4)]
    expected = 0.6 * np.eye(4) + 0.4 * np.bincount(Y) / len(Y)
    np.testing.assert_allclose(moves / np.sum(moves, axis=1, keepdims=True), expected, atol=0.015)


@given(p_hat=P_HATS, counts=st.lists(st.integers(0, 50), min_size=2, max_size=8).filter(any))
def test_label_noise_correction_keeps_the_order_and_never_gives_zero(p_hat, counts):
    proba = correct_label_noise(np.array(counts) / sum(counts), p_hat)
    assert (proba > 0).all()
    assert proba.sum() == pytest.approx(1)
    assert (stats.rankdata(proba) == stats.rankdata(counts)).all()


@pytest.mark.parametrize("p_hat", [0, 0.2, 0.6])
def test_label_noise_correction_inverts_flattening(p_hat):
    truth = np.array([0.6, 0.25, 0.15])
    np.testing.assert_allclose(
        correct_label_noise((1 - p_hat) * truth + p_hat / 3, p_hat), truth, atol=0.005
    )
