import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.metrics import log_loss

from csens.auto import blend


@given(count=st.integers(1, 6), classes=st.integers(2, 5), seed=st.integers(0, 99))
def test_no_general_solver_finds_a_lower_log_loss(count, classes, seed):
    rng = np.random.default_rng(seed)
    y, row_weights = rng.integers(classes, size=200), rng.uniform(0, 2, 200)
    skills = rng.uniform(0.3, 1.5, (count, 1, 1)) * np.eye(classes)[y]
    proba = special.softmax(skills + rng.normal(size=skills.shape), axis=-1)

    ridge = 50 * min(log_loss(y, own, sample_weight=row_weights) for own in proba)

    def loss(weights, power):
        logs = special.log_softmax(power * np.log(np.tensordot(weights, proba, 1)), axis=1)
        return (
            ridge * weights @ weights + 2 * np.log(power) ** 2 - row_weights @ logs[range(200), y]
        )

    least = optimize.minimize(
        lambda both: loss(both[1:], both[0]),
        np.r_[1, np.full(count, 1 / count)],
        bounds=[(0.3, 4)] + [(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda both: both[1:].sum() - 1},
    ).fun
    assert loss(*blend.fit_weights(proba, y, row_weights)) < least + 0.5


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_temperature_scaling_undoes_a_known_temperature(power):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    proba = special.softmax(logits / power, axis=1)[None]
    assert blend.fit_weights(proba, y, np.ones(len(y)))[1] == pytest.approx(power, rel=0.06)
