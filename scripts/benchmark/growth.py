"""How time grows with the rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import csens
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import synthetic


def _fit_and_predict(base: Any, size: int, X: np.ndarray, y: np.ndarray) -> None:
    csens.ClassSwitchingClassifier(base, n_estimators=size, device="cpu").fit(X, y).predict(X)


def races() -> Iterator[Race]:
    calls: dict[str, tuple[int, Callable[..., Any]]] = {
        "200 MLPs, 5 epochs": (10_000, partial(_fit_and_predict, csens.MLP(epochs=5), 200)),
        "20 random trees": (10_000, partial(_fit_and_predict, csens.RandomTree(), 20)),
        "2 × 50 boosted trees": (10_000, partial(_fit_and_predict, csens.BoostedTrees(50), 2)),
        "`C45Classifier`": (5000, csens.C45Classifier().fit),
        "`AutoClassifier`": (5000, csens.AutoClassifier().fit),
        "200 k-NN members": (3000, partial(_fit_and_predict, csens.KNN(), 200)),
        "Rough-set measures": (2000, csens.rough_set_measures),
    }
    for name, (rows, call) in calls.items():
        small, large = (partial(call, *synthetic(size, 50, 5)) for size in (rows, 10 * rows))
        yield Race(f"{name}, {rows:,} rows", small, {f"{10 * rows:,} rows": large})
