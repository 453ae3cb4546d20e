import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

from csens import BoostedTrees, ClassSwitchingClassifier
from csens._runtime.devices import Runtime
from csens.learners.base import fit_members, unswitched_task
from csens.learners.boosted_trees import learner
from csens.learners.boosted_trees.binning import bin_inputs
from tests.support import blobs, training_set

RUNTIME = Runtime()


def fit_one(options, data):
    return fit_members([unswitched_task(options, data, 1, key=0)], RUNTIME)[0]


@given(seed=st.integers(0, 99), n_bins=st.integers(2, 256), distinct=st.integers(1, 600))
def test_bins_follow_their_edges_and_keep_few_values_apart(seed, n_bins, distinct):
    rng = np.random.default_rng(seed)
    X = rng.choice(rng.normal(size=distinct), (700, 2)).astype(np.float32)
    X[:500, 1] = X[0, 1]
    for values, codes, edges, size in zip(X.T, *bin_inputs(X, n_bins), strict=True):
        assert (codes == np.searchsorted(edges, values)).all()
        n_values = len(np.unique(values))
        assert len(np.unique(codes)) == size <= n_bins
        assert size == n_values or (n_values > n_bins and size >= n_bins / 2)


@given(seed=st.integers(0, 99), n_leaves=st.integers(2, 6))
def test_the_first_tree_is_scikit_learns_regression_tree_with_newtons_step(seed, n_leaves):
    rng = np.random.default_rng(seed)
    X = rng.integers(20, size=(400, 4)).astype(np.float32)
    y = rng.random(400) < expit((X[:, 0] - X[:, 1]) / 6)
    data = training_set(X, y, weights=rng.uniform(1, 1.5, 400))
    options = BoostedTrees(1, 1, 1, n_leaves, 1, l2=0, row_share=1, column_share=1)
    result = fit_one(options, data)
    train, weights = ~result.out_of_bag.mask[0], data.weights
    tree = DecisionTreeRegressor(max_leaf_nodes=n_leaves).fit(X[train], y[train], weights[train])
    prior = (weights[train] @ y[train] + 0.5) / (weights[train].sum() + 1)
    steps = (tree.predict(X[train]) - prior) / (prior * (1 - prior))
    found = result.members.predict_total(data.X[train], RUNTIME)[:, 1]
    np.testing.assert_allclose(found, expit(logit(prior) + steps.clip(-4, 4)), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3, 9])
def test_a_member_stops_at_its_least_held_out_log_loss(classes):
    X, y = blobs(900, classes=classes)
    data = training_set(X + np.random.default_rng(0).normal(0, 2, X.shape), y)
    result = fit_one(BoostedTrees(patience=7), data)
    (best,), losses = result.members.history
    assert (best, losses.shape[1]) == (losses[0, :, 1].argmin() + 1, best + 7)
    held_out = result.out_of_bag.mask[0]
    for predictions, iteration in (result.validation, best - 1), (result.out_of_bag, -1):
        loss = log_loss(y[held_out], predictions.total()[held_out])
        assert loss == pytest.approx(losses[0, iteration, 1], abs=1e-4)


@pytest.mark.parametrize("classes", [2, 6])
@pytest.mark.parametrize("random_cuts", [False, True])
def test_it_is_as_accurate_as_scikit_learns_histogram_boosting(classes, random_cuts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 6))
    y = (3 * X * np.roll(X, 1, axis=1) + rng.gumbel(size=X.shape))[:, :classes].argmax(axis=1)
    ours = ClassSwitchingClassifier(BoostedTrees(random_cuts=random_cuts), p_hat=0, n_estimators=4)
    losses = [
        log_loss(y[3000:], model.fit(X[:3000], y[:3000]).predict_proba(X[3000:]))
        for model in (ours, HistGradientBoostingClassifier(early_stopping=True, random_state=0))
    ]
    assert losses[0] < 1.03 * losses[1]


def test_the_size_of_a_chunk_changes_nothing(monkeypatch):
    """Each chunk computes the first gradients again, which may round otherwise."""
    data = training_set(*blobs(300))
    expected = fit_one(BoostedTrees(), data).members.to_arrays()
    monkeypatch.setattr(learner, "_MOST_TREES_PER_CHUNK", 3)
    for name, array in fit_one(BoostedTrees(), data).members.to_arrays().items():
        np.testing.assert_allclose(array, expected[name], atol=1e-5)


def test_a_file_whose_trees_point_outside_the_inputs_is_refused():
    arrays = fit_one(BoostedTrees(3), training_set(*blobs())).members.to_arrays()
    with pytest.raises(ValueError, match="do not fit together"):
        BoostedTrees()._restore(1, 3, arrays)
