"""Weighting the ensembles and calibrating their mean, both from out-of-bag predictions."""

import numpy as np
from scipy import linalg, optimize

# Both priors count as so many rows, which matters on small tables and fades on large ones.
_PULL_TO_EQUAL_WEIGHTS = 25
_PULL_TO_NO_SHARPENING = 2
_SHARPNESS_RANGE = 0.3, 4.0
_FLOOR = 0.003  # Shared among the classes.
_HEAVIEST_ROWS = 5


def tempered(row_weights: np.ndarray) -> np.ndarray:
    """With the few heaviest cut down to the next, so that no row decides alone; the mean is 1."""
    capped = row_weights.clip(0, np.sort(row_weights)[-_HEAVIEST_ROWS:][0]).astype(float) + 1e-300
    return capped / capped.mean()


def fit_weights(proba: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """For proba [C, N, K], the C weights with the least Brier score: none below 0, and 1 in all."""
    residuals = proba.astype(float)
    residuals[:, np.arange(len(y)), y] -= 1
    residuals *= np.sqrt(row_weights)[:, None]
    flat = residuals.reshape(len(proba), -1)
    products = flat @ flat.T
    ridge = _PULL_TO_EQUAL_WEIGHTS * products.diagonal().mean() / len(y) + 1e-9
    # The least wᵀGw on the simplex is proportional to the least wᵀGw − 2·Σw over all w ≥ 0.
    root = linalg.cholesky(products + ridge * np.eye(len(proba)))
    weights, _ = optimize.nnls(root, linalg.solve_triangular(root, np.ones(len(proba)), trans="T"))
    return weights / weights.sum()


def fit_sharpness(proba: np.ndarray, y: np.ndarray, row_weights: np.ndarray) -> float:
    """For proba [N, K], the power that gives `sharpen` the least log-loss."""

    def loss(power: float) -> float:
        own = sharpen(proba, power)[np.arange(len(y)), y]
        return float(_PULL_TO_NO_SHARPENING * np.log(power) ** 2 - row_weights @ np.log(own))

    return float(optimize.minimize_scalar(loss, bounds=_SHARPNESS_RANGE, options={"xatol": 1e-3}).x)


def sharpen(proba: np.ndarray, power: float) -> np.ndarray:
    """Temperature scaling of probabilities [..., K]. It keeps the classes' order."""
    raised = (proba + _FLOOR / proba.shape[-1]) ** power
    return raised / raised.sum(axis=-1, keepdims=True)
