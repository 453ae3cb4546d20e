"""The other classifiers, each beside its nearest relative in scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import csens
from csens._runtime.threads import map_in_threads
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import synthetic

# Rows, features, classes.
_SIZES = [(100, 2, 2), (5000, 20, 4), (2000, 20, 100), (1000, 1000, 4)]


def auto_races() -> Iterator[Race]:
    for size in _SIZES:
        X, y = synthetic(*size)
        ours, peer = csens.AutoClassifier(), RandomForestClassifier(500, n_jobs=-1, random_state=0)
        for verb, method, arguments in ("Fit", "fit", (X, y)), ("Predict", "predict_proba", (X,)):
            own, other = (partial(getattr(model, method), *arguments) for model in (ours, peer))
            yield Race(f"{verb} {_named(*size)}", own, {"500 trees": other})


def member_races() -> Iterator[Race]:
    trees = csens.ClassSwitchingClassifier(csens.RandomTree(n_cuts=5), p_hat=0, device="cpu")
    extra_trees = ExtraTreesClassifier(200, max_features=5, n_jobs=-1, random_state=0)
    cart = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0)
    for name, ours, peer_name, peer in (
        ("200 random trees", trees, "extra trees", extra_trees),
        ("`C45Classifier`", csens.C45Classifier(), "CART", cart),
    ):
        for size in _SIZES[1:]:
            own, other = (partial(model.fit, *synthetic(*size)) for model in (ours, peer))
            yield Race(f"{name}, {_named(*size)}", own, {peer_name: other})
    yield from _boosted_tree_races()


def split_races() -> Iterator[Race]:
    """Groups of five rows, and rows in time order, beside independent rows."""
    for rows in 1000, 20_000:
        X, y = synthetic(rows, 20, 4)
        models = {
            "200 MLPs": csens.ClassSwitchingClassifier(csens.MLP(epochs=10), device="cpu"),
            "`AutoClassifier`": csens.AutoClassifier(),
        }
        for name, model in models.items():
            fit = partial(model.fit, X, y)
            for kind, values in ("groups", np.arange(rows) // 5), ("time", np.arange(rows)):
                case = f"{name}, {rows:,} rows, with `{kind}`"
                yield Race(case, partial(fit, **{kind: values}), {"without": fit})


def _boosted_tree_races() -> Iterator[Race]:
    """Two members of 200 trees, one on each thread. Our second is the tie-breaker."""
    import lightgbm

    share = csens.BoostedTrees.row_share

    def ours(X: np.ndarray, y: np.ndarray) -> None:
        base = csens.BoostedTrees(200, 200, 0.05, 31, 20, 1, row_share=share, column_share=0.5)
        csens.ClassSwitchingClassifier(base, p_hat=0, n_estimators=1, device="cpu").fit(X, y)

    def peer(X: np.ndarray, y: np.ndarray) -> None:
        options: dict[str, Any] = {
            "learning_rate": 0.05,
            "lambda_l2": 1,
            "feature_fraction": 0.5,
            "num_threads": 1,
        }
        options |= (
            {"objective": "multiclass", "num_class": y.max() + 1}
            if y.max() > 1
            else {"objective": "binary"}
        )
        options |= {"bagging_fraction": share, "bagging_freq": 1}
        cut = len(y) * 4 // 5
        train = lightgbm.Dataset(X[:cut], y[:cut], params={"verbose": -1}).construct()
        held_out = [train.create_valid(X[cut:], y[cut:]).construct()]
        map_in_threads(
            lambda seed: lightgbm.train(
                options | {"seed": seed, "verbose": -1}, train, 200, held_out
            ),
            range(2),
            2,
        )

    for size in (2000, 20, 2), (80_000, 20, 2), _SIZES[1]:
        own, other = (partial(call, *synthetic(*size)) for call in (ours, peer))
        yield Race(f"2 × 200 boosted trees, {_named(*size)}", own, {"LightGBM": other})


def _named(rows: int, features: int, classes: int) -> str:
    return f"{rows:,} × {features:,}, {classes} classes"
