import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder, RobustScaler, StandardScaler

from csens import InputError
from csens.data import encoding
from csens.data.encoding import Encoder, RobustEncoder
from csens.data.schema import Schema


def encode(train, test):
    schema = Schema.infer(train)
    return Encoder.fit(schema.codes(train), schema.n_categories).transform(
        schema.codes(test), float
    )


@given(offset=st.floats(-1e6, 1e6), spread=st.floats(0.1, 1e6), seed=st.integers(0, 99))
def test_numbers_are_standardised_from_the_training_rows(offset, spread, seed):
    train, test = offset + spread * np.random.default_rng(seed).normal(size=(2, 40, 3))
    train[::7, 0] = np.nan
    expected = StandardScaler().fit(train).transform(test)
    np.testing.assert_allclose(encode(train, test)[:, :3], expected, atol=1e-6)


@given(seed=st.integers(0, 99))
def test_robust_scaling_is_scikit_learns_except_where_the_quartiles_meet(seed):
    train = np.random.default_rng(seed).lognormal(size=(45, 4))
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
    with pytest.raises(InputError, match=r"'age' is numeric, but has '5o' at position 50"):
        encode(X, X)
