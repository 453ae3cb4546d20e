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
        found = dataset.features["x"].dt
        assert found.strftime(form).tolist() == texts
        if found.year.tolist() != [moment.year for moment in moments]:
            assert f"years of 'x' as {found.year.min()} to {found.year.max()}" in dataset.notes[0]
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


@pytest.mark.parametrize("values", [[""] * 30, ["", "", "NA"] * 10])
def test_an_empty_column_is_left_out(beside, values):
    dataset = beside("x", values)
    assert list(dataset.features) == ["y"]
    assert dataset.notes == ("Left out 'x', which has no values.",)


@pytest.mark.parametrize(
    "counts",
    [
        {"AA": 144, "Aa": 46, "aa": 10},
        {"AA": 300, "Aa": 46, "aa": 1},
        {"A": 150, "B": 100, "a": 4},
        {"CO": 90, "Co": 3},
        {"AABB": 100, "AaBb": 8, "aabb": 2},
    ],
)
def test_letter_case_can_be_meaning(column, save, counts):
    values = [name for name, count in counts.items() for _ in range(count)]
    assert column(values).value_counts().to_dict() == counts
    labelled = save("x,class", *(f"{i % 7}.5,{value}" for i, value in enumerate(values)))
    assert read_dataset(labelled).labels.tolist() == values


@pytest.mark.parametrize(("usual", "stray", "count"), [("no", "No", 3), ("F", "f", 1)])
def test_short_strays_still_join(column, usual, stray, count):
    assert set(column([usual] * 300 + ["other"] * 50 + [stray] * count)) == {usual, "other"}


SPARSE = np.random.default_rng(0).choice(900_000, 200, replace=False) + 1000


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *(
            (name, SPARSE)
            for name in ("patient_number", "mrn", "sample", "Accession No.", "custID")
        ),
        ("patient", SPARSE[:40].repeat(5)),
        ("customer_id", [f"C{number}" for number in SPARSE[:40].repeat(5)]),
        ("nhc", np.random.default_rng(0).permutation(np.r_[1000:1100, 5000:5100])),
        ("nhc", 20_000 + np.random.default_rng(0).choice(1500, 200, replace=False)),
        ("tweet", 10**18 + np.random.default_rng(0).permutation(200)),
        ("ref", [f"{number:08d}" for number in SPARSE]),
    ],
)
def test_record_numbers_are_left_out_in_any_order(beside, name, values):
    assert list(beside(name, values).features) == ["y"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", np.sort(SPARSE)),
        ("glucose", np.sort(SPARSE)),
        ("age", range(18, 90)),
        ("Year", range(2020, 1900, -1)),
        ("odometer", np.random.default_rng(0).integers(1, 60, 300).cumsum()),
        ("number_of_visits", np.arange(300) % 25),
        ("NO2", SPARSE),
    ],
)
def test_a_measurement_that_happens_to_be_sorted_or_unique_is_kept(beside, name, values):
    assert beside(name, values).features[name].tolist() == list(values)


def test_booking_codes_are_categories_and_not_typos(beside):
    codes = [f"KL {30_000 + i}" if i % 4 == 0 else 110_000 + 7 * i for i in range(150)]
    dataset = beside("booking", codes + codes[:50])
    assert dataset.features["booking"].tolist() == list(map(str, codes + codes[:50]))
    assert "'KL 30000'" in dataset.notes[0]


def test_zero_padded_codes_are_categories(column):
    assert column(["02134", "10001", "94110"] * 5).tolist() == ["02134", "10001", "94110"] * 5
    assert column(["05", *[7, 12, 30] * 9]).tolist() == [5, *[7, 12, 30] * 9]


def test_free_text_is_left_out_and_called_so(beside, refusal, save):
    texts = [f"The patient said it hurt {i} times" if i % 3 else "ok" for i in range(60)]
    assert beside("remark", texts).notes[0].startswith("Left out 'remark', which is free text")
    alone = save("remark,class", *(f"{text},{'ab'[i % 2]}" for i, text in enumerate(texts)))
    assert "free text" in refusal(read_dataset, alone)


@pytest.mark.parametrize("spelt", ["-999.000", "-999,0", "-9.99e2", " -999"])
def test_a_marker_is_matched_as_a_number(column, spelt):
    np.testing.assert_array_equal(column([2, spelt, 5], missing=-999), [2, NAN, 5])


def test_per_cents_beside_bare_numbers_are_not_guessed(column, refusal):
    assert "row 3, column 'x': '45' has no % sign" in refusal(column, ["45%", "45", "10%"])
    assert column(["45%", "0", "10%"]).tolist() == [0.45, 0, 0.1]


def test_times_and_durations_count_seconds(column):
    assert column(["08:30", "17:05", "0:01"]).tolist() == [30_600, 61_500, 60]
    assert column(["1 days 00:00:02", "0:10:00", "0:00:01.5"]).tolist() == [86_402, 600, 1.5]
    assert column(["59:30", "1:02:10"] * 2).dtype == "category"


def test_two_digit_years_stay_together_and_are_named(beside):
    dataset = beside("born", [f"31/12/{year % 100:02d}" for year in range(1940, 2001)])
    assert dataset.features["born"].dt.year.tolist() == list(range(1940, 2001))
    assert "as 1940 to 2000" in dataset.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_a_counter_is_found_in_a_random_part_of_the_rows(beside, seed):
    part = np.random.default_rng(seed).permutation(200)[:120] + 1
    assert list(beside("n", [*part, part[0]]).features) == ["y"]


@pytest.mark.parametrize("name", ["PID", "subjid", "IDNumber", "Patient Identifier", "SEQN", "eid"])
def test_run_together_names_of_identifiers(beside, name):
    assert list(beside(name, SPARSE).features) == ["y"]


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["₹250", "₹1,000.5"], [250, 1000.5]),
        (["USD 250", "USD 3"], [250, 3]),
        (["$66,873", "$7,000"], [66_873, 7000]),
        (["08:30 AM", "12:15 AM", "1:00 pm"], [30_600, 900, 46_800]),
    ],
)
def test_other_currencies_and_clocks(column, texts, numbers):
    assert column(texts * 2).tolist() == numbers * 2


@pytest.mark.parametrize("form", ["%d%b%Y", "%b %Y", "%m/%Y", "%Y/%m", "%a, %d %b %Y"])
def test_other_forms_of_dates(column, form):
    months = pd.date_range("2020-01-01", periods=14, freq="MS")
    assert column(months.strftime(form)).tolist() == months.tolist()


@pytest.mark.parametrize(
    "levels",
    [
        [*map(str, range(1, 23)), "X", "Y"],
        ["< 1 year", "1 year", *(f"{i} years" for i in range(2, 10)), "10+ years"],
        [f"{year}{letter}" for year in range(1, 7) for letter in "ABC"],
        ["0", "1", "2"] * 20 + ["3+"],
    ],
)
def test_scales_with_repeated_words_are_categories(column, levels):
    assert column(levels * 3).tolist() == levels * 3


@pytest.mark.parametrize("form", ["{}", "{} €"])
def test_thousands_beside_hundreds_are_not_taken_for_decimals(column, refusal, form):
    texts = [form.format(f"{rent:,}".replace(",", ".")) for rent in range(701, 1500, 53)]
    assert "may be a decimal or thousands" in refusal(column, texts)
