"""scikit-learn's AdaBoost (SAMME), over single members."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier

from csens.ensemble.learners import learner_for
from csens.errors import InputError
from csens.members.contract import Members, Query, Sample, Task
from csens.members.recipes import Recipe
from csens.runtime import Runtime


def boost(
    recipe: Recipe, sample: Sample, n_members: int, key: int, runtime: Runtime
) -> tuple[Members, np.ndarray]:
    """The members and their weights. It ends early at one that is perfect or as bad as chance."""
    learner, rows = learner_for(recipe), Query.of(sample.X, runtime)
    quiet, rounds = replace(runtime, report=lambda done: None), iter(range(1, n_members + 1))

    def train(weights: np.ndarray, seed: int) -> tuple[Members, np.ndarray]:
        weighted = replace(sample, weights=(weights / weights.mean()).astype(np.float32))
        (member,) = learner.fit([Task(recipe, weighted, sample.y[None], seed)], quiet)
        runtime.report(next(rounds) / n_members)
        return member, member.outputs(rows, runtime).labels[0].cpu().numpy()

    booster = AdaBoostClassifier(_Round(train), n_estimators=n_members, random_state=key % 2**32)
    try:
        # Rounds read the sample itself, which may hold the NaN that AdaBoost refuses.
        booster.fit(np.zeros((len(sample.y), 1)), sample.y, sample.weights.astype(float))
    except ValueError as error:
        if "worse than random" not in str(error):
            raise
        raise InputError(
            "Boosting cannot start: its first member is no better than chance."
        ) from None
    members = [fitted.member_ for fitted in booster.estimators_]
    return learner.join(members), booster.estimator_weights_[: len(members)]


class _Round(ClassifierMixin, BaseEstimator):
    """One member as AdaBoost sees it, which asks only about the training rows."""

    def __init__(self, train: Callable[..., Any], random_state: int = 0) -> None:
        self.train = train
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        self.member_, self.labels_ = self.train(sample_weight, self.random_state)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels_
