"""Predictions for the training rows by the members that did not train on them."""

from dataclasses import dataclass

import numpy as np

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

    def compute(self, ensemble: Ensemble, own_rows: Query, voting: str, runtime: Runtime) -> None:
        proba = np.full((len(self.y), ensemble.members.n_classes), np.nan)
        proba[self.rows] = ensemble.proba(own_rows, voting, runtime)
        self.proba = proba

    def catch_up(self, ensemble: Ensemble, voting: str, runtime: Runtime) -> None:
        """Compute for an ensemble that `can_wait`."""
        assert isinstance(ensemble.members, KNNMembers)
        self.compute(ensemble, Query(ensemble.members.X, first_training_row=0), voting, runtime)

    def accuracy(self) -> float:
        assert self.proba is not None
        spoken = ~np.isnan(self.proba[:, 0])
        if not spoken.any():
            return np.nan
        right = self.proba[spoken].argmax(axis=1) == self.y[spoken]
        return float(np.average(right, weights=self.weights[spoken]))


def can_wait(ensemble: Ensemble) -> bool:
    """k-NN members keep their rows, so their slow leave-one-out need not run until asked for."""
    return isinstance(ensemble.members, KNNMembers)
