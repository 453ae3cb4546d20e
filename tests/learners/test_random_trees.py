import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from csens import RandomTree
from csens._runtime.devices import Runtime
from csens.learners.base import unswitched_task
from tests.support import blobs, bundled_arrays, quick, training_set


def leaf_of(nodes, root, row):
    node = root
    while nodes.column[node] >= 0:
        node += nodes.ahead[node] + (row[nodes.column[node]] > nodes.value[node])
    return node


@given(
    rows=st.integers(3, 70),
    inputs=st.integers(1, 6),
    classes=st.integers(2, 9),
    leaf=st.integers(1, 8),
    seed=st.integers(0, 99),
)
def test_a_leaf_holds_the_class_shares_of_its_training_rows(rows, inputs, classes, leaf, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(5, size=(rows, inputs)), rng.integers(classes, size=rows)
    sample = training_set(X, y)
    task = unswitched_task(RandomTree(None, leaf), sample, 3, seed)
    [(trees, out_of_bag, _)] = RandomTree._fit_tasks([task], Runtime())
    trees.nodes.check(inputs, sample.n_classes)
    proba = trees.predict_each(sample.X, Runtime()).proba
    roots = trees.nodes.sizes.cumsum() - trees.nodes.sizes
    for root, held_out, own in zip(roots, out_of_bag.mask, proba, strict=True):
        assert held_out.sum() == round(0.2 * rows)
        leaves = np.array([leaf_of(trees.nodes, root, row) for row in sample.X])
        for node in set(leaves):
            here = (leaves == node) & ~held_out
            assert here.sum() >= min(leaf, (~held_out).sum())
            totals = np.bincount(y[here], sample.weights[here], sample.n_classes)
            assert np.allclose(own[leaves == node], totals / totals.sum(), atol=1e-5)


@pytest.mark.parametrize("name", ["glass", "vehicle"])
def test_they_are_as_accurate_as_scikit_learns_extra_trees(name):
    folds = StratifiedKFold(shuffle=True, random_state=0)
    ours, theirs = (
        cross_val_score(model, *bundled_arrays(name), cv=folds).mean()
        for model in (
            quick(RandomTree(), n_estimators=100, p_hat=0),
            ExtraTreesClassifier(random_state=0),
        )
    )
    assert ours > theirs - 0.025


@pytest.mark.parametrize("diversity", ["switching", "bagging"])
def test_no_tree_judges_a_row_that_it_trained_on(diversity):
    X, _ = blobs(rows=600)
    y = np.random.default_rng(1).integers(2, size=600)
    model = quick(RandomTree(), n_estimators=60, p_hat=0, diversity=diversity).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.oob_score_ == pytest.approx(0.5, abs=0.07)


def test_a_tree_draws_no_more_than_max_rows():
    X = blobs(rows=500)[0]
    model = quick(RandomTree(max_rows=50)).fit(X, np.random.default_rng(1).integers(2, size=500))
    assert 30 < model.model_.ensemble.members.nodes.sizes.max() < 100


def test_class_weights_move_even_fully_grown_trees():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    y = X[:, 0] + rng.normal(size=6000) > 2.3
    plain, balanced = (
        quick(RandomTree(), n_estimators=40, class_weight=weights).fit(X[:3000], y[:3000])
        for weights in (None, "balanced")
    )
    rare = X[3000:][y[3000:]]
    assert balanced.predict(rare).mean() > 0.65 > 0.35 > plain.predict(rare).mean()
