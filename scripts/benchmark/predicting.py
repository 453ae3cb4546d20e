"""Predicting with 200 MLPs."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from csens import MLP, ClassSwitchingClassifier
from csens.learners.mlp.model import StackedMLP
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import as_frame, synthetic

_TRAINING_ROWS = 2000
# Rows, features, classes, hidden units.
_BULK = [
    (1000, 20, 4, 15),
    (200_000, 50, 5, 15),
    (100_000, 2, 2, 3),
    (20_000, 20, 100, 15),
    (2000, 1000, 4, 256),
]


def races(device: str) -> Iterator[Race]:
    for rows, features, classes, hidden in _BULK:
        X, y = synthetic(rows, features, classes)
        model = ClassSwitchingClassifier(MLP(hidden, epochs=1), device=device)
        model.fit(X[:_TRAINING_ROWS], y[:_TRAINING_ROWS])
        inputs = torch.tensor(X, dtype=torch.float32, device=device)
        peers = {"batched torch": partial(_batched_forward, model.network_, inputs)}
        name = f"{rows:,} × {features:,}, {classes} classes, {hidden} units"
        yield Race(name, partial(model.predict_proba, X), peers)

    X, y = synthetic(_TRAINING_ROWS, 20, 4)
    for kind, table in ("an array", X), ("a DataFrame", as_frame(X)):
        model = ClassSwitchingClassifier(MLP(epochs=1), device=device).fit(table, y)
        forest = RandomForestClassifier(random_state=0).fit(table, y)
        ours, theirs = (partial(own.predict_proba, table[:1]) for own in (model, forest))
        yield Race(f"One row of {kind}", ours, {"100 trees": theirs})


def _batched_forward(network: StackedMLP, X: torch.Tensor) -> np.ndarray:
    """In blocks that stay in a CPU's cache or fill a GPU, which is its quickest way."""
    cells = 2**20 if X.device.type == "cpu" else 2**26
    size = max(256, cells // (len(network.w1) * max(network.shape[1:])))
    return torch.cat([network(block).mean(dim=0) for block in X.split(size)]).cpu().numpy()
