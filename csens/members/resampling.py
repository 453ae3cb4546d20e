"""Bootstrap samples, for members that train on all the rows they draw."""

import numpy as np

from csens.members.contract import Task
from csens.randomness import derive


def bootstrap_counts(task: Task) -> np.ndarray | None:
    """How often each member draws each row, [M, N], or None if the task is not bagged."""
    if not task.bootstrap:
        return None
    n_rows = len(task.sample.y)
    counts = np.empty(task.labels.shape, np.uint8)
    for m in range(len(task)):
        rng = np.random.default_rng(derive(task.key, "bootstrap", m))
        counts[m] = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
    return counts
