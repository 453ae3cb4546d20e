"""Writing result tables."""

import csv
from datetime import datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest

from csens.data.columns import Column
from csens.data.files import check_writable_format, read_cases, read_dataset, write_table
from csens.data.schema import Schema

FORMULAS = ["=1+1", "@SUM(A1)", "-ve", "+A1"]
PLAIN = ["-1", "+", "-", "-1,5", "+2e-3", "$x_$", "007", "{=A1}", "sí"]
FRAME = pd.DataFrame({"p": -0.25, "=name": FORMULAS + PLAIN})


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_text_files_guard_formulas_only(tmp_path, suffix, separator):
    path = tmp_path / "new" / f"out{suffix}"
    write_table(FRAME, path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, delimiter=separator))
    texts = [f"'{text}" for text in FORMULAS] + PLAIN
    assert rows == [["p", "'=name"], *(["-0.25", text] for text in texts)]


@pytest.mark.parametrize(("label", "start"), [("si", b"x"), ("sí", b"\xef\xbb\xbfx")])
def test_a_byte_order_mark_only_where_excel_needs_one(tmp_path, label, start):
    write_table(pd.DataFrame({"x": [label]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(start)


def test_a_sheet_stores_text_as_text(tmp_path):
    write_table(FRAME, tmp_path / "out.xlsx")
    numbers, texts = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(c.data_type, c.value) for c in texts] == [
        ("s", t) for t in ["=name", *FORMULAS, *PLAIN]
    ]
    assert numbers[1].value == -0.25


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_written_labels_read_back(tmp_path, suffix):
    write_table(pd.concat([FRAME] * 2), tmp_path / f"out{suffix}")
    dataset = read_dataset(tmp_path / f"out{suffix}")
    assert (dataset.target, dataset.labels.tolist()) == ("=name", (FORMULAS + PLAIN) * 2)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_the_cells_of_any_input_can_be_written(tmp_path, save, save_workbook, suffix):
    schema = Schema((Column("x"), Column("day", "date")), named=True)
    rows = [["x", "day", "ok"], [1.5, datetime(2024, 1, 2), True], ["NA", None, None], [2, None, 7]]
    text = save("x,day", "1.5,2024-01-02", "NA,", "2,")
    pd.read_csv(text, parse_dates=["day"]).assign(y=1).to_parquet(tmp_path / "cases.parquet")
    for source in (save_workbook(new=rows), text, tmp_path / "cases.parquet"):
        cases = read_cases(source, schema)
        write_table(cases.cells().assign(prediction=[True, False, True]), tmp_path / f"out{suffix}")
        written = read_cases(tmp_path / f"out{suffix}", schema)
        pd.testing.assert_frame_equal(written.features, cases.features)


def test_a_failed_write_keeps_the_old_file(tmp_path, refusal):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    assert ".parquet" in refusal(write_table, pd.DataFrame({"x": range(2**20)}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_unwritable_paths_are_refused(tmp_path, save, refusal):
    assert ".csv, .tsv, .xlsx, .parquet" in refusal(check_writable_format, tmp_path / "out.json")
    assert "Cannot write" in refusal(write_table, FRAME, save("a file") / "out.csv")


def test_a_sheet_holds_the_whole_row_and_reports_a_cut_cell(tmp_path):
    frame = pd.DataFrame({"note": ["x" * 40_000, "<r>y</r>"], "prediction": ["a", "b"]})
    [note] = write_table(frame, tmp_path / "out.xlsx")
    assert "in 'note' at row 2" in note
    rows = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)
    assert rows[1:] == [("x" * 32_767, "a"), ("<r>y</r>", "b")]


def test_a_sheet_keeps_long_numbers_exact_and_times_visible(tmp_path):
    row = [1234567890123456789, datetime(2024, 1, 2, 3, 4), time(12, 30), timedelta(hours=30), 7]
    write_table(pd.DataFrame([row]), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [cell.value for cell in cells] == [str(row[0]), *row[1:]]
    assert all("mm:ss" in cell.number_format for cell in cells[1:4])


def test_numbers_from_a_text_file_reach_a_sheet_as_numbers(save):
    lines = ["id;long;x;n;code", "007;1234567890123456789;1,5;3;1,10", "12;5;NA;4;2"]
    schema = Schema((Column("x"), Column("code", "nominal", ("1,10",))), named=True)
    assert read_cases(save(*lines), schema).cells(for_sheet=True).to_numpy().tolist() == [
        ["007", "1234567890123456789", 1.5, 3, "1,10"],
        ["12", "5", "NA", 4, "2"],
    ]
