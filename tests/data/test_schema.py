"""A model reads new rows as its training table was written, and says when they do not fit."""

import numpy as np
import pandas as pd
import pytest

import csens
from csens import InputError, InputWarning, ReadOptions
from csens.data.files import read_cases, read_dataset
from csens.data.inference import infer_schema
from csens.errors import WarningNote
from tests.support import blobs, mixed_table, quick

BIRTHS = [f"{13 + year % 9}/03/{year}" for year in range(1940, 2001)]
THOUSANDS = ["75.500", "1.250.000", "20.000"]
SHARES = [f"{share}%" for share in (5, 45, 80)]
YES_NO = ["yes", "no"] * 20
HEIGHTS = np.random.default_rng(0).normal(170, 9, 300)


@pytest.fixture(params=["file", "DataFrame"])
def ask(request, save):
    """Train on one column and read new values of it; return them and the warnings."""

    def read(trained, asked, **options):
        schema = infer_schema(pd.DataFrame({"x": trained}), ReadOptions(**options)).schema
        frame = pd.DataFrame({"x": asked, "other": "text"})
        if request.param == "file":
            cases = read_cases(save(frame.to_csv(index=False)), schema)
        else:
            cases = schema.read(frame)
        warnings = [note for note in cases.notes if isinstance(note, WarningNote)]
        return cases.features["x"].tolist(), " ".join(warnings)

    return read


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [
        (THOUSANDS, ["75.500"], [75_500]),
        (THOUSANDS, ["75,500.5"], [75_500.5]),
        (["1,250.5", "$3"], ["1,200"], [1200]),
        (["1,5", "2,25"], ["1,250"], [1.25]),
        ([900, 2500, 1300], ["1,250"], [1250]),
        (BIRTHS, ["05/03/1950"], [pd.Timestamp("1950-03-05")]),
        (
            BIRTHS,
            ["15/03/50", "01/02/00"],
            [pd.Timestamp("1950-03-15"), pd.Timestamp("2000-02-01")],
        ),
        (BIRTHS, ["1950-03-05"], [pd.Timestamp("1950-03-05")]),
        (SHARES, ["10 %"], [0.1]),
        (["007", "012"], [7], ["007"]),
        (YES_NO, [" yes"], ["yes"]),
        (HEIGHTS, HEIGHTS[:50] + 2, HEIGHTS[:50] + 2),
    ],
)
def test_new_rows_are_read_as_training_was_written(ask, trained, asked, expected):
    assert ask(trained, asked) == (list(expected), "")


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [
        (YES_NO, ["YES", "NO"], ["yes", "no"]),
        (YES_NO, [True, False], ["yes", "no"]),
        ([True, False], [0, 1.0], ["False", "True"]),
        (pd.Categorical([0, 1]), ["N", "Y"], ["0", "1"]),
        (SHARES, [0.25], [0.25]),
        ([0.1, 0.7], ["25%"], [0.25]),
        (BIRTHS, ["03/15/1950"], [pd.Timestamp("1950-03-15")]),
    ],
)
def test_another_notation_is_matched_with_a_warning_where_it_has_one_reading(
    ask, trained, asked, expected
):
    values, warnings = ask(trained, asked)
    assert values == expected
    assert "'x'" in warnings


@pytest.mark.parametrize(
    ("trained", "asked", "warning"),
    [
        (YES_NO, [1, 2, 2, 1], "'x' has 2 values not seen in training, in 100% of the rows"),
        (YES_NO, ["oui", "no", "no"], "in 33.3% of the rows"),
        (YES_NO, [None] * 3, "'x': empty in 100% of the rows"),
        (HEIGHTS, [np.nan] * 9 + [170], "'x': empty in 90% of the rows"),
        (HEIGHTS, [1.7], "'x' runs from 1.7 to 1.7 here"),
        (HEIGHTS, [170, 9999], "values far from those of training"),
        (HEIGHTS, HEIGHTS + 70, "values far from those of training"),
        (THOUSANDS, [75.5], "values far from those of training"),
        (BIRTHS, ["15/03/2250"], "2250-03-15 here, and from 1940-03-18"),
    ],
)
def test_rows_that_do_not_fit_are_warned_of(ask, trained, asked, warning):
    assert warning in ask(trained, asked)[1]


def test_what_training_had_too_is_no_surprise(ask):
    assert ask([1.5, np.nan, 2.5], [np.nan])[1] == ""
    assert ask(YES_NO, [*YES_NO, "maybe"])[1] == ""
    assert ask([f"shop {i % 70}" for i in range(100)], ["shop 1", "shop 2", "new"])[1] == ""


@pytest.mark.parametrize(
    ("trained", "asked"),
    [
        (SHARES, [10]),
        ([5, 45, 80], ["45%"]),
        (["$5", "$80"], ["€5"]),
        ([1950, 1987], ["1950-03-05"]),
        ([1950, 1987], pd.to_datetime(["1950-03-05"])),
        ([1950, 1987], ["10:30"]),
        (BIRTHS, [1950]),
        (HEIGHTS, ["tall"]),
        (pd.to_datetime(["1950-03-05"] * 2), ["01/02/1950"]),
    ],
)
def test_a_changed_type_or_unit_is_an_error_that_names_the_column(ask, trained, asked):
    with pytest.raises(InputError, match="column 'x'"):
        ask(trained, asked)


def test_markers_are_remembered_for_arrays_too():
    X, y = blobs()
    X[::5, 0] = np.nan
    marked = np.nan_to_num(X, nan=-99.9)
    model = quick(read={"missing": -99.9}).fit(marked, y)
    expected = quick().fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.predict_proba(marked.astype(np.float32)), expected, atol=1e-5)


def test_a_column_named_by_a_number_is_not_matched_by_position():
    X, y = blobs(inputs=2)
    model = quick().fit(pd.DataFrame(X, columns=["dose", 2023]), y)
    with pytest.raises(InputError, match=r"lacks the model's column.* '2023'"):
        model.predict(pd.DataFrame(X, columns=[2024, "dose"]))


def test_a_saved_model_remembers_and_warns_in_python(tmp_path):
    X, y = mixed_table()
    X.fillna({"size": -999}).assign(id=range(90), y=y).to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace(",", ", "))
    dataset = read_dataset(tmp_path / "a.csv", "y", ReadOptions(missing=-999))
    model = quick().fit(dataset, y)
    model.save(tmp_path / "model")
    copy, frame = csens.load(tmp_path / "model"), pd.read_csv(tmp_path / "a.csv")
    assert copy.schema_ == model.schema_
    np.testing.assert_allclose(copy.predict_proba(frame), model.predict_proba(dataset))
    with pytest.warns(InputWarning, match="'size': values far"):
        copy.predict(X.assign(size=500))
