import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

from csens.auto import blend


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
    np.testing.assert_allclose(blend.fit_weights(proba, y, row_weights), expected, atol=1e-3)


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_temperature_scaling_undoes_a_known_temperature(power):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    found = blend.fit_power(special.softmax(logits / power, axis=1), y, np.ones(len(y)))
    assert found == pytest.approx(power, rel=0.06)
