"""Reading a folder of benchmark sets: CSV or Parquet files with the label last."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from csens.data.files import Dataset, read_dataset
from csens.data.options import ReadOptions

INDEX = "SOURCES.csv"
"""Optional. Its `nominal_columns`, joined by semicolons, name the categories coded as numbers."""


def read_corpus(folder: Path) -> Iterator[Dataset]:
    nominal = {}
    if (folder / INDEX).exists():
        index = pd.read_csv(folder / INDEX, index_col="name", dtype=str)
        nominal = index["nominal_columns"].dropna().str.split(";").to_dict()
    if typed := sorted(folder.glob("*.parquet")):  # These declare their own categories.
        yield from map(read_dataset, typed)
        return
    for path in sorted(folder.rglob("*.csv"), key=lambda path: path.name):
        if path.name != INDEX:
            yield read_dataset(path, options=ReadOptions(nominal=nominal.get(path.stem, ())))
