"""What every member type must do. A new learner is tested by being in `LEARNERS`."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

import csens
from csens import AutoClassifier
from csens.learners import LEARNERS, as_learner
from tests.support import blobs, mixed_table, quick

pytestmark = pytest.mark.filterwarnings("ignore::csens.InputWarning")

# Options under which members can learn their rows by heart, so that a leak would show.
MEMORISING = {
    "mlp": {"hidden": 32, "epochs": 60, "optimizer": "adam"},
    "knn": {"k": 1},
    "boosted_trees": {"n_trees": 40, "learning_rate": 0.3},
    "c45": {"confidence": None, "min_branch_weight": 1},
    "svm": {"C": 100},
    "logistic": {"C": 100},
}


def ensemble_of(base):
    learner = as_learner(base)
    diversity = "switching" if learner._validates or learner.is_lazy else "bagging"
    return quick(base, n_estimators=30, p_hat=0.1, diversity=diversity, device="cpu")


MODELS = {name: ensemble_of(kind(**MEMORISING.get(name, {}))) for name, kind in LEARNERS.items()}
MODELS |= {"borrowed": ensemble_of(GaussianNB(var_smoothing=0.3)), "auto": AutoClassifier()}


@pytest.fixture(params=MODELS)
def model(request):
    return clone(MODELS[request.param])


def visits(n_patients=150, n_visits=4):
    """A patient's visits look alike, and their label is a coin toss for each patient."""
    rng = np.random.default_rng(0)
    patients = np.arange(n_patients).repeat(n_visits)
    X = rng.normal(size=(n_patients, 80))[patients] + rng.normal(0, 0.05, (len(patients), 80))
    return X, rng.permutation(np.arange(n_patients) % 2)[patients], patients


def test_it_learns_a_messy_table_and_its_label_is_its_likeliest_class(model):
    (X, y), (new, truth) = mixed_table(300), mixed_table(100, seed=1)
    proba = model.fit(X, y).predict_proba(new)
    assert (proba > 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert (model.predict(new) == model.classes_[proba.argmax(axis=1)]).all()
    assert model.score(new, truth) > 0.8
    assert model.oob_score_ == pytest.approx(model.score(new, truth), abs=0.12)
    np.testing.assert_allclose(model.predict_proba(new[5:6]), proba[5:6], atol=1e-6)


def test_groups_are_held_out_whole(model):
    X, y, patients = visits()
    assert model.fit(X, y).oob_score_ > 0.68, "without groups, the score should flatter"
    assert model.fit(X, y, groups=patients).oob_score_ < 0.62


def test_copies_are_held_out_together_whether_rows_or_weights(model):
    X, y, _ = visits(200, 1)
    assert model.fit(X.repeat(3, axis=0), y.repeat(3)).oob_score_ < 0.6
    assert model.fit(X, y, np.full(200, 3), groups="none").oob_score_ < 0.6


def test_under_time_it_is_scored_forward_and_still_learns_the_latest_rows(model):
    X, y, _ = visits(120, 4)
    model.fit(X, y, time=np.arange(480))
    assert model.oob_score_ < 0.62
    assert np.isnan(model.oob_decision_function_[:80]).all()
    X, y = blobs(500, classes=2)
    X[450:], y[450:] = X[450:] + 12, 2  # A class that only the latest rows have.
    assert model.fit(X, y, time=np.arange(500)).score(X[450:], y[450:]) > 0.9


def test_weights_move_the_decision_and_a_row_without_weight_is_absent(model):
    X, y = blobs(400, inputs=1, classes=2)
    if "base" in model.get_params():  # Members that learn by heart have no decision to move.
        model.set_params(base=type(model.base)())
        if "min_samples_leaf" in model.base.get_params():
            model.set_params(base__min_samples_leaf=5)
    plain = model.fit(X, y).predict(X).mean()
    assert model.fit(X, y, np.where(y, 4.5, 1)).predict(X).mean() > plain + 0.08
    expected = clone(model).fit(X[:300], y[:300]).predict_proba(X)
    assert (model.fit(X, y, np.arange(400) < 300).predict_proba(X) == expected).all()


@pytest.mark.parametrize("dependence", ["groups", "time"])
def test_it_comes_back_whole_from_a_file_and_a_pickle(model, tmp_path, dependence):
    X, y = mixed_table(900)
    model.fit(X, y, **{dependence: np.arange(900) // 3}).save(tmp_path / "model")
    for copy in csens.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        np.testing.assert_array_equal(copy.oob_decision_function_, model.oob_decision_function_)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_seed_fixes_the_result_whatever_the_threads_or_the_order_of_the_rows(model, grouped):
    X, y = blobs(600)
    groups, order = np.arange(600) // 3, np.random.default_rng(0).permutation(600)
    one, other = (
        clone(model)
        .set_params(n_jobs=n_jobs)
        .fit(X[rows], y[rows], groups=groups[rows] if grouped else None)
        for n_jobs, rows in ((1, np.arange(600)), (3, order))
    )
    np.testing.assert_allclose(other.predict_proba(X), one.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(
        other.oob_decision_function_, one.oob_decision_function_[order], atol=1e-12
    )
    assert (
        model.set_params(random_state=1).fit(X, y).predict_proba(X) != one.predict_proba(X)
    ).any()
