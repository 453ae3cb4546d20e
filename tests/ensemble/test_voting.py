import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from csens import KNN, MLP, ClassSwitchingClassifier
from csens._runtime.devices import Runtime
from csens.ensemble.calibration import Calibration
from csens.ensemble.voting import Ensemble
from csens.learners.base import MemberPredictions
from tests.support import blobs, quick


class Fixed:
    """Members with given answers [M, Q, K]. A row's one input is its number."""

    def __init__(self, proba):
        self.proba, self.n_classes = proba, proba.shape[2]

    def __len__(self):
        return len(self.proba)

    def predict_each(self, X, runtime, mask):
        return MemberPredictions.from_proba(self.proba[:, X[:, 0]])

    def predict_total(self, X, runtime, mask):
        return self.proba[:, X[:, 0]].sum(axis=0)


@given(members=st.integers(1, 8), classes=st.integers(2, 5), seed=st.integers(0, 999))
def test_votes_follow_the_stated_rules(members, classes, seed):
    answers = np.random.default_rng(seed).dirichlet(np.ones(classes), (members + 1, 25))
    ensemble = Ensemble(Fixed(answers[:-1]), Fixed(answers[-1:]), Calibration(0.4))
    vote = ensemble.vote(np.arange(25)[:, None], Runtime())
    hard, soft = vote.staged_labels(("hard", "soft"))
    for size, row in np.ndindex(members, 25):
        own = answers[: size + 1, row]
        votes = np.bincount(own.argmax(axis=1), minlength=classes)
        assert hard[size, row] == max(range(classes), key=lambda k: (votes[k], answers[-1, row, k]))
        assert soft[size, row] == own.mean(axis=0).argmax()
    for voting, stages in ("hard", hard), ("soft", soft):
        assert (vote.proba(voting).argmax(axis=1) == stages[-1]).all()


@pytest.mark.parametrize("base", [MLP(epochs=10), KNN(4)])
@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("diversity", ["switching", "flipping", "bagging"])
def test_each_stage_is_the_ensemble_of_that_size(base, voting, diversity):
    X, y = blobs(100)
    models = {
        size: quick(base, voting=voting, diversity=diversity, p_hat=0.6, n_estimators=size).fit(
            X, y
        )
        for size in (1, 2, 6)
    }
    labels, proba = list(models[6].staged_predict(X)), list(models[6].staged_predict_proba(X))
    for size, model in models.items():
        assert (labels[size - 1] == model.predict(X)).all()
        np.testing.assert_allclose(proba[size - 1], model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("diversity", ["switching", "flipping"])
@pytest.mark.parametrize("bias", [[0, 0], [2, 0, -1]])
def test_probabilities_match_known_ones_at_heavy_switching(diversity, bias):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    truth = softmax(X @ rng.normal(size=(4, len(bias))) + bias, axis=1)
    y = (rng.random((4000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    model = ClassSwitchingClassifier(p_hat=0.6, n_estimators=50, diversity=diversity)
    model.fit(X[:2000], y[:2000])
    flattened = model.predict_members_proba(X[2000:]).mean(axis=0)
    assert np.abs(model.predict_proba(X[2000:]) - truth[2000:]).mean() < 0.05
    assert np.abs(flattened - truth[2000:]).mean() > 0.05, "undoing the flattening should be needed"
