"""One table reads the same however it is saved."""

import csv
from datetime import datetime
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from csens.data import bundled
from csens.data.files import read_dataset
from csens.data.options import ReadOptions
from csens.errors import InputError

NAMES = ["age", "dose", "town", "visit", "class"]
ROWS = [
    [34, 1.25, "Málaga", datetime(2024, 1, 31), "sí"],
    [51, None, "Köln", datetime(2024, 2, 1), "no"],
    [28, -0.5, None, datetime(2023, 12, 5), "no"],
    [34, 1200.125, "Málaga", datetime(2024, 3, 2), "sí"],
    [67, 3.0, "Köln", datetime(2024, 3, 2), "None"],
]
FRAME = pd.DataFrame(ROWS, columns=NAMES)
LINES = FRAME.to_csv(index=False).splitlines()
BARE = FRAME.to_csv(index=False, header=False, na_rep="?").splitlines()
ARFF_HEAD = [
    "% A comment",
    "@RELATION cases",
    "@attribute\tage\tINTEGER",
    "@attribute 'dose' real",
    "@attribute town {Málaga, Köln, Oslo}",
    '@attribute visit date "yyyy-MM-dd"',
    "@attribute class {sí,no,None}",
    "",
    "@data",
]


def assert_is_the_table(dataset, names=NAMES):
    expected = FRAME.astype({"age": float, "town": "category", "visit": "datetime64[us]"})
    expected = expected.set_axis(names, axis="columns")
    pd.testing.assert_frame_equal(dataset.features, expected.iloc[:, :-1], check_exact=True)
    assert dataset.labels.tolist() == ["sí", "no", "no", "sí", "None"]
    assert dataset.target == names[-1]


def replaced(old, new, lines=LINES):
    return [line.replace(old, new) for line in lines]


SAVED = {
    "plain": LINES,
    "tabs": replaced(",", "\t"),
    "pipes": replaced(",", "|"),
    "decimal commas": replaced(".", ",", replaced(",", ";")),
    "byte-order mark": ["\ufeff" + LINES[0], *LINES[1:]],
    "spaces round cells": replaced(",", " , "),
    "quotes after spaces": ['"' + line.replace(",", '", "') + '"' for line in LINES],
    "trailing separator": [line + "," for line in LINES],
    "trailing separator on some rows": [*LINES[:2], LINES[2] + ",,", *LINES[3:]],
    "blank rows": ["", *LINES[:3], "", "  ", ",,,,", *LINES[3:], ",,", ""],
    "title": ["Trial 7, second arm", "", *LINES],
    "padded title": ["Trial 7,,,,", "Exported,2024-05-01,,,", ",,,,", *LINES],
    "group names": [",Treatment,,Place,", *LINES],
    "separator hint": ["sep=;", *replaced(",", ";")],
    "totals": [*LINES, "Total,1203.875,,,"],
    "joined files": [*LINES[:3], LINES[0], *LINES[3:]],
    "decomposed accents": [*LINES[:2], *replaced("á", "a\u0301", LINES[2:])],
}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(save, form, end):
    assert_is_the_table(read_dataset(save(*SAVED[form], end=end)))


@pytest.mark.parametrize("name", ["cases.data", "cases.csv", "cases.TXT"])
@pytest.mark.parametrize("separator", [",", ", ", " ", "   ", "\t", " \t"])
def test_no_header(save, name, separator):
    dataset = read_dataset(save(*replaced(",", separator, BARE), name=name))
    assert_is_the_table(dataset, [f"column_{i}" for i in range(1, 6)])
    assert "no header" in dataset.notes[0]


def test_arff(save):
    dataset = read_dataset(save(*ARFF_HEAD, BARE[0], "% more", *BARE[1:], name="cases.arff"))
    assert_is_the_table(dataset)
    assert dataset.source_rows.tolist() == [10, 12, 13, 14, 15]


def test_sparse_arff_and_declared_categories(save):
    head = ["@relation r", "@attribute x real", "@attribute g {4,5}", "@attribute c {0,1}", "@data"]
    dataset = read_dataset(save(*head, "{0 2.5}", "{1 5, 2 1}", "{2 1}", name="cases.arff"))
    assert dataset.features.to_dict("list") == {"x": [2.5, 0, 0], "g": ["4", "5", "4"]}
    assert dataset.labels.tolist() == [0, 1, 1]


def test_faulty_arff_names_the_line(save, refusal):
    path = save(*ARFF_HEAD, BARE[0], BARE[1].replace("Köln", "5%"), name="cases.arff")
    assert "line 11" in refusal(read_dataset, path)


def test_parquet_with_an_index_and_a_list_column(tmp_path):
    frame = FRAME.assign(tags=[[1]] * 5).set_axis([9, 4, 7, 1, 3])
    frame.to_parquet(tmp_path / "cases.parquet")
    dataset = read_dataset(tmp_path / "cases.parquet")
    assert_is_the_table(dataset)
    assert "'tags'" in dataset.notes[0]


def test_workbook_with_a_title_a_margin_and_a_sheet_of_notes(save_workbook):
    rows = [[], [None, "Trial 7"], *([None, *row] for row in [NAMES, *ROWS])]
    dataset = read_dataset(save_workbook(about=[["Read me"]], data=rows))
    assert_is_the_table(dataset)
    assert dataset.source_rows.tolist() == [4, 5, 6, 7, 8]


def test_rival_sheets_need_a_choice(save_workbook, refusal):
    path = save_workbook(new=[NAMES[:-1], ROWS[0][:-1]], old=[NAMES, *ROWS])
    assert "'new', 'old'" in refusal(read_dataset, path)
    assert "'new', 'old'" in refusal(read_dataset, path, options=ReadOptions(sheet="other"))
    for sheet in ("old", 2):
        assert_is_the_table(read_dataset(path, options=ReadOptions(sheet=sheet)))


def test_a_merged_cell_holds_for_each_of_its_rows(save_workbook):
    rows = [["x", "class"], [0.5, "a"], [1.5], [2.5, "b"], [3.5]]
    path = save_workbook(merged=["B2:B3", "B4:B5"], data=rows)
    assert read_dataset(path).labels.tolist() == ["a", "a", "b", "b"]


def test_stored_numbers_are_not_thousands_beside_decimal_commas(save_workbook):
    rows = [["x", "y", "class"], [1.234, "2,5", "a"], [2.125, "3,5", "b"], [9.875, "1,5", "a"]]
    features = read_dataset(save_workbook(data=rows)).features
    assert features.to_dict("list") == {"x": [1.234, 2.125, 9.875], "y": [2.5, 3.5, 1.5]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_not_guessed(save, refusal, encoding):
    path = save(*LINES, encoding=encoding)
    assert f"read.encoding={encoding}" in refusal(read_dataset, path)
    assert_is_the_table(read_dataset(path, options=ReadOptions(encoding=encoding)))


def test_accents_and_brackets_in_names(save):
    path = save("categoría,x", "a,0.5", "b,2", "a,7", name="año (1).csv")
    dataset = read_dataset(str(path), "categori\u0301a")
    assert (dataset.name, dataset.target) == ("año (1)", "categoría")


@pytest.mark.parametrize("suffix", [".csv", ".data", ".arff", ".xlsx", ".parquet", ".pdf"])
@pytest.mark.parametrize("content", [b"", b"\n\n", b"PK\x03\x04\xff\xfe", None])
def test_empty_damaged_and_absent_files(tmp_path, refusal, suffix, content):
    path = tmp_path / f"cases{suffix}"
    if content is not None:
        path.write_bytes(content)
    assert path.name in refusal(read_dataset, path)


def test_a_file_too_big_for_memory_is_refused(save, refusal, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=100))
    monkeypatch.setattr("csens._runtime.limits._SURELY_FITS", 0)
    assert "GiB of memory" in refusal(read_dataset, save(*LINES))


def test_a_misspelt_bundled_name_lists_the_others(refusal):
    assert "'wine'" in refusal(read_dataset, "whine")


@pytest.mark.parametrize("name", bundled.NAMES)
def test_bundled_sets_agree_with_pandas(name):
    expected = pd.read_csv(bundled.path_of(name))
    dataset = read_dataset(name, "class")
    assert dataset.labels.tolist() == expected.pop("class").tolist()
    pd.testing.assert_frame_equal(dataset.features, expected.astype(float), rtol=1e-14, atol=0)
    assert dataset.notes == ()


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.from_regex(r'[a-zñ][a-z,;|"\']{0,4}( [a-z])?', fullmatch=True),
        ),
        min_size=4,
        max_size=9,
    ),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_back_what_the_csv_module_writes(tmp_path_factory, rows, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerows([("x", "word", "class"), *((*row, i % 2) for i, row in enumerate(rows))])
    options = ReadOptions(decimal="point", keep="x", nominal="word")
    features = read_dataset(path, options=options).features
    np.testing.assert_array_equal(features["x"], [number for number, _ in rows])
    assert features["word"].tolist() == [word for _, word in rows]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*'\n\n\n,,,;\t "?.-', "a", "b", "1", "25", "NA", "1/2/2024"])))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        dataset = read_dataset(path)
    except InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
    else:
        assert len(dataset.features) == len(dataset.labels) == len(dataset.source_rows)


def test_arff_with_comments_blanks_and_a_date_format(save):
    head = [
        "@relation r % what it is",
        "@attribute x numeric % in mm",
        "@attribute 'seen on' date \"dd.MM.yyyy 'at' HH:mm\" % local",
        "@attribute class {'very sick' well} % two",
        "@data",
    ]
    rows = ["1.5\t'01.02.2024 at 10:30'\t'very sick'", "2.5 , '03.02.2024 at 00:00' well % fine"]
    dataset = read_dataset(save(*head, *rows, "?\t?\twell", name="cases.arff"))
    assert dataset.features["seen on"][:2].tolist() == [
        datetime(2024, 2, 1, 10, 30),
        datetime(2024, 2, 3),
    ]
    assert dataset.features["x"][:2].tolist() == [1.5, 2.5]
    assert dataset.labels.tolist() == ["very sick", "well", "well"]


@pytest.mark.parametrize(
    ("name", "lines", "called"),
    [
        ("a.tab", ["x\ty", "continuous\tdiscrete", "\tclass", "1\ta", "2\tb"], "Orange"),
        ("a.tab", ["x\tz\ty", "c\tc\ta b", "m\t\tc", "1\t3\ta", "2\t1\tb"], "Orange"),
        ("a.dat", ["@relation a", "@attribute x real [0, 9]", "@data", "1, a"], "KEEL"),
        ("a.txt", ["+1 1:0.5 3:2", "-1 2:1", "-1 1:7 2:1e-3"], "libsvm"),
    ],
)
def test_other_programs_formats_are_refused_by_name(save, refusal, name, lines, called):
    assert called in refusal(read_dataset, save(*lines, name=name))


def test_very_long_lines_and_cells(save):
    rows = [",".join([*(f"{i}.{j:020d}" for j in range(7500)), "very sick"]) for i in range(2)]
    wide = save(",".join(f"g{j}" for j in range(7501)), *rows, rows[0].replace("very sick", "well"))
    assert read_dataset(wide).features.shape == (3, 7500)
    long = save("x,note,class", f'0.5, "{"word " * 40_000}",a', "1.5,ok,b", "2.5,ok,a")
    assert read_dataset(long).labels.tolist() == list("aba")


def test_parquets_declared_types_are_believed(tmp_path):
    frame = pd.DataFrame(
        {
            "ward": pd.Categorical([3, 10, 3]),
            "dose": [Decimal("2.470"), Decimal("1.125"), Decimal("3.000")],
            "text": ["1,5", "2,25", "7,0"],
            "month": pd.PeriodIndex(["2024-01", None, "2024-03"], freq="M"),
            "class": list("aba"),
        }
    )
    frame.to_parquet(tmp_path / "cases.parquet")
    features = read_dataset(tmp_path / "cases.parquet").features
    assert features["ward"].tolist() == ["3", "10", "3"]
    assert features["dose"].tolist() == [2.47, 1.125, 3]
    assert features["text"].tolist() == [1.5, 2.25, 7]
    assert features["month"].tolist() == [datetime(2024, 1, 1), pd.NaT, datetime(2024, 3, 1)]


@pytest.mark.parametrize(
    "footer",
    [
        [["Doses are in mg"]],
        [[], ["Notes"], ["Source", "Trial 7"], [None, "checked"]],
        [["Total", 1203.875], [], ["* Estimated by the nurse"]],
    ],
)
def test_notes_below_a_table_are_left_out_with_a_word(save_workbook, footer):
    dataset = read_dataset(save_workbook(data=[NAMES, *ROWS, *footer]))
    assert_is_the_table(dataset)
    assert "notes below the table" in dataset.notes[0]


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD900"])
def test_a_far_cell_is_named_before_the_sheet_is_loaded(save_workbook, refusal, cell):
    path = save_workbook(data=[NAMES, *ROWS])
    workbook = openpyxl.load_workbook(path)
    workbook.active[cell] = " "
    workbook.save(path)
    assert f"cell {cell} lies far outside" in refusal(read_dataset, path)


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_formulas_without_saved_values_are_refused(tmp_path, refusal, engine):
    frame = FRAME.assign(dose=[f"=A{row}*2" for row in range(2, 7)])
    frame.to_excel(tmp_path / "cases.xlsx", index=False, engine=engine)
    assert "cell B2: the formula has no saved" in refusal(read_dataset, tmp_path / "cases.xlsx")


def test_formulas_with_saved_values_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "cases.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "class"])
        for row, value in enumerate([0, 2.5, 7], 1):
            sheet.write_formula(row, 0, f"={value}", value=value)
            sheet.write(row, 1, "ab"[row % 2])
    assert read_dataset(tmp_path / "cases.xlsx").features["x"].tolist() == [0, 2.5, 7]
