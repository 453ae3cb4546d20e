"""Pre-emphasis: more weight on the rows that a first, plain model finds critical."""

import numpy as np

from csens._runtime.devices import Runtime
from csens.learners.base import Learner, TrainingSet, fit_members, unswitched_task
from csens.splits import N_FOLDS, k_fold

_RANDOM_MEMBERS_PER_FOLD = 4  # One random member's probabilities are noisy.
_LIGHTEST = 1e-6  # A k-NN member whose neighbours all weigh nothing could not vote.


def emphasise(
    data: TrainingSet, learner: Learner, alpha: float, beta: float, key: int, runtime: Runtime
) -> TrainingSet:
    """Multiply each row's weight by its `emphasis`, judged by members that did not train on it."""
    folds = k_fold(data.y, data.dependence, N_FOLDS, key)
    size = _RANDOM_MEMBERS_PER_FOLD if learner.is_random else 1
    tasks = [unswitched_task(learner, data.take(fold.train), size, fold.seed) for fold in folds]
    factors = np.full(len(data.y), np.nan)
    for result, fold in zip(fit_members(tasks, runtime), folds, strict=True):
        proba = result.members.predict_total(data.X[fold.test], runtime) / size
        factors[fold.test] = emphasis(proba, data.y[fold.test], alpha, beta)
    factors[np.isnan(factors)] = np.nanmean(factors)  # Nothing comes before the earliest rows.
    return data.with_weights(data.weights * factors.clip(_LIGHTEST))


def emphasis(proba: np.ndarray, y: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    """α is every row's share. β divides the rest between being wrong and lying near the border."""
    is_own = y[:, None] == np.arange(proba.shape[1])
    own, rival = proba[is_own], np.where(is_own, 0, proba).max(axis=1)
    return alpha + (1 - alpha) * (beta * (1 - own) ** 2 + (1 - beta) * (1 - np.abs(own - rival)))
