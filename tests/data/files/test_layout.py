"""Finding the header and the rows."""

import pytest

from csens.data.files import read_cases, read_dataset
from csens.data.options import ReadOptions

BODY = ["0.5,7,a", "1.5,3,b", "2.5,9,a", "0.5,4,b"]


def test_rows_are_numbered_as_an_editor_does(save):
    plain = save("Title", "", "x,y,class", BODY[0], "", " ", *BODY[1:])
    assert read_dataset(plain).source_rows.tolist() == [4, 7, 8, 9]
    wrapped = save("x,y,class", '1,"two', 'lines",a', "5,one,b", "2,one,a")
    assert read_dataset(wrapped).source_rows.tolist() == [2, 4, 5]


def test_dashes_below_the_header_are_no_class(save):
    assert read_dataset(save("x,y,class", "-,,-", *BODY)).labels.tolist() == list("abab")


def test_an_empty_first_row_to_predict_is_reported(save):
    schema = read_dataset(save("x,y,class", *BODY)).schema
    assert "Left out 1 empty row, at 2." in read_cases(save("x,y", ",", "1,2"), schema).notes


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["x,y,class", *BODY, "1.5,a"], "cases.csv, row 6: 2 cells where most rows have 3"),
        (["x,y,class", "1,5,3,a", *BODY], "cases.csv, row 2: 4 cells where most rows have 3"),
        (["x,y,class,", "1,5,3,a,", *(row + "," for row in BODY)], "row 2: 5 cells"),
        (["x,y,class", *BODY * 40, "1,5,3,a"], "row 162: 4 cells"),
        (["x,y,class", BODY[0], '1,2,"a', *BODY], "row 3: a quote"),
        (["x,x,class", *BODY], "2 columns named 'x'"),
        (["x,y,class"], "no rows"),
        (["Trial 7,,", *BODY], "read.skip"),
        (["2023,2024,class", *BODY], "read.header"),
    ],
)
def test_broken_layouts_name_their_cause(save, refusal, lines, message):
    assert message in refusal(read_dataset, save(*lines))


@pytest.mark.parametrize("header", ["400,402,404,class", "0,1,2,3", "x,y,2024,class"])
def test_numbers_can_name_columns(save, header):
    dataset = read_dataset(save(header, *(f"0.25,{row}" for row in BODY)))
    assert [*dataset.features, dataset.target] == header.split(",")


def test_a_row_that_equals_a_header_of_numbers_is_data(save):
    assert read_dataset(save("0,1,2", "5,3,1", "0,1,2", "4,4,1")).labels.tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("form", "width"), [("1,5 2,{} {}", 2), ("1,5;2,{};{}", 2), ("2024-01-0{} 10:00,x,y,{}", 3)]
)
def test_rival_separators_without_a_header(save, form, width):
    dataset = read_dataset(save(*(form.format(i + 1, "ab"[i % 2]) for i in range(4))))
    assert (dataset.features.shape[1], dataset.labels.tolist()) == (width, list("abab"))


def test_a_table_of_words_with_and_without_a_header(save):
    rows = ["red,big,yes", "blue,big,no", "red,small,no", "blue,small,yes"]
    assert read_dataset(save("colour,size,buy", *rows)).target == "buy"
    assert read_dataset(save(*rows)).labels.tolist() == ["yes", "no", "no", "yes"]


def test_a_typo_does_not_turn_the_first_row_into_a_header(save, refusal):
    assert "row 1, column 'column_1'" in refusal(read_dataset, save("O.5,7,a", *BODY))


def test_a_sparse_first_row_is_not_a_title(save):
    assert len(read_dataset(save(",,a", *BODY)).labels) == 5


def test_a_category_called_total_is_not_a_row_of_totals(save):
    path = save("kind,x,class", "total,2.5,0", "part,1.5,1", "part,2,0", "total,7,1")
    assert len(read_dataset(path).labels) == 4


def test_remarks_beside_the_table_are_not_the_class(save):
    dataset = read_dataset(save("x,y,class,", BODY[0] + ",check", *(r + "," for r in BODY[1:])))
    assert (list(dataset.features), dataset.target) == (["x", "y"], "class")


def test_options_override_the_layout(save):
    path = save("a:b:c", "2023:2024:class", *(row.replace(",", ":") for row in BODY))
    dataset = read_dataset(path, options=ReadOptions(skip=1, header=True, separator=":"))
    assert list(dataset.features) == ["2023", "2024"]
    dataset = read_dataset(save("0,1,2", "5,1,2", "4,4,3"), options=ReadOptions(header=False))
    assert dataset.labels.tolist() == [2, 2, 3]
