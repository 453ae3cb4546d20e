"""Weighting the ensembles and calibrating their mean, both for the least out-of-bag log-loss."""

from dataclasses import dataclass

import numpy as np

from csens.ensemble.calibration import (
    FEWEST_ROWS,
    extrapolate_to_all_members,
    match_class_rates,
    softmax,
)
from csens.learners.base import TrainingSet
from csens.splits import HELD_OUT_SHARE, stratified_subsample

# Beside a sum of log-losses, these penalties matter on small tables and fade on large ones.
_RIDGE_TOWARDS_EQUAL_WEIGHTS = 50  # Times the best model's mean loss
_RIDGE_TOWARDS_NO_SCALING = 2
_FLOOR = 0.003  # Shared among the classes, and less on a large table.
_POWERS = 0.3, 4.0
_LEAST_WEIGHT = 0.01
_CELLS_TO_BLEND = 2**17
_CELLS_TO_CALIBRATE = 2**18


@dataclass(frozen=True)
class Blend:
    """A weighted mean of probabilities, then temperature scaling with a bias for each class."""

    weights: np.ndarray
    power: float
    biases: np.ndarray
    floor: float

    def apply(self, proba: np.ndarray) -> np.ndarray:
        """Blend the first few base models' probabilities [base models, Q, K]."""
        return softmax(self._logits(proba) + self.biases[:, None]).T

    def for_all_members(self, validation: np.ndarray, data: TrainingSet) -> "Blend":
        """Calibrate for deployment, from [3, base models, N, K]: all members, and each half."""
        rows, weights = _sample(validation[0], data, _CELLS_TO_CALIBRATE)
        logits = [self._logits(own[:, rows]) for own in validation]
        factor, biases = extrapolate_to_all_members(
            logits, data.y[rows], weights, self.biases, HELD_OUT_SHARE
        )
        return Blend(self.weights, self.power * factor, biases, self.floor)

    def _logits(self, proba: np.ndarray) -> np.ndarray:
        weights = self.weights[: len(proba)]
        mean = np.einsum("c,cqk->kq", weights / weights.sum(), proba, order="C")
        return self.power * np.log(mean + self.floor / len(mean))


def fit_blend(out_of_bag: np.ndarray, data: TrainingSet) -> Blend:
    """Fit to probabilities [base models, N, K], on the rows for which all have an answer."""
    n_models, _, n_classes = out_of_bag.shape
    rows, row_weights = _sample(out_of_bag, data, _CELLS_TO_BLEND)
    if not len(rows):  # Two rows are too few to hold any out.
        return Blend(np.full(n_models, 1 / n_models), 1.0, np.zeros(n_classes), _FLOOR)
    if (groups := data.dependence.groups) is not None:  # A group's rows are one piece of evidence.
        row_weights = row_weights * (groups.max() + 1) / len(groups)
    floor = min(_FLOOR, 1 / len(data.y))
    weights, power = fit_weights(out_of_bag[:, rows] + floor / n_classes, data.y[rows], row_weights)
    weights[weights < _LEAST_WEIGHT] = 0
    blend = Blend(weights / weights.sum(), power, np.zeros(n_classes), floor)
    if len(rows) < FEWEST_ROWS:
        return blend
    logits = blend._logits(out_of_bag[:, rows])
    biases = match_class_rates(logits, data.y[rows], row_weights, blend.biases)
    return Blend(blend.weights, power, biases, floor)


def fit_weights(
    proba: np.ndarray, y: np.ndarray, row_weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """For proba [C, N, K], the C weights, which sum to 1, and the inverse temperature."""
    from scipy import optimize

    by_class = np.ascontiguousarray(proba.transpose(0, 2, 1), float)
    n_models, own, total = len(proba), (y, np.arange(len(y))), row_weights.sum()
    least_loss = -(np.log(by_class[:, *own]) @ row_weights).max() / total
    ridge = _RIDGE_TOWARDS_EQUAL_WEIGHTS * max(least_loss, 0)

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        """`scaled` is the weights times the power, which leaves no constraint but the bounds."""
        power = scaled.sum()
        weights = scaled / power
        mean = np.einsum("c,ckn->kn", weights, by_class)
        errors = softmax(power * (logits := np.log(mean)))
        value = -np.einsum("n,n", row_weights, np.log(errors[own]))
        errors[own] -= 1
        errors *= row_weights
        gradient = np.einsum("ckn,kn->c", by_class, errors / mean) + np.einsum(
            "kn,kn", errors, logits
        )
        value += ridge * weights @ weights
        gradient += 2 * ridge * (weights - weights @ weights) / power
        value += _RIDGE_TOWARDS_NO_SCALING * np.log(power) ** 2
        gradient += 2 * _RIDGE_TOWARDS_NO_SCALING * np.log(power) / power
        return value / np.sqrt(total), gradient / np.sqrt(total)

    bounds, start = [(1e-6, _POWERS[1])] * n_models, np.full(n_models, 1 / n_models)
    options = {"ftol": 0.01 / np.sqrt(total), "maxiter": 40}
    scaled = optimize.minimize(
        loss,
        start,
        jac=True,
        method="SLSQP",
        bounds=bounds,
        constraints=optimize.LinearConstraint(np.ones(n_models), *_POWERS),
        options=options,
    ).x
    return scaled / scaled.sum(), float(scaled.sum())


def _sample(proba: np.ndarray, data: TrainingSet, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows for which all base models have an answer, each weighted for those it stands for."""
    known = np.flatnonzero(~np.isnan(proba[..., 0]).any(axis=0))
    if not len(known):
        return known, np.empty(0)
    rows, multiples = stratified_subsample(
        data.y[known], max(2 * FEWEST_ROWS, cells // data.n_classes)
    )
    return known[rows], data.weights[known[rows]] * multiples
