"""A labelled table, as the commands use it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    """Numeric columns are floats, nominal ones pandas categories, dates datetimes."""
    labels: np.ndarray
    target: str
    source_rows: np.ndarray
    """Where each row stands in its file, counted from 1 as a spreadsheet or an editor does."""
    notes: tuple[str, ...] = ()
    """What the reader decided or left out, a sentence each."""
