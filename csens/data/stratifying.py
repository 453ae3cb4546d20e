"""Shuffled, stratified parts. Unlike scikit-learn's folds, they take classes of any size."""

import numpy as np


def deal(y: np.ndarray, rows: np.ndarray, n_parts: int, seed: int) -> list[np.ndarray]:
    """Deal `rows` out like cards, class after class. No part is empty, so there may be fewer."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    by_class = shuffled[np.argsort(y[shuffled], kind="stable")]
    return [np.sort(by_class[i::n_parts]) for i in range(min(n_parts, len(rows)))]
