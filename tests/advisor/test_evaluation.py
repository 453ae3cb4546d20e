import numpy as np
import pandas as pd
import pytest

from csens import recommend_classifier
from csens.advisor import evaluation
from csens.advisor.choices import NEIGHBOURS, NETWORK, TREE, Request
from csens.advisor.meta_data import ACCURACY_COLUMNS, MEASURE_COLUMNS
from tests.support import quick


def test_regret_on_a_worked_example():
    accuracies = [[0.9, 0.7, 0.5], [0.7, 0.8, 0.5], [0.6, 0.6, 1.0], [0.6, 0.6, 0.8]]
    table = pd.DataFrame(accuracies, columns=ACCURACY_COLUMNS).assign(dataset=list("aabb"))
    scores = evaluation.judge_choices(table, np.full((4, 3), 0.8), np.array([1, 1, 2, 0]))
    assert scores == pytest.approx({
        "regret": (0.05 + 0.1) / 2,
        "regret_standard_error": 0.025,
        "worst_regret": 0.1,
        "split_regret": (0.2 + 0 + 0 + 0.2) / 4,
        "estimate_error": (0.1 + 0 + 0.2 + 0.2) / 4,
    })  # fmt: skip


def test_each_row_is_answered_in_place_and_without_its_own_set(shipped):
    table = shipped.sample(100, random_state=0)
    labels, seen = evaluation.held_out(
        table, lambda known, cases: (cases.index, cases["dataset"].isin(known["dataset"]))
    )
    assert list(labels) == list(table.index)
    assert not seen.any()


def test_meaningless_measures_score_well_by_row_and_at_chance_by_set():
    random = np.random.default_rng(0)
    values = random.random((30, 7)).repeat(10, axis=0) + random.normal(0, 0.002, (300, 7))
    table = pd.DataFrame(values, columns=[*MEASURE_COLUMNS, *ACCURACY_COLUMNS])
    table["dataset"] = np.arange(300) // 10

    by_row, by_set = (
        pd.concat([
            evaluation.grading_table(table, "c45", by_row).add_prefix("grade_", axis="index"),
            evaluation.regression_table(table, by_row),
        ]).mean(axis="columns")
        for by_row in (True, False)
    )  # fmt: skip
    assert min(by_row[["grade_correct", "grade_kappa", "correlation"]]) > 0.75
    assert max(by_set[["grade_correct", "grade_kappa", "correlation"]]) < 0.3
    errors = ["grade_relative_absolute_error", "relative_absolute_error"]
    assert max(by_row[errors]) < 0.3
    assert min(by_set[errors]) > 0.9


def test_the_default_is_right_on_new_tables_whose_best_classifier_is_known():
    rng = np.random.default_rng(7)
    X = rng.uniform(-1, 1, (2400, 8))
    slanted = X @ rng.normal(size=8) > 0
    boxes = (X[:, 0] > 0.5) | ((X[:, 1] > 0.2) & (X[:, 2] < -0.3))
    rings = (np.hypot(*X[:, :2].T) * 7).astype(int) % 2 == 0
    for table, y, best in (X, slanted, "mlp"), (X, boxes, "c45"), (X[:, :2], rings, "knn"):
        advice = recommend_classifier(table[:1200], y[:1200])
        assert advice.classifier == best
        base = {"mlp": NETWORK, "c45": TREE, "knn": NEIGHBOURS[1]}[best]
        single = quick(base, p_hat=0, n_estimators=1).fit(table[:1200], y[:1200])
        assert advice.interval[0] <= single.score(table[1200:], y[1200:]) <= advice.interval[1]


def test_the_documented_figures_hold_on_the_meta_data_that_the_design_was_chosen_on(shipped):
    (means,) = evaluation.held_out(shipped, lambda *rows: (evaluation.mean_accuracies(*rows),))
    fixed = evaluation.judge_choices(shipped, means, means.argmax(axis=1))
    default = evaluation.judge_method(shipped, Request())
    assert default["regret"] <= min(0.01, fixed["regret"] / 2)
    assert default["estimate_error"] <= 0.05
    assert default["coverage"] == pytest.approx(0.9, abs=0.03)
