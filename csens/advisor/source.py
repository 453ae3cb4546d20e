"""The learners of the source's procedure, which see the four measures and nothing else."""

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances

from csens.advisor.grades import GRADES, Scale
from csens.advisor.meta_data import ACCURACY_COLUMNS, MEASURE_COLUMNS
from csens.c45 import C45Classifier
from csens.estimators import ClassSwitchingClassifier
from csens.learners import MLP

_GRADING_NETWORK = MLP(epochs=500, learning_rate=0.05, early_stopping=False)
_LARGEST_K = 100


class Grader:
    """From the measures to one classifier's grade, by a C4.5 tree or an MLP."""

    def __init__(self, table: pd.DataFrame, column: str, kind: str | None, seed: int) -> None:
        self.scale = Scale(table[column].to_numpy())
        grades = self.scale.grade(table[column].to_numpy())
        self.model: C45Classifier | ClassSwitchingClassifier = C45Classifier()
        if kind == "mlp" and len(set(grades)) > 1:  # A network needs two classes.
            self.model = ClassSwitchingClassifier(
                _GRADING_NETWORK, p_hat=0, n_estimators=1, device="cpu", n_jobs=1, random_state=seed
            )
        self.model.fit(table[MEASURE_COLUMNS], grades)

    def grade(self, cases: pd.DataFrame) -> np.ndarray:
        return self.model.predict(cases[MEASURE_COLUMNS])

    def proba(self, cases: pd.DataFrame) -> np.ndarray:
        """Shape [cases, 5], even if a grade never occurred."""
        known = self.model.predict_proba(cases[MEASURE_COLUMNS])
        return known @ (self.model.classes_[:, None] == GRADES)

    def rule(self, case: pd.DataFrame) -> str:
        if isinstance(self.model, C45Classifier):
            return str(self.model.explain(case[MEASURE_COLUMNS])[0])
        shares = zip(GRADES, self.proba(case)[0], strict=True)
        return "the network's outputs are " + ", ".join(f"{g} {share:.0%}" for g, share in shares)


class NeighbourRegression:
    """Each classifier's mean accuracy on the k rows with the nearest measures.

    k is the one that errs least when each row is estimated without the rows of its own group.
    """

    def __init__(self, table: pd.DataFrame, groups: np.ndarray) -> None:
        self.measures = table[MEASURE_COLUMNS].to_numpy()
        self.accuracies = table[ACCURACY_COLUMNS].to_numpy()
        related = groups[:, None] == groups
        self.largest_k = min(_LARGEST_K, (~related).sum(axis=1).min())
        by_k = self._means(np.where(related, np.inf, pairwise_distances(self.measures)))
        self.k = 1 + np.abs(by_k - self.accuracies[:, None]).mean(axis=0).argmin(axis=0)
        self.held_out_estimates = self._at_k(by_k)

    def estimate(self, cases: pd.DataFrame) -> np.ndarray:
        """Shape [cases, classifiers]."""
        distances = pairwise_distances(cases[MEASURE_COLUMNS].to_numpy(), self.measures)
        return self._at_k(self._means(distances))

    def _means(self, distances: np.ndarray) -> np.ndarray:
        """The estimates for every k at once, as [cases, k, classifiers]."""
        nearest = distances.argsort(axis=1, kind="stable")[:, : self.largest_k]
        return self.accuracies[nearest].cumsum(axis=1) / np.arange(1, self.largest_k + 1)[:, None]

    def _at_k(self, by_k: np.ndarray) -> np.ndarray:
        return by_k[:, self.k - 1, np.arange(len(self.k))]
