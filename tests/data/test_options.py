"""Checking the reader's options."""

import pytest

from csens.data.options import ReadOptions


def test_values_arrive_as_the_command_line_spells_them():
    given = ReadOptions(nominal=["a", 3], drop="age", missing=-9, separator="tab", decimal="comma")
    assert (given.nominal, given.drop, given.missing) == (("a", "3"), ("age",), ("-9",))
    assert (given.separator, given.decimal) == ("\t", ",")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("header", "maybe"),
        ("skip", -1),
        ("skip", True),
        ("separator", "::"),
        ("decimal", ";"),
        ("encoding", "klingon"),
        ("encoding", "hex"),
        ("sheet", 1.5),
        ("date_format", "dym"),
        ("date_format", "%Q"),
        ("merge_spellings", 2),
    ],
)
def test_a_bad_value_names_its_option(refusal, option, value):
    assert refusal(ReadOptions, **{option: value}).startswith(f"read.{option} must be")


@pytest.mark.parametrize("rival", ["numeric", "drop"])
def test_a_column_cannot_be_two_things(refusal, rival):
    assert f"read.nominal and read.{rival}" in refusal(ReadOptions, nominal="x", **{rival: "x"})
