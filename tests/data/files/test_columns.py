"""Deciding what each column holds."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csens.data.files import read_dataset
from csens.data.options import ReadOptions

NAN = np.nan


@pytest.fixture
def column(save_column):
    def read(values, separator=",", **options):
        path = save_column(values, separator=separator)
        return read_dataset(path, options=ReadOptions(**options)).features["x"]

    return read


@pytest.fixture
def beside(save):
    """Read a column that stands first in a file sorted by class."""

    def read(name, values, **options):
        rows = [f"{v},{i % 3 / 2},{'ab'[2 * i >= len(values)]}" for i, v in enumerate(values)]
        return read_dataset(save(f"{name},y,class", *rows), "class", ReadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["1.5", "NA", "?", "", "n/a", "#DIV/0!", "-"], [1.5, *[NAN] * 6]),
        (["+2", "−3.5", "1e-3", ".5", "１２"], [2, -3.5, 0.001, 0.5, 12]),
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1\u00a0234,5", "2 000", "0,125"], [1234.5, 2000, 0.125]),
        (["$1,200.50", "-$3", "$7"], [1200.5, -3, 7]),
        (["50%", "12.5 %", "100%"], [0.5, 0.125, 1]),
        (["1.234", "2.500", "7.125"], [1.234, 2.5, 7.125]),
        (["", "", "NA"], [NAN] * 3),
    ],
)
def test_numbers_as_people_write_them(column, texts, numbers):
    np.testing.assert_array_equal(column(texts), numbers)


@pytest.mark.parametrize(("mark", "separator"), [(",", ","), (",", ";"), (".", ";")])
def test_a_mark_that_could_be_thousands_is_not_guessed(column, refusal, mark, separator):
    texts = [f"1{mark}234", "7", f"12{mark}500"]
    assert "row 2, column 'x'" in refusal(column, texts, separator)
    assert column(texts, separator, decimal=mark).tolist() == [1.234, 7, 12.5]
    other = "point" if mark == "," else "comma"
    assert column(texts, separator, decimal=other).tolist() == [1234, 7, 12500]


def test_another_column_settles_the_mark(save):
    path = save("x;y;class", "1.234;0,5;a", "2.500;1,25;b", "7;2;a")
    assert read_dataset(path).features["x"].tolist() == [1234, 2500, 7]


@pytest.mark.parametrize("typo", ["4O", "1.2.3", "about 5", "inf", "1e999", "<0.5", "2,5"])
@pytest.mark.parametrize("others", [[0.5, 1.5] * 5, np.arange(500) / 4])
def test_one_typo_names_its_cell(column, refusal, typo, others):
    message = refusal(column, [*others[:7], typo, *others[7:]])
    assert message.startswith(f"cases.csv, row 9, column 'x': '{typo}' is not a finite number")


@pytest.mark.parametrize("form", ["{} kg", "({}.5)", "{}.5-"])
def test_unreadable_quantities_do_not_become_categories(column, refusal, form):
    assert "row 2" in refusal(column, [form.format(i % 15) for i in range(60)])


@pytest.mark.parametrize(
    "texts",
    [
        ["2", "3", "4", "5more"],
        ["None", "NA", "mild"],
        ["None", "NA"],
        ["+", "-"],
        ["10-19", "20-29"],
    ],
)
def test_categories_stay_as_typed(column, texts):
    assert column(texts * 5).tolist() == texts * 5


def test_options_override_kinds_and_missing_values(column, refusal):
    assert column([3, "1.0", 3], nominal="x").tolist() == ["3", "1", "3"]
    assert "'low'" in refusal(column, ["low", "high", 3], numeric="x")
    numbers = column([2, "-999.0", "unknown", 5], missing=[-999, "unknown"])
    np.testing.assert_array_equal(numbers, [2, NAN, NAN, 5])
    days = column([20240131, 20240201, 20240131], date="x", date_format="%Y%m%d")
    assert days.dt.day.tolist() == [31, 1, 31]
    assert "read.drop: cases.csv has no column 'z'" in refusal(column, [1, 5, 3], drop="z")


@pytest.mark.parametrize("stray", ["Yes", "YES", "yes.", "ｙｅｓ"])
def test_a_stray_spelling_is_merged_with_a_word(beside, stray):
    values = [stray, " yes", "no", "yes", "no", "yes"]
    dataset = beside("x", values)
    assert dataset.features["x"].tolist() == ["yes", "yes", "no", "yes", "no", "yes"]
    assert f"'{stray}' as 'yes'" in dataset.notes[0]
    assert beside("x", values, merge_spellings=False).features["x"][0] == stray


def test_two_common_spellings_stay_two_classes(save):
    path = save("x,class", *["0.5,hid", "1.5,hId", "2,hod"] * 90)
    assert set(read_dataset(path).labels) == {"hid", "hId", "hod"}
    assert len(set(read_dataset(path, options=ReadOptions(merge_spellings=True)).labels)) == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", range(1, 7)),
        ("", [8, 3, 90, 41]),
        ("PatientID", [8842, 1203, 9917, 4410]),
        ("case", [(i * 7) % 30 + 500 for i in range(30)]),
        ("case", [i * i for i in range(30)]),
        ("case", [f"P-{i * 37}" for i in range(30)]),
    ],
)
def test_identifiers_are_left_out_with_a_word(beside, name, values):
    dataset = beside(name, values)
    assert list(dataset.features) == ["y"]
    assert "identifies its rows" in dataset.notes[0]
    assert beside(name, values, keep=1).features.shape[1] == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [("MRN", np.arange(40) ** 2), ("case", range(900, 780, -3)), ("id", np.arange(40) * 3 // 4)],
)
def test_identifiers_are_found_in_any_place_and_despite_repeats(save, name, values):
    lines = [f"{i * 7 % 11}.5,{value},{'ab'[i // 20]}" for i, value in enumerate(values)]
    assert list(read_dataset(save(f"u,{name},class", *lines)).features) == ["u"]


def test_a_letter_in_an_identifier_is_not_a_typo(beside):
    assert list(beside("patient_id", [*range(20), "7b"]).features) == ["y"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("price", [(i * 7919) % 10_007 for i in range(100)]),
        ("acid", [8, 3, 90, 41]),
        ("weight", np.arange(30) + 0.5),
        ("ward_id", [1, 2, 3] * 10),
        ("constant", [1] * 30),
        ("empty", [""] * 30),
    ],
)
def test_real_features_are_not_identifiers(beside, name, values):
    assert list(beside(name, values).features) == [name, "y"]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    moments=st.lists(
        st.datetimes(pd.Timestamp("1970-01-01"), pd.Timestamp("2060-01-01")), min_size=3, max_size=5
    ),
    form=st.sampled_from(
        [
            *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"),
            *("%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ", "%m/%d/%Y %I:%M %p"),
        ]
    ),
)
def test_dates_are_right_or_left_out_with_a_word(tmp_path_factory, moments, form):
    texts = [moment.strftime(form) for moment in moments]
    path = tmp_path_factory.getbasetemp() / "dates.csv"
    pd.DataFrame({"x": texts, "y": 0.5, "class": np.arange(len(texts)) % 2}).to_csv(
        path, index=False
    )
    dataset = read_dataset(path, "class")
    if "x" in dataset.features:
        assert dataset.features["x"].tolist() == list(pd.to_datetime(texts, format=form))
    else:
        assert form.startswith(("%d/", "%m/", "%d."))
        assert "read.date_format" in dataset.notes[0]


def test_day_and_month_are_not_guessed(beside, refusal):
    texts = ["01/02/2024", "03/04/2024", "05/06/2024"]
    assert "x" not in beside("x", texts).features
    assert "row 2" in refusal(beside, "x", texts, date="x")
    assert beside("x", texts, date_format="dmy").features["x"].dt.month.tolist() == [2, 4, 6]
    assert beside("x", texts, date_format="mdy").features["x"].dt.month.tolist() == [1, 3, 5]
    assert beside("x", [*texts, "13/01/2024"]).features["x"].dt.month.tolist() == [2, 4, 6, 1]


@pytest.mark.parametrize("faulty", ["01/14/2024", "31/02/2024", "soon"])
def test_a_faulty_date_names_its_cell(column, refusal, faulty):
    assert "row 4, column 'x'" in refusal(column, ["13/01/2024", "25/01/2024", faulty])


def test_time_zones_become_utc(column):
    moments = column(["2024-01-01T12:00+02:00", "2024-07-01 12:00:00-0500", "NA"])
    assert moments.dt.hour.tolist()[:2] == [10, 17]
