"""The classifier with nothing to tune."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from csens.data.options import ReadOptions
from csens.ensemble.diversity import SWITCHING
from csens.ensemble.portfolio.entries import PORTFOLIO
from csens.ensemble.portfolio.members import Portfolio
from csens.estimator.voter import Voter
from csens.members.recipes import RECIPES, Auto
from csens.rules import check_options


class AutoClassifier(Voter):
    """A portfolio of MLP and tree ensembles, weighted by their out-of-bag predictions.

    X may be an array or a DataFrame, with numeric, nominal, boolean and date columns and missing
    values. It runs on the CPU, since its ensembles are too small to fill a GPU.

    Parameters
    ----------
    time_limit
        Seconds for fitting the ensembles, which then get fewer members and epochs as needed.
    class_weight
        None, "balanced", or a mapping from class to weight.
    read
        Overrides for how columns are read: `ReadOptions`, or a dict of its parameters.
    n_jobs
        CPU threads. None uses all cores.
    random_state
        Fixes the result, unless `time_limit` cuts the fit short. None draws a seed.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    feature_kinds_, notes_
        What each column was read as, and what was left out or reinterpreted.
    portfolio_
        What it chose: a table of the ensembles, each with its out-of-bag error and its weight.
    oob_score_, oob_decision_function_
        Accuracy and probabilities on the training rows, from the members that held each row out.
    """

    voting, backend, device = "soft", "auto", "cpu"

    def __init__(
        self,
        *,
        time_limit: float | None = None,
        class_weight: str | Mapping | None = None,
        read: ReadOptions | Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.time_limit = time_limit
        self.class_weight = class_weight
        self.read = read
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the ensembles, weight them, and calibrate. A row's weight scales its loss."""
        recipe = Auto(self.time_limit)
        check_options(recipe)
        return self._fit(X, y, sample_weight, recipe, 0, len(PORTFOLIO), SWITCHING)

    @property
    def portfolio_(self) -> pd.DataFrame:
        portfolio = self._model.ensemble.members
        assert isinstance(portfolio, Portfolio)
        table = pd.DataFrame(portfolio.choices).set_index("ensemble")
        recipes = [repr(RECIPES[own["member"]](**own["options"])) for own in portfolio.choices]
        shown = ["weight", "oob_error", "members", "p_hat", "encoding"]
        return table[shown].assign(member=recipes)
