"""Pre-emphasis: more weight on the rows that a first, plain model finds critical."""

from dataclasses import replace

import numpy as np

from csens.data.stratifying import deal
from csens.ensemble.learners import learner_for
from csens.members.contract import Query, Sample, unswitched
from csens.members.recipes import MLP, Recipe
from csens.randomness import derive
from csens.runtime import Runtime

_FOLDS = 5
_NETWORKS_PER_FOLD = 4  # One network's probabilities are noisy. Other members are not random.
_LIGHTEST = 1e-6  # A k-NN member whose neighbours all weigh nothing could not vote.


def emphasise(
    sample: Sample, recipe: Recipe, alpha: float, beta: float, key: int, runtime: Runtime
) -> Sample:
    """Multiply each row's weight by its `emphasis`, judged by members that did not train on it."""
    rows = np.arange(len(sample.y))
    tests = deal(sample.y, rows, _FOLDS, key)
    size = _NETWORKS_PER_FOLD if isinstance(recipe, MLP) else 1
    tasks = [
        unswitched(recipe, sample.take(np.delete(rows, test)), size, derive(key, fold))
        for fold, test in enumerate(tests)
    ]
    proba = np.empty((len(rows), sample.n_classes))
    for members, test in zip(learner_for(recipe).fit(tasks, runtime), tests, strict=True):
        total = members.total_proba(Query.of(sample.X[test], runtime), runtime)
        proba[test] = total.cpu().numpy() / size
    weights = sample.weights * emphasis(proba, sample.y, alpha, beta).clip(_LIGHTEST)
    return replace(sample, weights=(weights / weights.mean()).astype(np.float32))


def emphasis(proba: np.ndarray, y: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    """α is every row's share. β divides the rest between being wrong and lying near the border."""
    is_own = y[:, None] == np.arange(proba.shape[1])
    own, rival = proba[is_own], np.where(is_own, 0, proba).max(axis=1)
    return alpha + (1 - alpha) * (beta * (1 - own) ** 2 + (1 - beta) * (1 - np.abs(own - rival)))
