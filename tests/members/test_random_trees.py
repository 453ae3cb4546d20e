import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from csens import RandomTree
from csens.members.contract import Query, Task, unswitched
from csens.members.random_trees import learner
from csens.runtime import Runtime
from tests.support import blobs, bundled_arrays, quick, sample_of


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
def test_a_leaf_holds_the_weighted_class_shares_of_its_training_rows(
    rows, inputs, classes, leaf, seed
):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(5, size=(rows, inputs)), rng.integers(classes, size=rows)
    sample = sample_of(X, y, weights=rng.uniform(0.2, 2, rows))
    (trees,) = learner.fit([unswitched(RandomTree(None, leaf), sample, 3, seed)], Runtime())
    trees.nodes.check(inputs, sample.n_classes)
    proba = trees.outputs(Query.of(sample.X, Runtime()), Runtime()).proba.numpy()
    roots = trees.nodes.sizes.cumsum() - trees.nodes.sizes
    for root, held_out, own in zip(roots, trees.held_out, proba, strict=True):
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


@pytest.mark.parametrize(("bootstrap", "max_rows", "share"), [(True, 999, 0.63), (False, 50, 0.1)])
def test_the_share_of_rows_that_a_tree_draws(bootstrap, max_rows, share):
    sample = sample_of(*blobs(rows=500))
    task = Task(RandomTree(max_rows=max_rows), sample, np.tile(sample.y, (20, 1)), 0, bootstrap)
    assert 1 - learner.fit([task], Runtime())[0].held_out.mean() == pytest.approx(share, abs=0.02)
