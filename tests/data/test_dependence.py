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
        ({"groups": "same"}, "no group can be held out"),
        ({"time": [1, 2, None, 4]}, "position 2.*the time is missing"),
        ({"time": "same"}, "none is later"),
        ({"time": list("abcd")}, "'a' is not a finite number"),
    ],
)
def test_bad_groups_and_times_are_named(given, cause):
    with pytest.raises(InputError, match=cause):
        read(pd.DataFrame({"x": [0.5, 3, 1, 7], "same": 3}), **given)


@pytest.mark.parametrize("option", ["groups", "time"])
def test_a_splitter_may_route_one_group_or_moment_alone(option):
    problem = read(pd.DataFrame({"x": [0.5, 3, 1, 7]}), **{option: [7] * 4})
    assert any("All rows have the same" in note for note in problem.schema.notes)


def read_quietly(X, y, **options):
    return Problem.read(X, y, warn=False, **options)


@pytest.mark.parametrize("name", ["patient_uid", "PTID", "hhid", "cust_no", "NHS_number"])
def test_short_names_of_subjects_are_groups(name):
    X, y = patient_visits()
    assert read_quietly(X.rename(columns={"id": name}), y).dependence.group_columns == (name,)


def test_a_subject_stays_the_group_when_it_is_dropped_or_is_the_index():
    X, y = patient_visits()
    assert read_quietly(X, y, read={"drop": ["id"]}).dependence.groups.max() == 99
    assert read_quietly(X.set_index("id"), y).dependence.groups.max() == 99
    assert "set group=id" in read_quietly(X, y, read={"keep": ["id"]}).schema.notes[-1]


def test_a_named_group_keeps_subjects_whole_too_or_says_that_it_cannot():
    X, y = patient_visits()
    nested = read_quietly(X.assign(site=X["id"] % 10), y, groups="site")
    assert nested.dependence.group_columns == ("site", "id")
    crossed = read_quietly(X.assign(site=np.arange(600) % 11), y, groups="site")
    assert crossed.dependence.group_columns == ("site",)
    assert "'id' repeat across too many groups" in crossed.schema.notes[-1]


def test_copies_that_link_all_groups_are_not_said_to_be_kept_together():
    rng = np.random.default_rng(0)
    rows = rng.integers(100, size=600)
    problem = read_quietly(rng.normal(size=(100, 3))[rows], rows % 2, groups=np.arange(600) // 20)
    assert problem.n_copies == 0
    assert "too many groups" in problem.schema.notes[-1]


def test_members_keep_the_copies_of_a_rare_class_together():
    X, y = np.random.default_rng(0).normal(size=(1000, 3)), np.arange(1000) < 10
    groups = read_quietly(np.r_[X, X[:10]], np.r_[y, y[:10]]).member_dependence.groups
    assert (groups[:10] == groups[-10:]).all()


@pytest.mark.parametrize(
    "written",
    [
        lambda X: X.assign(date=X["date"].dt.strftime("%Y%m%d").astype(int)),
        lambda X: X.assign(date=X["date"].astype("datetime64[s]").astype("int64")),
        lambda X: X.assign(date=X["date"].astype(str).astype("category")),
        lambda X: X.assign(date=X["date"].dt.to_period("Q").dt.start_time),
        lambda X: X.set_index("date"),
    ],
)
def test_time_is_found_however_the_dates_are_kept(written):
    X, y = random_walk()
    dependence = read_quietly(written(X.rename(columns={"day": "date"})), y).dependence
    assert dependence.time_column == "date"
    assert (np.diff(dependence.time) >= 0).all()
