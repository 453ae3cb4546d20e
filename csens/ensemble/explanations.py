"""Each row's leading reasons, as Shapley values.

S. Lundberg and S.-I. Lee, "A unified approach to interpreting model predictions", NeurIPS, 2017.
"""

from collections.abc import Callable

import numpy as np

from csens._runtime.threads import blocks
from csens.splits import subsample

_BACKGROUND_ROWS, _SAMPLE_ROWS = 16, 512
_ORDERS = 2  # Of the columns, each taken forwards and backwards
_BLOCK_CELLS = 2**22


def background(codes: np.ndarray) -> np.ndarray:
    """Rows made of each column's quantiles, each in its own order, so that none is a real one."""
    ordered = np.sort(codes[subsample(len(codes), _SAMPLE_ROWS, seed=0)], axis=0)
    places = (np.arange(_BACKGROUND_ROWS) + 0.5) * len(ordered) // _BACKGROUND_ROWS
    return np.random.default_rng(0).permuted(ordered[places.astype(int)], axis=0).astype(float)


def shapley_values(
    predict_proba: Callable[[np.ndarray], np.ndarray],
    usual: np.ndarray,
    codes: np.ndarray,
    report: Callable[[float], None],
) -> np.ndarray:
    """What each column adds to each probability, [rows, columns, classes], against `usual` rows.

    The row's cells replace those of the usual rows one column at a time. A column's value is the
    change that it makes, averaged over a few orders of the columns, which all rows share.
    shap's explainer does the same, but compiles for seconds in every process.
    """
    n_columns, random = codes.shape[1], np.random.default_rng(0)
    ranks = np.array([random.permutation(n_columns) for _ in range(_ORDERS)])
    ranks = np.vstack([ranks, n_columns - 1 - ranks])
    orders, steps = np.divmod(np.arange(len(ranks) * (n_columns + 1)), n_columns + 1)

    def mean_proba(row: np.ndarray, block: slice) -> np.ndarray:
        is_replaced = ranks[orders[block]] < steps[block, None]
        proba = predict_proba(np.where(is_replaced[:, None], row, usual).reshape(-1, n_columns))
        return proba.reshape(len(is_replaced), len(usual), -1).mean(axis=1)

    values = []
    for i, row in enumerate(codes):
        parts = [mean_proba(row, own) for own in blocks(len(steps), _BLOCK_CELLS // usual.size)]
        changes = np.diff(np.vstack(parts).reshape(len(ranks), n_columns + 1, -1), axis=1)
        values.append(np.take_along_axis(changes, ranks[..., None], axis=1).mean(axis=0))
        report((i + 1) / len(codes))
    return np.array(values)
