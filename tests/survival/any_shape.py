"""Every CPU kernel on random shapes. `test_bounds.py` runs this with Numba's index checks on."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csens import MLP, AutoClassifier, BoostedTrees, C45Classifier, RandomTree, rough_set_measures
from csens.learners.mlp.backends.cpu import kernels
from csens.learners.mlp.backends.cpu.workspace import make_workspace
from csens.learners.mlp.shape import Shape
from csens.learners.random_trees.nodes import Nodes, descend
from tests.support import assert_same_training, quick


@st.composite
def tables(draw):
    """With ties, gaps, constant and nominal columns, classes of one row, and uneven weights."""
    rows, columns, classes = (draw(st.integers(*span)) for span in ((2, 150), (1, 50), (2, 40)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = rng.integers(rng.choice([1, 2, 5, 1000], columns), size=(rows, columns)).astype(float)
    values[rng.random(values.shape) < draw(st.sampled_from([0, 0.3]))] = np.nan
    values[0] = 0
    X = pd.DataFrame(values).astype(dict.fromkeys(range(1, min(columns, 8), 3), "category"))
    y = np.r_[0, 1, rng.integers(classes, size=rows - 2)]
    return X, y, rng.lognormal(sigma=draw(st.sampled_from([0, 2])), size=rows)


NETWORKS = st.builds(
    MLP,
    hidden=st.integers(1, 70),
    epochs=st.just(2),
    batch_size=st.sampled_from([1, 3, 16, 31, 32, 33, 500]),
    optimizer=st.sampled_from(["sgd", "adam"]),
    early_stopping=st.booleans(),
    loss=st.sampled_from(["squared_error", "cross_entropy"]),
    averaging=st.booleans(),
)
BOOSTED = st.builds(
    BoostedTrees,
    n_trees=st.integers(1, 5),
    n_leaves=st.sampled_from([2, 7, 256]),
    min_samples_leaf=st.integers(1, 3),
    l2=st.sampled_from([0, 1]),
    row_share=st.floats(0.01, 1),
    column_share=st.floats(0.01, 1),
    n_bins=st.sampled_from([2, 5, 256]),
    random_cuts=st.booleans(),
)
TREES = st.builds(RandomTree, st.none() | st.integers(1, 9), st.integers(1, 9), st.integers(1, 200))


@settings(max_examples=200)
@given(
    table=tables(),
    base=NETWORKS | TREES | BOOSTED,
    diversity=st.sampled_from(["switching", "flipping", "bagging"]),
    p_hat=st.floats(0, 0.95),
    size=st.integers(1, 9),
    n_groups=st.none() | st.integers(2, 60),
)
def test_members(table, base, diversity, p_hat, size, n_groups):
    model = quick(base, diversity=diversity, p_hat=p_hat, n_estimators=size, device="cpu")
    groups = n_groups and np.arange(len(table[1])) % n_groups
    proba = model.fit(*table, groups=groups).predict_members_proba(table[0])
    np.testing.assert_allclose(proba.sum(axis=2), 1, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(table[0]).sum(axis=1), 1)


@settings(max_examples=5)
@given(table=tables())
def test_bins_and_target_statistics(table):
    np.testing.assert_allclose(AutoClassifier().fit(*table).predict_proba(table[0]).sum(axis=1), 1)


@pytest.mark.parametrize(("rows", "inputs"), [(70_001, 16), (1100, 1001)])
def test_tables_large_enough_to_be_prefetched(rows, inputs):
    X = np.random.default_rng(0).normal(size=(rows, inputs))
    models = (
        quick(MLP(epochs=1), n_estimators=1, backend=name, device="cpu")
        for name in ("numba", "torch")
    )
    assert_same_training(
        *(model.fit(X, X[:, 0] > 0) for model in models), 1e-3
    )  # After 1,750 steps


@settings(max_examples=60)
@given(table=tables(), confidence=st.sampled_from([None, 0.25]))
def test_c45_and_rough_sets(table, confidence):
    X, y, weights = table
    proba = C45Classifier(confidence=confidence).fit(X, y, weights).predict_proba(X)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert all(0 <= value <= 1 for value in rough_set_measures(X, y).values())


def test_the_checks_are_on_for_plain_and_vector_code():
    X, everyone, out = np.zeros((2, 40), np.float32), np.empty((0, 0), bool), np.zeros((1, 2, 2))
    astray = Nodes(np.int32([0]), np.float32([0]), np.int32([5]), np.int64([1]))
    with pytest.raises(IndexError):
        descend(astray, X, everyone, 0, 2, out)
    narrow = Shape(3, 2, 2)
    weights = np.zeros((1, narrow.n_weights), np.float32)
    with pytest.raises(IndexError):
        kernels.predict_rows(weights, 2, X, everyone, 0, out, make_workspace(narrow))
