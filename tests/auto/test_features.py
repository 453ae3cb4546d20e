"""Target statistics, contrasts and calendar parts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from csens import AutoClassifier
from csens.auto.derived import choose_contrasts, contrasts
from csens.auto.features import Encoding, Features
from csens.data.dates import calendar_parts
from csens.data.problem import Problem
from csens.data.target_encoding import ALONE, TargetStatistics

pytestmark = pytest.mark.filterwarnings("ignore::csens.InputWarning")


def categories(rows, sizes, seed=0):
    rng = np.random.default_rng(seed)
    codes = {f"c{i}": rng.integers(size, size=rows) for i, size in enumerate(sizes)}
    return pd.DataFrame(codes).astype("category")


@given(seed=st.integers(0, 99), key=st.sampled_from([(0, ALONE), (0, 1)]))
def test_statistics_are_those_of_a_group_by(seed, key):
    rng = np.random.default_rng(seed)
    codes, y = rng.choice([0, 1, 2, np.nan], (80, 2)), (rng.random(80) < 0.3).astype(int)
    weights = rng.uniform(0.5, 2, 80)
    encoder = TargetStatistics.of(codes, np.array([key]), y, weights, 2).encoder(1)

    table = pd.DataFrame(codes).assign(inside=weights * y, weight=weights)
    groups = table.groupby([column for column in key if column != ALONE], dropna=False)
    prior = (weights @ y + 0.5) / (weights.sum() + 1)
    rows = 0.25 / min(prior, 1 - prior)
    sums = groups[["inside", "weight"]].transform("sum")
    rates = (sums["inside"] + rows * prior) / (sums["weight"] + rows)
    counts = groups["weight"].transform("size")
    expected = np.c_[logit(rates) - logit(prior), 0.4 * np.log(counts)]
    np.testing.assert_allclose(encoder.transform(codes), expected, atol=1e-5)
    assert not encoder.transform(np.array([[-1.0, 0]])).any()


@pytest.mark.parametrize("dependence", [{}, {"groups": np.arange(600) // 3}, {"time": range(600)}])
def test_no_held_out_label_reaches_a_bags_inputs(dependence):
    y = np.random.default_rng(1).integers(3, size=600)
    problem = Problem.read(categories(600, [30, 40, 50]), y, **dependence)

    def inputs(bag, changed=None):
        features = Features(problem, seed=0)
        if changed:
            rows, labels = getattr(features.folds[bag], changed), features.data.y.copy()
            labels[rows] = (labels[rows] + 1) % 3
            features.data = replace(features.data, y=labels)
        return features.training_set(Encoding(interactions=True), bag).X

    for bag in range(3):
        assert (inputs(bag, "test") == inputs(bag)).all()
        assert (inputs(bag, "train") != inputs(bag)).any()


def test_random_labels_with_thousands_of_categories_score_at_chance():
    X, y = categories(9000, [3000, 3000, 1000]), np.random.default_rng(1).integers(2, size=9000)
    model = AutoClassifier().fit(X[:6000], y[:6000])
    assert roc_auc_score(y[:6000], model.oob_decision_function_[:, 1]) < 0.53
    assert np.abs(model.predict_proba(X[6000:]) - 0.5).mean() < 0.03
    assert max(own.encoder.n_inputs for own in model.model_.base_models) < 50


def test_a_label_that_only_a_pair_of_columns_tells_is_learnt():
    X = categories(5000, [25, 25, 7])
    y = np.random.default_rng(1).integers(2, size=(25, 25))[X["c0"], X["c1"]]
    assert AutoClassifier().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.97


def test_a_category_that_sets_a_numbers_effect_scores_as_well_as_out_of_bag():
    X = categories(4400, [30]).assign(x=np.random.default_rng(1).normal(size=4400))
    y = (X["x"] > 0) ^ (X["c0"].astype(int) % 2 == 0)
    model = AutoClassifier().fit(X[:2400], y[:2400])
    assert model.score(X[2400:], y[2400:]) > max(0.95, model.oob_score_ - 0.02)


@pytest.mark.parametrize("classes", [12, 40])
def test_the_class_of_each_of_many_categories_is_learnt(classes):
    X = categories(3500, [300])
    y = X["c0"].astype(int) % classes
    assert AutoClassifier().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97


def test_weekends_are_recognised_in_later_years():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=900)})
    y = days["day"].dt.dayofweek >= 5
    assert AutoClassifier().fit(days[:600], y[:600]).score(days[600:], y[600:]) > 0.97


@given(st.lists(st.integers(-(10**5), 10**6), min_size=1))
def test_calendar_parts_are_those_of_pandas(hours):
    moments = pd.to_datetime([*hours, None], unit="h")
    expected = np.c_[moments.month - 1, moments.day - 1, moments.dayofweek, moments.hour]
    np.testing.assert_allclose(calendar_parts(np.r_[hours, np.nan] / 24), expected, atol=1e-6)


def test_the_most_alike_columns_are_contrasted_first_and_gaps_come_lowest():
    codes = np.random.default_rng(0).normal(size=(500, 5))
    codes[:, 3] = np.exp(codes[:, 1] + 0.1 * codes[:, 3])
    assert choose_contrasts(codes, np.zeros(5, bool))[0].tolist() == [1, 3]
    values = contrasts(np.array([[6, 3], [1, 0], [np.nan, 1]]), np.array([[0, 1]]))
    np.testing.assert_allclose(values, [[3, 2], [1, 1e30], [-1e30, -1e30]], rtol=1e-6)
