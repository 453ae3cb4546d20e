"""Predictions for the training rows by the members that did not train on them."""

from dataclasses import dataclass

import numpy as np

from csens.ensemble.fitting import Plan
from csens.ensemble.voting import Ensemble
from csens.members.contract import Query
from csens.members.knn import KNNMembers
from csens.runtime import Runtime


@dataclass
class OutOfBag:
    y: np.ndarray  # [given rows], class indices
    weights: np.ndarray  # [given rows], their sample weights
    rows: np.ndarray  # [training rows], which given row each is
    proba: np.ndarray | None = None  # [given rows, K], NaN where no member speaks

    def begin(self, plan: Plan, ensemble: Ensemble, voting: str, runtime: Runtime) -> None:
        """Predict now, unless the members are k-NN: they keep their rows, and are slow to ask."""
        if not plan.diversity.holds_out_rows(plan.recipe):
            self.proba = np.full((len(self.y), plan.sample.n_classes), np.nan)
        elif not isinstance(ensemble.members, KNNMembers):
            self._predict(ensemble, Query.of(plan.sample.X, runtime, 0), voting, runtime)

    def finish(self, ensemble: Ensemble, voting: str, runtime: Runtime) -> None:
        if self.proba is None:
            assert isinstance(ensemble.members, KNNMembers)
            self._predict(ensemble, Query(ensemble.members.X, 0), voting, runtime)

    def accuracy(self) -> float:
        assert self.proba is not None
        spoken = ~np.isnan(self.proba[:, 0])
        if not spoken.any():
            return np.nan
        right = self.proba[spoken].argmax(axis=1) == self.y[spoken]
        return float(np.average(right, weights=self.weights[spoken]))

    def _predict(self, ensemble: Ensemble, own_rows: Query, voting: str, runtime: Runtime) -> None:
        proba = np.full((len(self.y), ensemble.members.n_classes), np.nan)
        proba[self.rows] = ensemble.proba(own_rows, voting, runtime)
        self.proba = proba
