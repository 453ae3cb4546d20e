from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine, make_classification

from csens.advisor.evidence import random_splits
from csens.advisor.fingerprint import column_marks
from csens.advisor.meta_data import (
    ACCURACY_COLUMNS,
    MEASURE_COLUMNS,
    describe_set,
    read_meta_data,
    set_aside,
)
from csens.advisor.recommender import recommend_classifier
from csens.advisor.rough_sets import rough_set_measures
from csens.data import bundled
from csens.data.files import read_dataset
from csens.data.problem import Problem
from csens.errors import InputError
from scripts.build_meta_data import build


def test_ten_splits_of_66_sets_ship(shipped):
    assert shipped["dataset"].value_counts().tolist() == [10] * 66


def test_the_shipped_rows_are_what_the_code_computes(shipped, runtime):
    built = describe_set("glass", Problem.of(read_dataset("glass")), 0, runtime)
    stored = shipped[shipped["dataset"] == "glass"].reset_index(drop=True)
    networks = ["trial_mlp", "accuracy_mlp"]  # These round differently on other processors.
    pd.testing.assert_frame_equal(
        built.drop(columns=networks), stored.drop(columns=networks), atol=2e-4
    )
    assert built[networks].mean().tolist() == pytest.approx(stored[networks].mean(), abs=0.03)


def test_only_the_accuracies_see_a_splits_test_rows(problem_of, runtime):
    X, y = load_wine(return_X_y=True)
    problem = problem_of(X, y)
    train, test, _ = random_splits(problem, 0)[0]
    assert (len(train), len(test)) == (133, 45)
    codes, labels = X.copy(), y.copy()
    codes[test], labels[test] = 3 * X[test], (y[test] + 1) % 3

    honest, spoilt = (
        describe_set("wine", version, 0, runtime).iloc[0]
        for version in (problem, replace(problem, codes=codes, y=labels))
    )
    assert list(honest.compare(spoilt).index) == [*ACCURACY_COLUMNS, "marks"]
    measures = rough_set_measures(X[train], y[train])
    assert honest[MEASURE_COLUMNS].to_dict() == pytest.approx(dict(measures), abs=1e-4)


@pytest.mark.parametrize("name", bundled.NAMES)
def test_a_shipped_set_is_set_aside_and_no_other(shipped, name):
    others, left_out = set_aside(shipped, Problem.of(read_dataset(name)))
    assert left_out == [name]
    assert set(others["dataset"]) == set(shipped["dataset"]) - {name}


def test_another_edition_is_recognised_but_a_lookalike_is_not(shipped, problem_of):
    X, y = load_iris(return_X_y=True)  # Two of its rows differ from UCI's.
    assert set_aside(shipped, problem_of(X, y))[1] == ["iris"]
    assert set_aside(shipped, problem_of(np.random.default_rng(0).random(X.shape), y))[1] == []


@settings(max_examples=25, deadline=None, derandomize=True)
@given(seed=st.integers(0, 2**32), n_rows=st.integers(20, 60))
def test_marks_follow_the_cases_rather_than_their_spelling(problem_of, seed, n_rows):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({
        "size": random.normal(size=n_rows),
        "code": random.choice([0, 1, 2, np.nan], n_rows),
        "colour": random.choice(["red", "blue", "vert pâle"], n_rows),
        "constant": 1.0,
    })  # fmt: skip
    y = np.arange(n_rows) % 3 == 0
    marks = column_marks(problem_of(X, y))
    assert len(marks) == 3

    order = random.permutation(n_rows)
    respelt = X.iloc[order, ::-1].astype({"code": "category", "size": "float32"}).add_prefix("my ")
    assert column_marks(problem_of(respelt, np.where(y, "a", "b")[order])) == marks
    assert column_marks(problem_of(X, np.roll(y, 1))) != marks


def test_users_build_and_use_their_own(tmp_path):
    folder, output = tmp_path / "sets", tmp_path / "mine.csv"
    folder.mkdir()
    for i, name in enumerate(["NA", "007", "año", "d", "e", "tiny"]):
        X, y = make_classification(6 if name == "tiny" else 30, 4, random_state=i)
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(folder / f"{name}.csv", index=False)
    build(folder, output, seed=0)

    assert set(read_meta_data(output)["dataset"]) == {path.stem for path in folder.iterdir()}
    own = read_dataset(folder / "007.csv")
    for method in "trial", "source":
        advice = recommend_classifier(own.features, own.labels, method=method, meta_data=output)
        assert advice.left_out == ["007"]
    with pytest.raises(InputError, match="outside"):
        build(folder, folder / "d.csv", seed=0)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="trial_mlp"), "lacks the columns 'trial_mlp'"),
        (lambda table: table.assign(accuracy_knn=95), "'accuracy_knn' .* from 0 to 1"),
        (lambda table: table.assign(quality="high"), "'quality' .* must hold numbers"),
        (lambda table: table[:40], "has 4 other data sets"),
        (lambda table: table[:0], "has 0 other data sets"),
    ],
)
def test_unusable_meta_data_is_refused(shipped, tmp_path, spoil, message):
    spoil(shipped).to_csv(tmp_path / "meta.csv", index=False)
    with pytest.raises(InputError, match=message):
        recommend_classifier(*load_iris(return_X_y=True), meta_data=tmp_path / "meta.csv")
