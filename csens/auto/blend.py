"""Weighting the ensembles and calibrating their mean, both from out-of-bag predictions."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from csens.ensemble.calibration import (
    FEWEST_ROWS,
    extrapolate_to_all_members,
    match_class_rates,
    softmax,
)
from csens.splits import HELD_OUT_SHARE

# Both penalties count as so many rows, which matters on small tables and fades on large ones.
_RIDGE_TOWARDS_EQUAL_WEIGHTS = 25
_RIDGE_TOWARDS_NO_SCALING = 2
_POWERS = 0.3, 4.0
_FLOOR = 0.003  # Shared among the classes.
_CELLS_TO_BLEND = 2**20


@dataclass(frozen=True)
class Blend:
    """A weighted mean of probabilities, then temperature scaling with a bias for each class."""

    weights: np.ndarray
    power: float
    biases: np.ndarray

    def apply(self, proba: np.ndarray) -> np.ndarray:
        """Blend the first few base models' probabilities [base models, Q, K]."""
        weights = self.weights[: len(proba)]
        mean = np.tensordot(weights / weights.sum(), proba, 1)
        return softmax(_logits(mean, self.power) + self.biases[:, None]).T

    def for_all_members(
        self, validation: np.ndarray, y: np.ndarray, row_weights: np.ndarray
    ) -> "Blend":
        """Calibrate for deployment, from [3, base models, N, K]: all members, and each half."""
        logits = [_logits(np.tensordot(self.weights, own, 1), self.power) for own in validation]
        logits[0][:, np.isnan(logits[1][0] + logits[2][0])] = np.nan
        factor, biases = extrapolate_to_all_members(
            logits, y, row_weights, self.biases, HELD_OUT_SHARE
        )
        return Blend(self.weights, self.power * factor, biases)


def fit_blend(out_of_bag: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> Blend:
    """Fit to probabilities [base models, N, K], on the rows for which all have an answer."""
    n_models, _, n_classes = out_of_bag.shape
    rows = np.flatnonzero(~np.isnan(out_of_bag[..., 0]).any(axis=0))
    if not len(rows):  # Two rows are too few to hold any out.
        return Blend(np.full(n_models, 1 / n_models), 1.0, np.zeros(n_classes))
    rows = rows[:: math.ceil(len(rows) * n_classes / _CELLS_TO_BLEND)]
    proba, y, say = out_of_bag[:, rows], y[rows], row_weights[rows] / row_weights[rows].mean()
    weights = fit_weights(proba, y, say)
    mean, biases = np.tensordot(weights, proba, 1), np.zeros(n_classes)
    power = fit_power(mean, y, say)
    if len(rows) >= FEWEST_ROWS:
        biases = match_class_rates(_logits(mean, power), y, say, biases)
    return Blend(weights, power, biases)


def fit_weights(proba: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """For proba [C, N, K], the C weights with the least Brier score: none below 0, and 1 in all."""
    residuals = proba.astype(float)
    residuals[:, np.arange(len(y)), y] -= 1
    residuals *= np.sqrt(row_weights)[:, None]
    flat = residuals.reshape(len(proba), -1)
    products = flat @ flat.T
    ridge = _RIDGE_TOWARDS_EQUAL_WEIGHTS * products.diagonal().mean() / len(y) + 1e-9
    # The least wᵀGw on the simplex is proportional to the least wᵀGw − 2·Σw over all w ≥ 0.
    root = linalg.cholesky(products + ridge * np.eye(len(proba)))
    weights, _ = optimize.nnls(root, linalg.solve_triangular(root, np.ones(len(proba)), trans="T"))
    return weights / weights.sum()


def fit_power(proba: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> float:
    """For proba [N, K], the inverse temperature with the least log-loss."""
    logits = _logits(proba, 1)

    def loss(power: float) -> float:
        own = softmax(power * logits)[y, np.arange(len(y))]
        return float(_RIDGE_TOWARDS_NO_SCALING * np.log(power) ** 2 - row_weights @ np.log(own))

    return float(optimize.minimize_scalar(loss, bounds=_POWERS, options={"xatol": 1e-3}).x)


def _logits(proba: np.ndarray, power: float) -> np.ndarray:
    return power * np.log(np.ascontiguousarray(proba.T) + _FLOOR / proba.shape[1])
