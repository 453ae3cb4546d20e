import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_wine

from csens.advisor.evidence import MOST_ROWS, random_splits
from csens.advisor.meta_data import ACCURACY_COLUMNS
from csens.advisor.recommender import recommend_classifier
from csens.advisor.rough_sets import rough_set_measures
from csens.errors import InputError

WINE = load_wine(return_X_y=True)


def oblique_boundary(random):
    X = random.normal(size=(600, 10))
    return X, X.sum(axis=1) > 0


def box_among_noise(random):
    X = random.normal(size=(600, 20))
    return X, (X[:, 0] > -0.5) & (abs(X[:, 1]) < 1)


def scattered_clusters(random):
    clusters = np.arange(600) % 120
    X = random.normal(size=(120, 3))[clusters] + random.normal(0, 0.02, (600, 3))
    return X, clusters % 4


@pytest.mark.parametrize(
    ("make", "suited"),
    [(oblique_boundary, "mlp"), (box_among_noise, "c45"), (scattered_clusters, "knn")],
)
def test_each_classifier_is_recommended_on_its_own_ground(make, suited):
    advice = recommend_classifier(*make(np.random.default_rng(0)), verify=True)
    assert (
        advice.classifier
        == suited
        == max(advice.measured_accuracy, key=advice.measured_accuracy.get)
    )
    assert advice.interval[0] <= advice.measured_accuracy[suited] <= advice.interval[1]
    assert advice.estimates == pytest.approx(advice.measured_accuracy, abs=0.06)
    assert (advice.grades[suited], advice.notes) in [("D", []), ("E", [])]


@pytest.mark.parametrize("method", ["trial", "source"])
def test_a_known_set_is_advised_without_its_own_rows(shipped, tmp_path, method):
    spoilt = shipped.copy()
    spoilt.loc[spoilt["dataset"] == "wine", ACCURACY_COLUMNS] = 0.0
    spoilt.assign(dataset=spoilt["dataset"].replace("wine", "vino")).to_csv(tmp_path / "meta.csv")
    usual = recommend_classifier(*WINE, method=method)
    other = recommend_classifier(*WINE, method=method, meta_data=tmp_path / "meta.csv")
    assert (usual.left_out, other.left_out) == (["wine"], ["vino"])
    assert (other.estimates, other.rules) == (usual.estimates, usual.rules)


def test_the_trial_reports_the_whole_tables_measures():
    assert recommend_classifier(*WINE).measures == dict(rough_set_measures(*WINE))


@pytest.mark.parametrize(("grader", "reason"), [(None, "if "), ("mlp", "the network's outputs")])
def test_the_source_averages_the_measures_of_ten_samples(problem_of, grader, reason):
    X, y = WINE
    samples = [fold.train for fold in random_splits(problem_of(X, y), 0)]
    expected = pd.DataFrame(dict(rough_set_measures(X[rows], y[rows])) for rows in samples).mean()
    advice = recommend_classifier(X, y, method="source", grader=grader)
    assert advice.measures == pytest.approx(expected.to_dict())
    assert all(rule.startswith(reason) for rule in advice.rules.values())


def test_the_seed_fixes_the_advice_whatever_the_threads():
    advice = recommend_classifier(*WINE, n_jobs=1)
    assert advice == recommend_classifier(*WINE, n_jobs=2)
    assert advice != recommend_classifier(*WINE, random_state=1)


def test_a_huge_table_is_sampled_from_end_to_end():
    X = np.linspace(0, 1, 3 * MOST_ROWS)[:, None]
    advice = recommend_classifier(X, X[:, 0] > 0.5)
    assert advice.estimated_accuracy > 0.99
    assert 0 < advice.measures["quality"] < 0.8, "the first rows alone are of one class"
    assert "20,000 of the 60,000 rows" in advice.notes[0]


def test_columns_that_say_nothing_are_called_out():
    X = np.random.default_rng(0).normal(size=(300, 4))
    (note,) = recommend_classifier(X, np.arange(300) < 30).notes
    assert "commonest class scores 90.0%" in note


@settings(max_examples=15, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    n_rows=st.integers(5, 30),
    method=st.sampled_from(["trial", "source"]),
)
def test_tiny_mixed_tables_with_gaps_and_lone_classes_get_advice(seed, n_rows, method):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({
        "size": random.normal(size=n_rows),
        "colour": random.choice(["red", "blue"], n_rows),
        "day": pd.to_datetime(random.integers(9000, size=n_rows), unit="D"),
    }).mask(random.random((n_rows, 3)) < 0.3)  # fmt: skip
    y = ["lone", *random.choice(["a", "b"], n_rows - 1)]
    advice = recommend_classifier(X, y, method=method, verify=True)
    assert 0 <= advice.interval[0] <= advice.estimated_accuracy <= advice.interval[1] <= 1
    assert all(0 <= share < 1 for share in advice.measured_accuracy.values())
    assert any("so few rows" in note for note in advice.notes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"method": "best"}, "method must be one of trial, source"),
        ({"grader": "mlp"}, "Only method=source has a grader"),
        ({"random_state": -1}, "random_state must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"meta_data": "absent.csv"}, "Cannot read the meta-data absent.csv: No such file"),
        ({"y": np.zeros(178)}, "only one class"),
        ({"y": WINE[1][:5]}, "178 rows, but y has 5"),
        ({"X": [[0], [1]], "y": [0, 1]}, "has 2 rows"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        recommend_classifier(**{"X": WINE[0], "y": WINE[1]} | changes)
