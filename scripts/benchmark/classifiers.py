"""The other classifiers, each beside its nearest relative in scikit-learn."""

from collections.abc import Callable, Iterator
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
_LARGE = 100_000, 20, 4


def auto_races() -> Iterator[Race]:
    forest = partial(RandomForestClassifier, 500, n_jobs=-1, random_state=0)
    yield from _fit_and_predict(csens.AutoClassifier, "500 trees", forest, _SIZES)


def random_tree_races() -> Iterator[Race]:
    def ours() -> Any:
        return csens.ClassSwitchingClassifier(csens.RandomTree(n_cuts=5), p_hat=0, device="cpu")

    def peer() -> Any:
        return ExtraTreesClassifier(200, max_features=5, n_jobs=-1, random_state=0)

    yield from _fit_and_predict(ours, "extra trees", peer, _SIZES[1:])


def boosted_tree_races() -> Iterator[Race]:
    """Two members of 200 trees, one on each thread. Our second is the tie-breaker."""
    import lightgbm

    def ours(X: np.ndarray, y: np.ndarray, share: float) -> None:
        base = csens.BoostedTrees(200, 200, 0.05, 31, 20, 1, row_share=share, column_share=0.5)
        csens.ClassSwitchingClassifier(base, p_hat=0, n_estimators=1, device="cpu").fit(X, y)

    def peer(X: np.ndarray, y: np.ndarray, share: float) -> None:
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

    for size in (2000, 20, 2), (20_000, 20, 2), (20_000, 100, 2), (80_000, 20, 2), _SIZES[1]:
        X, y = synthetic(*size)
        for share in csens.BoostedTrees.row_share, 1:
            case = f"{_named(*size)}, {share:.0%} of the rows"
            yield Race(case, partial(ours, X, y, share), {"LightGBM": partial(peer, X, y, share)})


def c45_races() -> Iterator[Race]:
    peer = partial(DecisionTreeClassifier, criterion="entropy", min_samples_leaf=2, random_state=0)
    yield from _fit_and_predict(csens.C45Classifier, "CART", peer, [*_SIZES, _LARGE])


def advisor_races() -> Iterator[Race]:
    for size in _SIZES:
        X, y = synthetic(*size)
        calls: list[Any] = [
            partial(csens.rough_set_measures, X, y),
            partial(csens.recommend_classifier, X, y, auto=False),
        ]
        for call in calls:
            yield Race(f"`{call.func.__name__}`, {_named(*size)}", call, {})


def _fit_and_predict(
    make: Callable[[], Any], peer_name: str, make_peer: Callable[[], Any], sizes: list[Any]
) -> Iterator[Race]:
    for rows, features, classes in sizes:
        X, y = synthetic(2 * rows, features, classes)
        ours, peer = make(), make_peer()
        calls: list[Any] = [
            (_named(rows, features, classes) + ": fit", "fit", (X[:rows], y[:rows]))
        ]
        calls += [("predict as many", "predict_proba", (X[rows:],))]
        calls += [("predict one", "predict_proba", (X[-1:],))]
        for name, method, arguments in calls:
            own, other = (partial(getattr(model, method), *arguments) for model in (ours, peer))
            yield Race(name, own, {peer_name: other})


def _named(rows: int, features: int, classes: int) -> str:
    return f"{rows:,} × {features:,}, {classes} classes"
