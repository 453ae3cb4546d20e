import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler

from csens import KNN, MLP, AutoClassifier, InputError
from csens.data import bundled, encoding
from csens.data.encoding import PiecewiseLinearEncoder, RobustEncoder, StandardEncoder
from csens.data.inference import infer_schema
from tests.support import bundled_arrays, quick


def encode(train, test):
    table = infer_schema(train)
    encoder = StandardEncoder.fit(table.codes, table.schema.n_categories)
    return encoder.transform(table.schema.read(test).codes, float)


@given(offset=st.floats(-1e6, 1e6), spread=st.floats(0.1, 1e6), seed=st.integers(0, 99))
def test_numbers_are_standardised_from_the_training_rows(offset, spread, seed):
    train, test = offset + spread * np.random.default_rng(seed).normal(size=(2, 40, 3))
    train[::7, 0] = np.nan
    expected = StandardScaler().fit(train).transform(test)
    np.testing.assert_allclose(encode(train, test)[:, :3], expected, atol=1e-6)


@given(seed=st.integers(0, 99))
def test_robust_scaling_is_scikit_learns_except_where_the_quartiles_meet(seed):
    train = np.random.default_rng(seed).exponential(size=(45, 4))
    train[:4, 0] = train[:, 3] = np.nan
    train[5:, 2] = 0
    inputs = RobustEncoder.fit(train, np.zeros(4, int)).transform(train, float)
    np.testing.assert_allclose(
        inputs[:, :2], np.nan_to_num(RobustScaler().fit_transform(train[:, :2]))
    )
    np.testing.assert_allclose(inputs[:, 2:4].T, [train[:, 2] / train[:, 2].std(), np.zeros(45)])


@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_extreme_magnitudes_neither_overflow_nor_vanish(unit):
    X = np.array([[-9.0], [9.0]]) * unit
    np.testing.assert_allclose(encode(X, X), [[-1], [1]])


def test_categories_are_one_hot_and_new_ones_set_nothing():
    train, test = pd.DataFrame({"c": list("abca")}), pd.DataFrame({"c": ["c", "z", None, "a"]})
    expected = OneHotEncoder(handle_unknown="ignore").fit(train).transform(test).toarray()
    assert (encode(train, test) == expected).all()


def test_missing_values_take_the_mean_and_a_flag():
    X = np.array([[1.0], [3.0], [np.nan]])
    assert encode(X, X).tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_constant_and_empty_columns_stay_zero_whatever_comes_later():
    train = np.array([[0.1, np.nan]] * 3)
    assert (encode(train, [[5.0, 7.0]]) == 0).all()


def test_integer_categories_match_after_a_missing_value_made_them_floats():
    train = pd.DataFrame({"c": pd.Categorical([1, 2])})
    assert encode(train, pd.DataFrame({"c": [2, np.nan]})).tolist() == [[0, 1], [0, 0]]


def test_only_the_commonest_categories_get_inputs(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CATEGORIES", 2)
    encoded = encode(pd.DataFrame({"c": list("abbccc")}), pd.DataFrame({"c": list("abc")}))
    assert encoded.tolist() == [[0, 0], [1, 0], [0, 1]]


def test_dates_count_as_time():
    days = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-03"])})
    np.testing.assert_allclose(encode(days, pd.DataFrame({"day": ["2020-01-04"]})), [[2]])


def test_a_typo_among_numbers_is_named_rather_than_made_a_category():
    X = pd.DataFrame({"age": [*map(str, range(50)), "5o"]})
    with pytest.raises(InputError, match="position 50, column 'age': '5o' is not a"):
        encode(X, X)


@pytest.mark.parametrize("name", bundled.NAMES)
def test_no_value_of_a_bundled_set_is_wild_in_any_fold(name):
    X, _ = bundled_arrays(name)
    for seed in range(20):
        train = X[np.random.default_rng(seed).permutation(len(X))[: round(0.64 * len(X))]]
        np.testing.assert_allclose(
            encode(train, X), StandardScaler().fit(train).transform(X), 1e-9, 1e-9
        )


@given(seed=st.integers(0, 99), share=st.floats(0.005, 0.6), wild=st.sampled_from([9999, -1e30]))
def test_wild_values_leave_the_others_scaled_as_without_them(seed, share, wild):
    tame = np.random.default_rng(seed).normal(size=(200, 1))
    X = np.r_[tame, np.full((round(200 * share / (1 - share)), 1), wild), [[2 * wild]]]
    inputs = encode(X, X)[:, 0]
    np.testing.assert_allclose(inputs[:200], StandardScaler().fit_transform(tame)[:, 0], atol=1e-9)
    assert np.abs(inputs).max() < 10
    assert (inputs.argsort(kind="stable") == X[:, 0].argsort(kind="stable")).all()


@pytest.mark.parametrize(
    ("model", "n_wild"),
    [(quick(MLP()), 1), (quick(KNN()), 1), (quick(MLP()), 330), (AutoClassifier(), 330)],
)
def test_wild_values_cost_no_accuracy(model, n_wild):
    X = np.random.default_rng(0).normal(size=(900, 2))
    y = X[:, 0] > 0
    X[:n_wild, 0] = 99_999_999
    assert model.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.93


def test_each_bin_rises_over_its_own_sixth_of_a_column():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.exponential(size=6000), rng.random(6000) < 0.3, np.zeros(6000)])
    X = X.astype(np.float32)
    scaler = encoding.RobustEncoder.fit(X, np.zeros(3, int))
    encoder = PiecewiseLinearEncoder.from_scaled(scaler, scaler.transform(X, np.float32), 6)
    inputs = encoder.transform(X, np.float32)
    assert inputs.shape == (6000, 3 + 6)
    assert np.abs(inputs).max() < 3
    np.testing.assert_allclose((inputs[:, 3:] == -1).mean(axis=0), np.arange(6) / 6, atol=1e-3)
    np.testing.assert_allclose((inputs[:, 3:] == 1).mean(axis=0), np.arange(6)[::-1] / 6, atol=1e-3)
