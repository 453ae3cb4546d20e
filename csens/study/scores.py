"""Measures of predictions, in which NO_VOTE counts neither way."""

import numpy as np

from csens.members.contract import NO_VOTE


def error_rates(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of wrong labels in [..., Q], as [...]."""
    spoken = labels != NO_VOTE
    return np.count_nonzero(spoken & (labels != truth), axis=-1) / np.count_nonzero(spoken, axis=-1)


def confusion_matrix(labels: np.ndarray, truth: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts as [true class, predicted class]."""
    pairs = (truth * n_classes + labels)[labels != NO_VOTE]
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def balanced_accuracy(confusion: np.ndarray) -> float:
    totals = confusion.sum(axis=1)
    return float(np.mean(confusion.diagonal()[totals > 0] / totals[totals > 0]))
