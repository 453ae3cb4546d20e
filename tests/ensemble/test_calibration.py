import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from csens import KNN, MLP, AutoClassifier, ClassSwitchingClassifier, RandomTree
from csens.ensemble.calibration import Calibration


@pytest.fixture(scope="module")
def rare():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40_000, 4))
    return X, rng.random(len(X)) < expit(-5.2 + 1.5 * X[:, 0])


@pytest.mark.parametrize(
    ("model", "tolerance"),
    [
        (AutoClassifier(), 0.1),
        *(
            (ClassSwitchingClassifier(base, p_hat=p_hat, n_estimators=100), 0.15)
            for base in (MLP(epochs=20), KNN(), RandomTree())
            for p_hat in (0.2, 0.6)
        ),
    ],
    ids=lambda value: " ".join(str(value).split()),
)
def test_a_rare_classes_mean_probability_on_new_rows_is_its_training_rate(rare, model, tolerance):
    X, y = rare
    proba = model.fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])[:, 1]
    assert proba.mean() / y[:20_000].mean() == pytest.approx(1, abs=tolerance)
    assert log_loss(y[20_000:], proba) < log_loss(y[20_000:], np.full(20_000, y.mean()))


def test_a_rare_class_is_not_inflated_on_a_small_table(rare):
    X, y = rare
    model = ClassSwitchingClassifier(RandomTree()).fit(X[:450], y[:450])
    assert model.predict_proba(X[450:5000])[:, 1].mean() < 1.5 * y[:450].mean()


def test_a_known_distortion_is_undone():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, 3)) + np.array([2, 0, -2])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    shares = 0.6 * softmax(logits / 2, axis=1) + 0.4 / 3
    found = Calibration(0.4).fit(shares, y, np.ones(len(y))).apply(shares)
    assert np.abs(found - softmax(logits, axis=1)).mean() < 0.01


@given(seed=st.integers(0, 99), classes=st.integers(2, 6), flattening=st.floats(0, 0.9))
def test_no_calibration_changes_the_vote_or_gives_a_zero(seed, classes, flattening):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(classes, 0.3), 200)
    slopes, biases = rng.uniform(0, 3, 3), rng.normal(0, 3, classes)
    proba = Calibration(flattening, 0.01, slopes, biases).apply(shares)
    assert (proba.argmax(axis=1) == shares.argmax(axis=1)).all()
    assert (proba > 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
