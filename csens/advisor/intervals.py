"""Intervals for an estimated accuracy, from the errors made on other data sets."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from csens.advisor.meta_data import ACCURACY_COLUMNS

LEVEL = 0.9


class ErrorBand:
    """A conformal interval. `estimates` [rows, classifiers] must not know their own data sets."""

    def __init__(self, table: pd.DataFrame, estimates: np.ndarray) -> None:
        # The winner's estimate errs upwards, so the band is drawn from winners alone.
        winners = np.arange(len(table)), estimates.argmax(axis=1)
        errors = (as_angle(table[ACCURACY_COLUMNS].to_numpy()) - as_angle(estimates))[winners]
        sizes = table["rows"].to_numpy()
        self.variance = LinearRegression(fit_intercept=False, positive=True)
        self.variance.fit(_variance_terms(sizes), errors**2)
        # The independent draws are the data sets, not their rows.
        level = min(1, LEVEL * (1 + 1 / table["dataset"].nunique()))
        self.width = np.quantile(np.abs(errors) / self._spread(sizes), level)

    def around(self, accuracies: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The lower and upper ends [cases, 2], for tables of these sizes."""
        reach = np.outer(self._spread(sizes), [-self.width, self.width])
        return as_share(as_angle(accuracies)[:, None] + reach)

    def _spread(self, sizes: np.ndarray) -> np.ndarray:
        return np.sqrt(self.variance.predict(_variance_terms(sizes))) + np.finfo(float).eps


def as_angle(shares: np.ndarray) -> np.ndarray:
    """On this scale, a share's sampling error is the same near 100% as near 50%."""
    return np.arcsin(np.sqrt(shares))


def as_share(angles: np.ndarray) -> np.ndarray:
    return np.sin(angles.clip(0, np.pi / 2)) ** 2


def _variance_terms(sizes: np.ndarray) -> np.ndarray:
    """A method's own error, and sampling error."""
    return np.column_stack([np.ones(len(sizes)), 1 / sizes])
