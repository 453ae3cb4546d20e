import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from csens import KNN, MLP, InputError, RandomTree
from csens._runtime.devices import Runtime
from csens.ensemble.emphasis import emphasis, emphasise
from csens.learners import Tree
from tests.support import blobs, quick, training_set


def test_boosting_with_a_hard_vote_is_scikit_learns_adaboost():
    X, y = blobs(200)
    ours = quick(GaussianNB(), diversity="boosting", voting="hard", n_estimators=8).fit(X, y)
    theirs = AdaBoostClassifier(GaussianNB(), n_estimators=8).fit(scale(X), y)
    np.testing.assert_allclose(
        ours.model_.ensemble.member_weights, np.trim_zeros(theirs.estimator_weights_), rtol=1e-4
    )
    for own, expected in zip(ours.staged_predict(X), theirs.staged_predict(scale(X)), strict=True):
        assert (own == expected).all()


def test_boosted_networks_fit_what_one_cannot():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = np.hypot(*X.T) > 1.15
    model = quick(MLP(hidden=1, epochs=60), diversity="boosting", voting="hard", n_estimators=40)
    first, *_, last = model.fit(X, y).staged_predict(X)
    assert (last == y).mean() > (first == y).mean() + 0.1
    assert len(model.best_epochs_) == len(model.network_.w1) > 1
    assert np.isnan(model.oob_score_)


def test_emphasis_follows_its_formula():
    proba, y = np.array([[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]]), np.array([0, 2])
    expected = [0.2 + 0.8 * (0.25 * 0.09 + 0.75 * 0.5), 0.2 + 0.8 * (0.25 * 0.36 + 0.75 * 0.9)]
    np.testing.assert_allclose(emphasis(proba, y, alpha=0.2, beta=0.25), expected)


def test_emphasis_judges_each_row_without_its_own_label():
    X, y = np.arange(40.0)[:, None], np.arange(40) // 20
    y[5] = 1  # A 1-NN that had trained on this row would find it easy.
    weights = emphasise(training_set(X, y, float), KNN(1), 0.1, 1, 0, Runtime()).weights
    assert weights[5] == pytest.approx(10 * weights[30])


def test_emphasis_reaches_the_members_unless_alpha_is_one():
    X, y = blobs()
    plain, even, emphasised = (
        quick(**options).fit(X, y).predict_proba(X)
        for options in ({}, {"emphasis": True, "emphasis_alpha": 1}, {"emphasis": True})
    )
    assert (plain == even).all()
    assert np.abs(plain - emphasised).max() > 0.01


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"base": KNN()}, "base=knn"),
        ({"base": Tree()}, "unpruned base=tree"),
        ({"emphasis": True}, "emphasis"),
        ({"p_hat": 0.4}, "p_hat=0.4"),
    ],
)
def test_senseless_combinations_are_refused_by_name(options, named):
    with pytest.raises(InputError, match=f"diversity=boosting does not combine with .*{named}"):
        quick(diversity="boosting", **options).fit(*blobs())


def test_emphasis_asks_several_random_trees():
    X, y = blobs(200, classes=2)
    weights = emphasise(training_set(X, y), RandomTree(), 0.1, 1, 0, Runtime()).weights
    assert len(np.unique(weights.round(4))) == 5  # None to all of four trees are right.
