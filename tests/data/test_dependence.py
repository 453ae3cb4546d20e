"""Groups, time and copies: recognised, given, turned off, and routed."""

import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GroupKFold, cross_validate

from csens import KNN, InputError, InputWarning, recommend_classifier
from csens.data.problem import Problem
from tests.support import patient_visits, quick, random_walk

NEAREST = quick(KNN(1), p_hat=0)


def read(X, **given):
    return Problem.read(X, np.arange(len(X)) % 2, warn=False, **given)


@pytest.mark.parametrize("spell", [int, "P-{:03d}".format], ids=["numbers", "text"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_identifier_that_repeats_is_the_group_unless_that_is_turned_off(spell, dtype):
    X, y = patient_visits()
    X["id"] = X["id"].map(spell).astype(dtype)
    with pytest.warns(InputWarning) as caught:
        assert NEAREST.fit(X, y).oob_score_ < 0.6
    assert "'id' repeat, so their 100 groups" in str(caught[-1].message)
    with pytest.warns(InputWarning, match="Left out 'id'"):
        assert NEAREST.fit(X, y, groups="none").oob_score_ > 0.95


def test_a_group_by_name_is_a_group_by_values_and_no_feature():
    X, y = patient_visits()
    X = X.rename(columns={"id": "nhc"})
    by_values = quick().fit(X.drop(columns="nhc"), y, groups=X["nhc"].astype(str).tolist())
    by_name = quick().fit(X, y, groups="nhc")
    assert by_name.feature_kinds_["nhc"] == "left out"
    assert (by_name.predict_proba(X) == by_values.predict_proba(X)).all()


def test_nested_identifiers_give_the_coarser_groups_and_crossed_ones_the_subjects():
    rows = np.arange(600)
    X = pd.DataFrame({"x": np.sin(rows), "order_id": rows // 2, "customer_id": rows // 6})
    assert read(X).dependence.groups.max() == 99
    crossed = read(X.assign(shop_id=rows % 41)).dependence
    assert crossed.group_columns == ("customer_id", "order_id")


def test_a_code_with_a_very_common_value_is_a_category_and_no_group():
    problem = read(pd.DataFrame({"region_id": np.r_[np.zeros(300, int), np.arange(300) % 30]}))
    assert problem.schema.columns[0].kind == "nominal"
    assert not problem.split_dependence


@pytest.mark.parametrize("step", [1, -1])
def test_a_table_in_date_order_is_tested_forward_unless_that_is_turned_off(step):
    X, y = (part[::step] for part in random_walk())
    with pytest.warns(InputWarning, match="order of 'day'"):
        assert NEAREST.fit(X, y).oob_score_ < 0.65
    assert NEAREST.fit(X, y, time="none").oob_score_ > 0.85


def test_shuffled_dates_are_time_only_when_named():
    X = random_walk()[0].sample(frac=1, random_state=0)
    assert not read(X).dependence
    for given in "day", X["day"], X["day"].dt.strftime("%d/%m/%Y").tolist():
        assert (read(X, time=given).dependence.time.argsort() == X.index.argsort()).all()


def test_natural_repeats_are_no_copies():
    combinations = np.array(list(itertools.product("abc", repeat=3)))
    X = pd.DataFrame(combinations[np.random.default_rng(0).integers(27, size=1500)])
    y = (X[0] == X[1]) ^ (X[2] == "a")
    assert NEAREST.fit(X, y).oob_score_ == 1
    spiked = np.random.default_rng(0).normal(size=(1000, 3)) * (np.arange(1000) < 600)[:, None]
    assert read(spiked).n_copies == 0
    assert read(spiked[:200, :1].repeat(3, axis=0)).n_copies == 400


def test_groups_and_time_are_routed_to_fit_without_being_asked_for():
    X, y = patient_visits()
    given = {"groups": X.pop("id"), "time": np.arange(len(y))}
    with sklearn.config_context(enable_metadata_routing=True):
        fits = cross_validate(NEAREST, X, y, cv=GroupKFold(2), params=given, return_estimator=True)
    for model in fits["estimator"]:
        assert "groups of 'id' are never split" in model.notes_[0]
        assert "tested forward" in model.notes_[1]


@pytest.mark.filterwarnings("ignore::csens.InputWarning")
def test_the_recommender_is_not_flattered_by_groups_or_time():
    for X, y, option in (*patient_visits(), "groups"), (*random_walk(), "time"):
        advice = recommend_classifier(X, y, verify=True)
        assert max(advice.estimated_accuracy, *advice.measured_accuracy.values()) < 0.7
        assert recommend_classifier(X, y, **{option: "none"}).estimated_accuracy > 0.85


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"groups": "nope"}, "group: X has no column 'nope'"),
        ({"groups": [1, 2]}, "a value for each of the 4 rows"),
        ({"groups": [7] * 4}, "no group can be held out"),
        ({"time": [1, 2, None, 4]}, "position 2.*the time is missing"),
        ({"time": [3] * 4}, "none is later"),
        ({"time": list("abcd")}, "'a' is not a finite number"),
    ],
)
def test_bad_groups_and_times_are_named(given, cause):
    with pytest.raises(InputError, match=cause):
        read(pd.DataFrame({"x": [0.5, 3, 1, 7]}), **given)
