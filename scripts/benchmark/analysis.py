"""Explanations, exports, comparisons and advice."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import csens
from csens.study.comparison import compare_across_sets
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import synthetic


def races() -> Iterator[Race]:
    import shap

    for rows, features in (300, 6), (10_000, 40):
        X, y = synthetic(rows, features, 3)
        model, size = csens.AutoClassifier().fit(X, y), f"{rows:,} × {features}"
        # The same work as csens: 16 other rows, and two orders of the columns in both directions.
        peer = shap.PermutationExplainer(model.predict_proba, X[:16], seed=0)
        peers = {"shap": partial(peer, X[-10:], max_evals=4 * features + 2, silent=True)}
        yield Race(f"`explain` 10 rows, fitted on {size}", partial(model.explain, X[-10:]), peers)
        with tempfile.TemporaryDirectory() as folder:
            export = partial(model.to_onnx, Path(folder, "model.onnx"))
            yield Race(f"`to_onnx`, fitted on {size}", export, {})
        advise = partial(csens.recommend_classifier, X, y, auto=False)
        yield Race(f"`recommend_classifier(auto=False)`, {size}", advise, {})
    for n_sets, n_settings in (5, 3), (100, 30):
        errors = pd.DataFrame(np.random.default_rng(0).random((n_sets, n_settings)))
        case = f"Comparing {n_settings} settings on {n_sets} data sets"
        yield Race(case, partial(compare_across_sets, errors), {})
