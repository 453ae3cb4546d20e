import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from csens.ensemble.portfolio import blending
from csens.ensemble.portfolio.copies import merge_copies
from csens.ensemble.portfolio.members import mean_proba
from csens.ensemble.portfolio.reshaping import Reshaping
from tests.support import sample_of


@given(count=st.integers(1, 6), classes=st.integers(2, 5), seed=st.integers(0, 99))
def test_weights_are_those_of_a_general_solver(count, classes, seed):
    rng = np.random.default_rng(seed)
    y, row_weights = rng.integers(classes, size=200), rng.uniform(0, 2, 200)
    truth = np.eye(classes)[y]
    skills = rng.uniform(0, 3, (count, 1, 1))
    proba = special.softmax(skills * truth + rng.normal(size=(count, *truth.shape)), axis=-1)

    def brier(p):
        return row_weights @ np.square(p - truth).sum(axis=1) / len(y)

    ridge = 25 * np.mean(list(map(brier, proba))) / len(y)
    expected = optimize.minimize(
        lambda w: brier(np.tensordot(w, proba, 1)) + ridge * w @ w,
        np.full(count, 1 / count),
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(blending.fit_weights(proba, y, row_weights), expected, atol=1e-3)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_sharpening_undoes_a_known_temperature(power):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = blending.fit_sharpness(special.softmax(logits / power, axis=1), y, np.ones(len(y)))
    assert found == pytest.approx(power, rel=0.06)


def test_the_mean_undoes_switching_and_keeps_silence():
    proba = np.array([[0.7, 0.3, 0], [0, 0, 0]])
    total = 5 * (0.8 * proba + 0.2 / 3 * proba.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(mean_proba(total, 0.2), proba, atol=0.01)
    assert not mean_proba(total, 0.2)[1].any()


def test_copies_merge_but_equal_rows_with_unlike_labels_do_not():
    X, y = np.array([[0, 0, 0, 1, 2, 2, 2, 3, 3]]).T, np.array([1, 1, 1, 1, 0, 0, 1, 0, 0])
    merged, places = merge_copies(sample_of(X, y))
    assert places.tolist() == [0, 0, 0, 1, 2, 3, 4, 5, 5]
    assert (merged.X[places] == X).all()
    np.testing.assert_allclose(merged.weights * 9 / 6, [3, 1, 1, 1, 1, 2], rtol=1e-6)


def test_each_bin_rises_over_its_own_sixth_of_a_column():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.exponential(size=6000), rng.random(6000) < 0.3, np.zeros(6000)])
    X = X.astype(np.float32)
    inputs = Reshaping.fit(X, with_bins=True).transform(X)
    assert inputs.shape == (6000, 3 + 6)
    assert np.abs(inputs).max() < 3
    np.testing.assert_allclose((inputs[:, 3:] == -1).mean(axis=0), np.arange(6) / 6, atol=1e-3)
    np.testing.assert_allclose((inputs[:, 3:] == 1).mean(axis=0), np.arange(6)[::-1] / 6, atol=1e-3)
