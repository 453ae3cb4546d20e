"""Choosing the label column, and keeping its values."""

import numpy as np
import pytest

from csens import C45Classifier, InputWarning
from csens.data.files import read_dataset
from csens.data.options import ReadOptions


@pytest.fixture
def labelled(save):
    def read(labels, target=None, **options):
        rows = [f"{i % 3 / 2},{label}" for i, label in enumerate(labels)]
        return read_dataset(save("x,outcome", *rows), target, ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("texts", "labels"),
    [
        (["3", "7", "100"], [3, 7, 100]),
        (["-1", "1.0"], [-1, 1]),
        (["TRUE", "false"], [True, False]),
        *(
            (texts, texts)
            for texts in (
                ["None", "NA", "nan", "null"],
                ["0", "1", "NA"],
                ["007", "7"],
                ["+", "-", "-1"],
                ["+1", "-1"],
                ["0.5", "1.0"],
                ["=1+1", "$x_$"],
            )
        ),
    ],
)
def test_labels_keep_a_sensible_type(labelled, texts, labels):
    found = labelled(texts * 2).labels.tolist()
    assert [(type(label), label) for label in found] == [(type(x), x) for x in labels * 2]


def test_rows_without_a_label_are_counted(labelled):
    dataset = labelled([1, "\u200b ", 2, "?", 1], target="outcome")
    assert dataset.labels.tolist() == [1, 2, 1]
    assert dataset.features["x"].tolist() == [0, 1, 0.5]
    assert dataset.source_rows.tolist() == [2, 4, 6]
    assert dataset.notes == ("Left out 2 rows without a label, at 3, 5.",)


def test_the_last_column_is_the_default_and_is_named(labelled):
    assert "'outcome'" in labelled("abab").notes[0]


@pytest.mark.parametrize("target", ["x", "X", "1", 1])
def test_a_target_by_name_or_number(labelled, target):
    assert list(labelled("ababab", target).features) == ["outcome"]


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("aaaa", "every row has 'a'"),
        (["", "", ""], "it is empty"),
        ("abcdef", "6 different values in 6 rows"),
        ([i % 20 / 4 for i in range(200)], "continuous"),
        ([*range(40), *[5] * 100], "continuous"),
    ],
)
def test_a_target_that_cannot_be_a_class_lists_the_columns(labelled, refusal, labels, cause):
    message = refusal(labelled, labels)
    assert cause in message
    assert message.endswith("The columns are 'x', 'outcome'.")


def test_an_unknown_target_lists_the_columns(labelled, refusal):
    assert "'x', 'outcome'" in refusal(labelled, "abab", "result")


@pytest.mark.parametrize("labels", ["abcdef" * 2, "a" * 10 + "b" * 10 + "c", [*range(100)] * 3])
def test_small_or_many_classes_are_classes(labelled, labels):
    assert labelled(labels).labels.tolist() == list(labels)


def test_nominal_vouches_for_a_target(labelled):
    assert len(set(labelled([*range(40), 5], nominal="outcome").labels)) == 40


def test_quotes_round_labels_are_treated_alike(labelled):
    assert labelled(["'-1'", "'1'"] * 2).labels.tolist() == ["'-1'", "'1'"] * 2


def test_many_whole_numbers_are_classes_with_a_warning(labelled):
    ages = np.random.default_rng(0).normal(50, 15, 1000).round().astype(int).tolist()
    dataset = labelled(ages, "outcome")
    assert dataset.labels.tolist() == ages
    assert "looks like a quantity" in dataset.notes[0]
    assert labelled(ages, "outcome", nominal="outcome").notes == ()
    with pytest.warns(InputWarning, match="looks like a quantity"):
        C45Classifier().fit(dataset.features, ages)
