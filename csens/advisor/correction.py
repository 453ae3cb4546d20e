"""From a trial's accuracies to estimates, by what followed such trials on other data sets."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from csens.advisor.evidence import TRIAL_COLUMNS
from csens.advisor.intervals import as_angle, as_share
from csens.advisor.meta_data import ACCURACY_COLUMNS, FEWEST_SETS, folds_by_set

_PENALTY = 1e-4
# As an angle; about 10 points. Luck explains no more of a wide gap than of this one.
_WIDEST_GAP = 0.12


class Correction:
    """Discounts a lead by how much of it luck could explain, which falls as the rows grow."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.fewest_rows = table["rows"].min()
        trial, gaps = self._read(table)
        shifts = as_angle(table[ACCURACY_COLUMNS].to_numpy()) - trial
        self.model = Ridge(_PENALTY).fit(gaps, shifts)
        folds = [fold[:2] for fold in folds_by_set(table, FEWEST_SETS)]
        held_out_shifts = cross_val_predict(self.model, gaps, shifts, cv=folds)
        self.held_out_estimates = as_share(trial + held_out_shifts)

    def estimate(self, cases: pd.DataFrame) -> np.ndarray:
        """Shape [cases, classifiers]."""
        trial, gaps = self._read(cases)
        return as_share(trial + self.model.predict(gaps))

    def _read(self, cases: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        trial = as_angle(cases[TRIAL_COLUMNS].to_numpy())
        # Beyond the sizes it has seen, the discount could grow to reverse a clear lead.
        rows = cases[["rows"]].to_numpy().clip(self.fewest_rows)
        gaps = trial.max(axis=1, keepdims=True) - trial
        return trial, np.minimum(gaps, _WIDEST_GAP) / np.sqrt(rows)
