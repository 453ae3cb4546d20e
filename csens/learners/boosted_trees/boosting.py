"""One member's boosting: gradients of the log-loss, a sample of rows, a tree, a Newton step."""

from typing import NamedTuple

import numpy as np

from csens._runtime.compiling import inlined, kernel
from csens._runtime.seeds import below, stream
from csens._runtime.vectors import LANES, exp, filled, load, log, store, sum_lanes, where
from csens.learners.boosted_trees.binning import Bins
from csens.learners.boosted_trees.growing import HESSIAN, N_GRADIENTS, Grower, Growth, grow
from csens.learners.boosted_trees.trees import Trees, add_leaf_values

LABEL, TRAINING, VALIDATION = range(3)
_CHANCE_STEPS = 2**16
_BY_GRADIENT = 0.8  # The share of a row's chance that its gradient decides.
_LARGEST_STEP = 4.0  # Newton's step is unbounded in a leaf whose rows are surely, wrongly classed.


class Schedule(NamedTuple):
    learning_rate: float
    row_share: float
    patience: int
    key: int


class Booster(NamedTuple):
    """One member in training. N is padded to whole vectors, with rows of no weight."""

    targets: np.ndarray  # [3, N]: LABEL, and the weights for TRAINING and VALIDATION
    scores: np.ndarray  # [O, N]. Two classes have one score, the log-odds of the second.
    gradients: np.ndarray  # [O, N]
    hessians: np.ndarray  # [O, N]
    sizes: np.ndarray  # [1, N], how much each row deserves to be drawn
    scales: np.ndarray  # [O], which give rare classes their say in the choice of cuts
    losses: np.ndarray  # [iterations, 2]
    best: np.ndarray  # [1], the best iteration, counted from 1


@kernel
def boost(
    bins: Bins,
    first: int,
    schedule: Schedule,
    growth: Growth,
    booster: Booster,
    grower: Grower,
    trees: Trees,
) -> int:
    """Fill `trees`, starting at iteration `first`; return how many came before patience ran out."""
    _, n_scores, n_leaves = trees.values.shape
    projection = np.zeros((N_GRADIENTS, n_scores), np.float32)
    sums, factors = np.empty((2, n_leaves)), np.empty(len(grower.leaves), np.float32)
    mean_size = _differentiate(booster)[2]
    for t in range(len(trees.values)):
        iteration = first + t
        if iteration >= booster.best[0] + schedule.patience:
            return t
        state = _draw_projection(stream(schedule.key, iteration), booster.scales, projection)
        state, n_rows = _draw_rows(state, schedule, mean_size, projection, booster, grower, factors)
        grow(bins, n_rows, growth, state, grower, trees, t)
        for k in range(n_scores):
            _newton_step(booster, k, grower, n_rows, factors, sums)
            for leaf in range(n_leaves):
                step = -sums[0, leaf] / (sums[1, leaf] + growth.l2 + 1e-9)
                step = min(max(step, -_LARGEST_STEP), _LARGEST_STEP)
                trees.values[t, k, leaf] = schedule.learning_rate * step
        add_leaf_values(booster.scores, trees.values[t], grower.leaves)
        training, validation, mean_size = _differentiate(booster)
        booster.losses[iteration, 0], booster.losses[iteration, 1] = training, validation
        # With no validation rows the loss is NaN, and every iteration becomes the best.
        if not (iteration and validation >= booster.losses[booster.best[0] - 1, 1]):
            booster.best[0] = iteration + 1
    return len(trees.values)


@inlined
def _differentiate(booster: Booster) -> tuple[float, float, float]:
    """Fill in the derivatives and sizes; return the two mean losses and the mean size."""
    targets, scores, gradients = booster.targets, booster.scores, booster.gradients
    is_binary = len(scores) == 1
    training = validation = training_weight = validation_weight = total_size = filled(0)
    for row in range(0, scores.shape[1], LANES):
        labels, weights = load(targets, LABEL, row) - int(is_binary), load(targets, TRAINING, row)
        largest = filled(0) if is_binary else filled(-np.inf)
        for k in range(len(scores)):
            largest = where(largest < load(scores, k, row), load(scores, k, row), largest)
        total = exp(0 - largest) if is_binary else filled(0)
        own = total
        for k in range(len(scores)):
            share = exp(load(scores, k, row) - largest)
            store(gradients, k, row, share)
            total = total + share
        scale = 1 / total
        for k in range(len(scores)):
            share, is_own = load(gradients, k, row), (labels - k) * (labels - k) < 0.5
            own, proba = where(is_own, share, own), share * scale
            store(gradients, k, row, where(is_own, proba - 1, proba) * weights)
            store(booster.hessians, k, row, proba * (1 - proba) * weights)
        size = (1 - own * scale) * weights
        store(booster.sizes, 0, row, size)
        loss, held_out = 0 - log(own * scale), load(targets, VALIDATION, row)
        training, training_weight = training + loss * weights, training_weight + weights
        validation, validation_weight = validation + loss * held_out, validation_weight + held_out
        total_size = total_size + size
    return (
        sum_lanes(training) / sum_lanes(training_weight),
        sum_lanes(validation) / sum_lanes(validation_weight),
        sum_lanes(total_size) / sum_lanes(training_weight),
    )


@inlined
def _draw_projection(state: np.uint64, scales: np.ndarray, projection: np.ndarray) -> np.uint64:
    for i in range(N_GRADIENTS):
        for k in range(len(scales)):
            state, sign = below(state, 2)
            is_exact = len(scales) <= N_GRADIENTS
            factor = (i == k) if is_exact else (2 * sign - 1) / np.sqrt(N_GRADIENTS)
            projection[i, k] = factor * scales[k]
    return state


@inlined
def _draw_rows(
    state: np.uint64,
    schedule: Schedule,
    mean_size: float,
    projection: np.ndarray,
    booster: Booster,
    grower: Grower,
    factors: np.ndarray,
) -> tuple[np.uint64, int]:
    """Draw rows, more often the larger their gradient, and weight them to make up for that."""
    sizes, weights = booster.sizes[0], booster.targets[TRAINING]
    by_size = np.float32(schedule.row_share * _BY_GRADIENT / (mean_size + 1e-30))
    by_weight = np.float32(schedule.row_share * (1 - _BY_GRADIENT))
    if schedule.row_share == 1:
        by_weight = np.float32(1e30)  # Every row that has any weight
    n_rows = 0
    for row in range(np.uintp(len(factors))):
        factors[row] = min(np.float32(1), by_size * sizes[row] + by_weight * weights[row])
    for start in range(0, len(factors), 2):
        state, bits = below(state, _CHANCE_STEPS**2 - 1)
        for row in range(np.uintp(start), np.uintp(min(start + 2, len(factors)))):
            grower.rows[np.uintp(n_rows)] = row
            n_rows += np.float32(bits & (_CHANCE_STEPS - 1)) < factors[row] * np.float32(
                _CHANCE_STEPS
            )
            bits >>= 16
    for row in grower.rows[:n_rows]:
        factor = factors[row] = np.float32(1) / factors[row]
        x = y = z = hessian = np.float32(0)
        for k in range(np.uintp(len(booster.scores))):
            gradient = booster.gradients[k, row] * factor
            x, y = x + projection[0, k] * gradient, y + projection[1, k] * gradient
            z, hessian = z + projection[2, k] * gradient, hessian + booster.hessians[k, row]
        cell = grower.cells[row]
        cell[0], cell[1], cell[2], cell[HESSIAN] = x, y, z, hessian * factor
    return state, n_rows


@inlined
def _newton_step(
    booster: Booster, k: int, grower: Grower, n_rows: int, factors: np.ndarray, sums: np.ndarray
) -> None:
    gradients, hessians = booster.gradients[k], booster.hessians[k]
    sums[:] = 0
    for row in grower.rows[:n_rows]:
        sums[0, grower.leaves[row]] += gradients[row] * factors[row]
        sums[1, grower.leaves[row]] += hessians[row] * factors[row]
