"""What sample_weight and class_weight do to the training rows."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from csens.errors import InputError

# Whole weights with a larger mean are survey weights or costs, and too many rows to repeat.
_MOST_REPEATS = 10


class Weighted(NamedTuple):
    rows: np.ndarray  # Indices of the rows to train on; they may repeat.
    weights: np.ndarray


def weigh(
    y: np.ndarray,
    classes: np.ndarray,
    sample_weight: np.ndarray,
    class_weight: str | Mapping | None,
    repeat: bool = False,
) -> Weighted:
    """Multiply the two kinds of weight, and drop rows left with none.

    With `repeat`, small whole sample weights become copies of their rows, so that they mean
    exactly what scikit-learn says they do.
    """
    by_class = class_weights(y, classes, sample_weight, class_weight)[y]
    rows = np.flatnonzero(by_class * sample_weight)
    if len(rows) < 2:
        raise InputError("The weights leave one sample or none; at least two rows need weight.")
    counts = sample_weight[rows]
    if repeat and counts.mean() <= _MOST_REPEATS and (counts % 1 == 0).all():
        rows = rows.repeat(counts.astype(int))
        return Weighted(rows, by_class[rows])
    return Weighted(rows, by_class[rows] * counts)


def class_weights(
    y: np.ndarray, classes: np.ndarray, sample_weight: np.ndarray, given: str | Mapping | None
) -> np.ndarray:
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str):  # A fold may lack a class, which compute_class_weight refuses.
        totals = np.bincount(y, sample_weight, len(classes))
        return 1 / np.where(totals > 0, totals, np.inf)
    known = classes.tolist()
    if any(label not in given for label in known) and (strays := set(given) - set(known)):
        raise InputError(f"class_weight names {strays.pop()!r}; the classes are {known}.")
    return np.array([given.get(label, 1) for label in known], float)
