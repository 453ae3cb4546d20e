"""Reading new rows against a model's columns."""

from datetime import datetime

import numpy as np
import pytest

from csens.data.categories import UNSEEN
from csens.data.columns import Column
from csens.data.files import read_cases, read_dataset, write_table
from csens.data.options import ReadOptions
from csens.data.schema import Schema

SCHEMA = Schema(
    (
        Column("age"),
        Column("doors", "nominal", ("2", "4", "more")),
        Column("smoker", "nominal", ("no", "yes")),
    ),
    named=True,
)
UNNAMED = Schema((Column("x0"), Column("x1")), named=False)


def assert_codes(path, expected, schema=SCHEMA, **options):
    cases = read_cases(path, schema, ReadOptions(**options))
    np.testing.assert_array_equal(cases.codes, expected)
    return cases


@pytest.mark.parametrize(
    "lines",
    [
        ["age,doors,smoker", "30.5,4,yes"],
        ["Smoker,id,class,DOORS,age", "yes,17,,4,30.5"],
        ["New patients", "age;doors;smoker", "30,5;4,0; Yes"],
        ["30.5,4,yes"],
        ["30.5 4 yes ill"],
        ["P17,30.5,4,yes"],
    ],
)
def test_one_row_in_many_forms(save, lines):
    assert_codes(save(*lines), [[30.5, 1, 1]])


def test_new_and_missing_values_are_kept(save):
    path = save("age,doors,smoker", "NA,3,", "41,,None")
    cases = assert_codes(path, [[np.nan, UNSEEN, np.nan], [41, np.nan, UNSEEN]])
    assert "'doors' has 1 value not seen in training, in 50% of the rows: '3'." in cases.notes


def test_a_row_with_no_values_is_kept_with_a_word(save):
    cases = read_cases(save("id,age,doors,smoker", "1,-,,", "2,30,4,no"), SCHEMA)
    assert len(cases.features) == 2
    assert cases.notes[-1].endswith("1 row, at 2.")


def test_case_tells_categories_apart_where_it_did_in_training(save):
    schema = Schema((Column("vowel", "nominal", ("hId", "hid")),), named=True)
    assert_codes(save("vowel", "hid", "hId", "HID"), [[1], [0], [UNSEEN]], schema)


def test_a_row_of_known_words_is_not_a_header(save):
    assert_codes(save("more,no"), [[2, 0]], Schema(SCHEMA.columns[1:], named=True))


def test_booleans_fit_a_numeric_column(save):
    assert_codes(save("a,b", "TRUE,2", "false,3"), [[1, 2], [0, 3]], UNNAMED)


def test_cells_are_echoed_as_written(save):
    cases = read_cases(save("id,age,doors,smoker", "007,30.50,4,Yes", "", "8,NA,2,no"), SCHEMA)
    assert list(cases.cells()) == ["id", "age", "doors", "smoker"]
    assert cases.cells().to_numpy().tolist() == [
        ["007", "30.50", "4", "Yes"],
        ["8", "NA", "2", "no"],
    ]


def test_a_sheet_is_echoed_in_its_own_types(save_workbook):
    row = ["007", 30.125, 4, "yes", datetime(2024, 1, 2, 3)]
    cases = read_cases(save_workbook(new=[["id", *SCHEMA.names, "seen"], row]), SCHEMA)
    assert cases.cells().iloc[0].tolist() == row


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["age,smoker,class", "30,yes,ill"], "lacks the model's column(s) 'doors'"),
        (["age,doors,smoker", "3O,4,yes"], "row 2, column 'age': '3O'"),
        (["30,4"], "2 columns to match by position"),
        (["age,doors,smoker"], "no rows"),
    ],
)
def test_faults_name_their_cause(save, refusal, lines, message):
    assert message in refusal(read_cases, save(*lines), SCHEMA)


def test_dates_are_never_guessed(save, refusal):
    schema, path = Schema((Column("day", "date"),), named=True), save("day", "01/02/1970")
    assert "read.date_format" in refusal(read_cases, path, schema)
    assert_codes(path, [[31]], schema, date_format="dmy")


def test_an_extra_column_that_could_be_at_either_end_is_not_guessed(save, refusal):
    path = save("1,0.5,2")
    assert "read.drop" in refusal(read_cases, path, UNNAMED)
    assert_codes(path, [[0.5, 2]], UNNAMED, drop=1)


def test_a_model_from_a_headerless_file_takes_that_layout_or_just_the_features(save):
    training = save("1,0.5,7", "2,1.5,3", "1,2.5,4", name="old.data")
    schema = read_dataset(training, "1").schema
    assert_codes(save("2,0.5,9", name="new.data"), [[0.5, 9]], schema)
    assert_codes(save("0.5,9", name="new.data"), [[0.5, 9]], schema)


def test_sparse_last_rows_are_cases_and_not_notes(save):
    lines = ["name,a,b", "chr1:100,1,0.2", "chr1:200,2,0.3", "chr2:300,44,", "", "C,71,"]
    assert len(read_cases(save(*lines), Schema((Column("a"), Column("b")), True)).codes) == 4


def test_a_sheets_whole_numbers_and_times_survive_in_any_output(save_workbook, tmp_path):
    rows = [[1001, datetime(2024, 1, 5), 1.5], [None, datetime(2024, 1, 5, 14, 30), 2.5]]
    cases = read_cases(
        save_workbook(new=[["id", "seen", "a"], *rows]), Schema((Column("a"),), True)
    )
    write_table(cases.cells(), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [
        "1001,2024-01-05 00:00:00,1.5",
        ",2024-01-05 14:30:00,2.5",
    ]
