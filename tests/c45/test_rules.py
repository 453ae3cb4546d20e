import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from csens.c45 import C45Classifier
from tests.c45.j48_cases import mixed_table


def lines(X, y):
    return [str(rule) for rule in C45Classifier().fit(X, y).rules()]


def test_cuts_on_one_column_merge_into_an_interval():
    iris = load_iris()
    X = pd.DataFrame(iris.data[:, [3, 2]], columns=["width", "length"])
    assert lines(X, iris.target_names[iris.target]) == [
        "if width <= 0.6 then setosa (0 of 50 wrong)",
        "if 0.6 < width <= 1.7 and length <= 4.9 then versicolor (1 of 48 wrong)",
        "if 0.6 < width <= 1.5 and length > 4.9 then virginica (0 of 3 wrong)",
        "if 1.5 < width <= 1.7 and length > 4.9 then versicolor (1 of 3 wrong)",
        "if width > 1.7 then virginica (1 of 46 wrong)",
    ]


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.integers(0, 1000))
def test_the_text_of_each_rule_selects_the_rows_that_it_counts_and_explains(seed):
    table = mixed_table(12 * seed + 4)  # 200 rows, none with a gap.
    X, y = table.iloc[:, :-1], table["label"]
    model = C45Classifier().fit(X, y)
    explanations, predictions = np.array(model.explain(X)), model.predict(X)

    for rule in model.rules():
        query = " and ".join(rule.conditions).replace(" = ", " == ")
        selected = np.array([eval(query or "True", row) for row in X.to_dict("records")])
        assert (rule.weight, rule.errors) == (selected.sum(), (y[selected] != rule.label).sum())
        assert list(explanations == rule) == list(selected)
        assert (predictions[selected] == rule.label).all()


def test_gaps_count_in_part_and_an_empty_branch_takes_its_parents_class():
    sky = pd.Categorical(["rain"] * 3 + ["sun"] * 6 + [None], categories=["rain", "sun", "snow"])
    model = C45Classifier().fit(pd.DataFrame({"sky": sky}), ["home"] * 3 + ["walk"] * 7)
    rain, sun, snow = model.rules()

    assert str(rain) == "if sky = rain then home (0.33 of 3.33 wrong)"
    assert str(snow) == "if sky = snow then walk (0 of 0 wrong)"
    *known, new = model.explain(pd.DataFrame({"sky": [None, "snow", "fog"]}))
    assert known == [sun, snow]
    assert str(new) == "always walk (3 of 10 wrong)"


@pytest.mark.parametrize(("step", "cut"), [("D", "2024-01-03"), ("h", "2024-01-01 02:00:00")])
def test_dates_are_written_as_dates(step, cut):
    X = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=6, freq=step)})
    assert lines(X, [0, 0, 0, 1, 1, 1])[0] == f"if when <= {cut} then 0 (0 of 3 wrong)"
