import itertools
import time

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import csens
from csens import AutoClassifier, InputError
from tests.support import blobs, bundled_arrays, mixed_table


@parametrize_with_checks([AutoClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "lead"), [("vehicle", 0.04), ("glass", -0.02)])
def test_it_beats_a_forest_where_networks_do_and_keeps_up_where_they_do_not(name, lead):
    folds = RepeatedStratifiedKFold(n_repeats=3, random_state=0)
    ours, forest = (
        cross_val_score(model, *bundled_arrays(name), cv=folds).mean()
        for model in (AutoClassifier(), RandomForestClassifier(random_state=0))
    )
    assert ours > forest + lead


@pytest.mark.parametrize(("border", "member"), [("slanted", "MLP"), ("chequered", "Tree")])
def test_the_weight_goes_to_the_members_that_suit_the_problem(border, member):
    X = np.random.default_rng(0).uniform(size=(1500, 8 if border == "slanted" else 2))
    y = X.sum(axis=1) > 4 if border == "slanted" else (X // 0.2).sum(axis=1) % 2
    chosen = AutoClassifier().fit(X, y).portfolio_
    assert chosen["weight"].is_monotonic_decreasing
    assert chosen["weight"].sum() == pytest.approx(1)
    assert chosen["weight"][chosen["member"].str.contains(member)].sum() > 0.75


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = (1.5 * X + rng.gumbel(size=X.shape)).argmax(axis=1)
    proba = AutoClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    assert np.abs(proba - special.softmax(1.5 * X[2000:], axis=1)).mean() < 0.03


@pytest.mark.parametrize("weight", [1, 3])
def test_random_labels_score_at_chance_out_of_bag(weight):
    X, _ = blobs(rows=600)
    y = np.random.default_rng(1).integers(2, size=600)
    model = AutoClassifier().fit(X, y, np.full(600, weight))
    assert model.oob_score_ == pytest.approx(0.5, abs=0.07)


def test_copies_of_rows_neither_flatter_the_score_nor_sharpen_the_probabilities():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 8))
    y = X[:, 0] + rng.normal(size=len(X)) > 0
    once, twice = (
        AutoClassifier().fit(X[rows], y[rows]) for rows in (np.r_[:500], np.r_[:500, :500])
    )
    assert twice.oob_score_ == pytest.approx(once.oob_score_, abs=0.03)
    losses = [log_loss(y[500:], model.predict_proba(X[500:])) for model in (once, twice)]
    assert losses[1] == pytest.approx(losses[0], abs=0.02)


def test_one_very_heavy_row_does_not_decide_the_weights():
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = X.sum(axis=1) > 0
    model = AutoClassifier().fit(X[:300], y[:300], np.r_[1e6, np.ones(299)])
    assert model.score(X[300:], y[300:]) > 0.85


def test_a_wild_value_does_not_flatten_its_column():
    X = np.random.default_rng(0).normal(size=(400, 2))
    y = X.sum(axis=1) > 0
    X[0] = 1e30
    assert AutoClassifier().fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


def test_class_weights_move_the_border():
    X, y = blobs(rows=300, inputs=1, classes=2)
    plain, weighted = (AutoClassifier(class_weight=w).fit(X, y) for w in (None, {1: 5}))
    assert weighted.predict(X).mean() > plain.predict(X).mean() + 0.15


@pytest.mark.parametrize("rows", [2, 3, 5])
def test_the_smallest_tables_fit(rows):
    X, y = np.arange(rows)[:, None], np.arange(rows) >= rows // 2
    assert AutoClassifier().fit(X, y).predict([[-1], [rows]]).tolist() == [False, True]


def test_neither_threads_nor_row_order_nor_a_distant_time_limit_change_the_result():
    X, y = mixed_table()
    order = np.random.default_rng(0).permutation(len(y))
    expected = AutoClassifier(n_jobs=1).fit(X, y).predict_proba(X)
    other = AutoClassifier(n_jobs=3, time_limit=1e4).fit(X.iloc[order], y[order])
    assert (other.predict_proba(X) == expected).all()


@pytest.fixture
def ticking(monkeypatch):
    """A clock that moves on by one second whenever it is read."""
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    return ticks


def test_a_time_limit_leaves_out_later_bags_and_then_later_ensembles(ticking, wine):
    whole = AutoClassifier().fit(*wine).portfolio_["members"]
    members = AutoClassifier(time_limit=150, n_jobs=1).fit(*wine).portfolio_["members"]
    assert (members.sort_index() < whole.sort_index()).all()
    short = AutoClassifier(time_limit=0.5, n_jobs=1).fit(*wine)
    assert list(short.portfolio_.index) == ["deep trees"]
    assert short.score(*wine) > 0.95


def test_a_short_limit_takes_part_of_a_large_table_and_keeps_the_class_rates(ticking):
    X = np.random.default_rng(0).normal(size=(40_000, 30))
    y = X[:, 0] > 2
    model = AutoClassifier(time_limit=8, n_jobs=1).fit(X, y)
    assert np.isnan(model.oob_decision_function_[:, 0]).mean() > 0.9
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.3)


def test_only_the_ensembles_that_pay_get_all_their_bags():
    X = np.random.default_rng(0).uniform(size=(6000, 6))
    chosen = AutoClassifier().fit(X, X.sum(axis=1) > 3).portfolio_
    assert chosen["members"]["MLPs on few bins"] == 6
    assert chosen.loc["deep boosted trees", ["members", "weight"]].tolist() == [2, 0]


def test_the_few_columns_that_matter_are_found_among_thousands():
    X = np.random.default_rng(0).normal(size=(600, 2000))
    y = X[:, 1234] > 0
    assert AutoClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


def test_a_row_that_comes_again_gets_its_copies_label_and_a_new_row_does_not():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 3)), rng.integers(2, size=400)
    rows = np.r_[:200, :60]
    model = AutoClassifier().fit(X[rows], y[rows])
    assert model.score(X[60:200], y[60:200]) > 0.97
    assert model.oob_score_ < 0.6
    assert np.abs(model.predict_proba(X[200:]) - 0.5).mean() < 0.1


@pytest.mark.parametrize("limit", [0, -1, "60", np.inf])
def test_a_bad_time_limit_is_named(limit):
    with pytest.raises(InputError, match="time_limit must be a number above 0"):
        AutoClassifier(time_limit=limit).fit(*blobs())


@pytest.mark.parametrize("rows", [300, 2400])
def test_it_comes_back_from_a_file_whole(tmp_path, rows):
    X, y = mixed_table(rows)
    X["shop"], X["day"] = pd.Categorical(X.index % 30), pd.to_datetime(X.index * 37 % 99, unit="D")
    X["weight"] = X["size"] + X.index % 11
    X, y = pd.concat([X, X[:50]]), np.r_[y, y[:50]]
    model = AutoClassifier(time_limit=600, class_weight={"sí": 2}).fit(X, y)
    assert model.model_.repeats
    assert model.model_.derived.statistics
    model.save(tmp_path / "model")
    copy = csens.load(tmp_path / "model")
    assert repr(copy) == repr(model)
    assert (copy.predict_proba(X) == model.predict_proba(X)).all()
    assert copy.portfolio_.equals(model.portfolio_)
    assert copy.oob_score_ == model.oob_score_
