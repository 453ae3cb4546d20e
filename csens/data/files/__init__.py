"""The one place that reads users' table files and writes result tables."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from csens.data.dataset import Dataset
from csens.data.options import ReadOptions
from csens.data.schema import Schema


@dataclass(frozen=True)
class Cases:
    features: pd.DataFrame
    cells: pd.DataFrame
    notes: tuple[str, ...] = ()


def read_dataset(
    source: str | Path, target: str | None = None, options: ReadOptions | None = None
) -> Dataset:
    raise NotImplementedError


def read_cases(path: str | Path, schema: Schema, options: ReadOptions | None = None) -> Cases:
    raise NotImplementedError


def check_writable_format(path: Path) -> None:
    raise NotImplementedError


def write_table(frame: pd.DataFrame, path: Path) -> None:
    raise NotImplementedError
