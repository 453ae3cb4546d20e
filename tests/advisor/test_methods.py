import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.neighbors import KNeighborsRegressor

from csens.advisor.choices import Request
from csens.advisor.evidence import TRIAL_COLUMNS
from csens.advisor.grades import Scale
from csens.advisor.intervals import ErrorBand
from csens.advisor.meta_data import ACCURACY_COLUMNS, MEASURE_COLUMNS
from csens.advisor.methods import fit_method
from csens.advisor.source import Grader, NeighbourRegression


def telling_table(n_sets, n_splits, seed=0):
    """Meta-data in which each accuracy follows one of the measures."""
    random = np.random.default_rng(seed)
    measures = random.random((n_sets * n_splits, 4))
    table = pd.DataFrame(measures, columns=MEASURE_COLUMNS)
    table[ACCURACY_COLUMNS] = 0.5 + measures[:, :3] / 2
    return table.assign(dataset=np.arange(len(table)) // n_splits, rows=100)


def test_grades_are_fifths_and_their_rules_say_so():
    past = np.random.default_rng(0).random(500)
    assert list(Scale(past).grade(past)) == list(pd.qcut(past, 5, labels=list("ABCDE")))
    assert list(map(Scale(np.linspace(0, 1, 101)).rule, "ACE")) == [
        "if estimated accuracy < 20.0% then A",
        "if 40.0% <= estimated accuracy < 60.0% then C",
        "if 80.0% <= estimated accuracy then E",
    ]


@pytest.mark.parametrize("kind", ["c45", "mlp"])
def test_graders_learn_a_real_relation(kind):
    grader, new = Grader(telling_table(40, 10), "accuracy_mlp", kind, 0), telling_table(20, 10, 1)
    assert np.mean(grader.grade(new) == grader.scale.grade(new["accuracy_mlp"])) > 0.9
    assert grader.proba(new).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["c45", "mlp"])
def test_graders_cope_with_a_single_grade(kind):
    table = telling_table(5, 10).assign(accuracy_knn=1.0)
    assert Grader(table, "accuracy_knn", kind, 0).proba(table[:1]).tolist() == [[0, 0, 0, 0, 1]]


def test_the_regression_is_scikit_learns_with_k_tuned_by_group():
    table, new = telling_table(5, 5), telling_table(2, 5, seed=1)
    regression = NeighbourRegression(table, table["dataset"].to_numpy())
    search = GridSearchCV(
        KNeighborsRegressor(),
        {"n_neighbors": range(1, 21)},
        scoring="neg_mean_absolute_error",
        cv=LeaveOneGroupOut(),
    ).fit(table[MEASURE_COLUMNS], table["accuracy_c45"], groups=table["dataset"])
    assert regression.k[2] == search.best_params_["n_neighbors"]
    assert regression.estimate(new)[:, 2] == pytest.approx(search.predict(new[MEASURE_COLUMNS]))


def test_the_source_takes_the_best_grade_and_breaks_ties_by_estimate():
    table = telling_table(40, 10)
    table["accuracy_c45"] -= 0.3  # So that its best grade is not the best accuracy.
    forecast = fit_method(table, Request("source")).forecast(telling_table(20, 10, seed=1))
    expected = [
        max(range(3), key=lambda i: (grades[i], estimates[i]))
        for grades, estimates in zip(forecast.grades, forecast.accuracies, strict=True)
    ]
    assert forecast.choices.tolist() == expected != forecast.accuracies.argmax(axis=1).tolist()


def test_intervals_cover_binomial_tests_of_every_size():
    random = np.random.default_rng(0)
    rows, truth = random.choice([200, 5000], 6000), random.uniform(0.6, 0.95, 6000)
    tested = random.binomial(rows, truth) / rows
    table = pd.DataFrame(dict.fromkeys(ACCURACY_COLUMNS, tested))
    table = table.assign(rows=rows, dataset=table.index)
    low, high = ErrorBand(table[:3000], truth[:3000, None]).around(truth, rows).T
    covered = pd.Series((low <= tested) & (tested <= high))[3000:]
    assert covered.groupby(rows[3000:]).mean().tolist() == pytest.approx([0.9, 0.9], abs=0.03)


@pytest.fixture(scope="module")
def trial(shipped):
    return fit_method(shipped, Request())


@settings(max_examples=100, deadline=None, derandomize=True)
@given(scores=st.lists(st.floats(0, 1), min_size=3, max_size=3), rows=st.integers(5, 20_000))
def test_any_trial_gives_sound_advice(trial, scores, rows):
    forecast = trial.forecast(pd.DataFrame([scores], columns=TRIAL_COLUMNS).assign(rows=rows))
    (choice,), ((low, high),) = forecast.choices, forecast.intervals
    assert 0 <= low <= forecast.accuracies[0, choice] <= high <= 1
    assert low <= scores[choice] <= high or rows < 1000
    assert scores[choice] > max(scores) - 0.1, "a clear lead is never reversed"
