import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

from csens.c45 import C45Classifier
from csens.errors import InputError
from tests.c45.j48_cases import mixed_table

seeded = settings(derandomize=True, deadline=None, max_examples=25)
seeds = st.integers(0, 10_000)


def features_and_labels(seed):
    table = mixed_table(seed)
    return table.iloc[:, :-1], table["label"]


@parametrize_with_checks([C45Classifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@seeded
@given(seeds)
def test_a_weight_counts_as_that_many_rows(seed):
    X, y = features_and_labels(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y))
    weights[y.drop_duplicates().index] = 1  # Both fits must see the same classes.
    rows = X.index.repeat(weights)

    weighted = C45Classifier().fit(X, y, sample_weight=weights)
    repeated = C45Classifier().fit(X.loc[rows], y.loc[rows])

    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


@seeded
@given(seeds)
def test_row_order_does_not_matter(seed):
    X, y = features_and_labels(seed)
    rows = np.random.default_rng(seed).permutation(len(y))
    shuffled = C45Classifier().fit(X.iloc[rows], y.iloc[rows])
    assert_array_equal(shuffled.predict(X), C45Classifier().fit(X, y).predict(X))


@seeded
@given(seeds)
def test_a_row_with_no_values_gets_the_class_shares(seed):
    X, y = features_and_labels(seed)
    probabilities = C45Classifier().fit(X, y).predict_proba(np.full((1, X.shape[1]), np.nan))
    assert_allclose(probabilities[0], y.value_counts(normalize=True).sort_index())


def test_a_new_category_is_answered_by_the_node_that_tests_it():
    colour = pd.Categorical(["red"] * 6 + ["blue"] * 4, categories=["red", "blue", "green"])
    model = C45Classifier().fit(pd.DataFrame({"colour": colour}), [0] * 6 + [1] * 4)
    probabilities = model.predict_proba(pd.DataFrame({"colour": ["blue", "green", "pink"]}))
    assert_allclose(probabilities, [[0, 1], [0.6, 0.4], [0.6, 0.4]])


def test_columns_are_matched_by_name():
    X, y = features_and_labels(4)
    model = C45Classifier().fit(X, y)
    assert list(model.feature_names_in_) == list(X.columns)
    assert_array_equal(model.predict(X.iloc[:, ::-1]), model.predict(X))
    assert not hasattr(model.fit(X.to_numpy(), y), "feature_names_in_")


def test_a_tree_deeper_than_the_recursion_limit():
    # With alternating classes, the best cut always peels off one row.
    X = np.arange(1200)[:, None]
    y = X[:, 0] % 2
    model = C45Classifier().fit(X, y, sample_weight=np.full(len(y), 1000))

    depth = np.zeros(model.tree_.n_nodes, int)
    for node in np.flatnonzero(model.tree_.n_branches):
        depth[model.tree_.first_child[node] :][:2] = depth[node] + 1
    assert depth.max() > 1000
    assert_array_equal(model.predict(X), y)
    assert [rule.label for rule in model.rules()] == list(y)
    assert_allclose(model.predict_proba([[np.nan]]), [[0.5, 0.5]])


@pytest.mark.parametrize(
    "setting",
    [
        {"confidence": 0},
        {"confidence": 0.6},
        {"confidence": "low"},
        {"min_branch_weight": 0},
        {"min_branch_weight": np.nan},
        {"min_branch_weight": None},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        C45Classifier(**setting).fit([[0], [1]], [0, 1])


def test_a_column_of_tiny_numbers_splits_as_it_would_in_larger_units():
    rng = np.random.default_rng(0)
    X, test = rng.uniform(1, 7, size=(2, 200, 2)).round(2)
    y = (X.sum(axis=1) > 8).astype(int)
    expected = C45Classifier().fit(X, y).predict(test)
    assert 0.3 < expected.mean() < 0.7
    assert (C45Classifier().fit(X * 2.0**-40, y).predict(test * 2.0**-40) == expected).all()
