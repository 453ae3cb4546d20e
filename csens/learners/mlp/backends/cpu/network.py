"""One member's arithmetic on one tile of rows.

Around the hidden layer a vector holds hidden units, so input rows need no transposing. At the
output, where classes are few, it holds rows.
"""

from typing import Any

import numpy as np

from csens._runtime.compiling import inlined
from csens._runtime.vectors import (
    LANES,
    WIDE,
    assume,
    exp,
    filled,
    filled_wide,
    load,
    load_wide,
    log,
    sqrt,
    store,
    sum_lanes,
    where,
    wide_lane_numbers,
)
from csens.learners.mlp.backends.contract import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON
from csens.learners.mlp.backends.cpu.tiles import multiply, transpose_block
from csens.learners.mlp.backends.cpu.workspace import (
    AVERAGE,
    CHANGE,
    MEAN,
    SQUARE,
    TILE,
    WEIGHTS,
    Layers,
    Workspace,
)

_NEGLIGIBLE = 1e-15
_TANH_LIMIT = 8.0


@inlined
def _tanh(x: Any) -> Any:
    """A minimax rational function, within 6e-7. Its two short chains of products overlap."""
    x = where(x < -_TANH_LIMIT, -_TANH_LIMIT, x)
    x = where(_TANH_LIMIT < x, _TANH_LIMIT, x)  # noqa: SIM300
    s = x * x
    numerator = (((1.14205348e-5 * s + 2.9502623e-3) * s + 0.129249583) * s + 1) * x
    even = ((2.45677922e-7 * s + 2.38563176e-4) * s + 2.38124301e-2) * s + 0.462581876
    return numerator / (even * s + 1)


@inlined
def _vectors(size: int) -> int:
    return (size + LANES - 1) // LANES


@inlined
def assume_layout(space: Workspace) -> None:
    """With these sizes known, most addresses are a register plus a constant."""
    assume(space.hidden.array.shape[1] == TILE * LANES)
    assume(space.hidden_delta.array.shape[1] == TILE * LANES)
    assume(space.hidden_by_unit.shape[1] == TILE)
    assume(space.output.shape[1] == TILE)
    assume(len(space.output) > 0)


@inlined
def _lone_logits(space: Workspace, x: np.ndarray, n_vectors: int) -> None:
    """With one row, each step waits for the last. So sums run three abreast, untransposed."""
    hidden, (w1, w2, _) = space.hidden.array, space.weights
    for v in range(n_vectors):
        first, second, third = load(w1, len(x), v * LANES), filled(0), filled(0)
        for i in range(np.uintp(len(x))):
            first, second, third = second, third, first + x[i] * load(w1, i, v * LANES)
        store(hidden, v, 0, _tanh(first + second + third))
    for k in range(len(w2)):
        products = filled(0)
        for v in range(n_vectors):
            products = products + load(w2, k, v * LANES) * load(hidden, v, 0)
        store(space.output, k, 0, filled(sum_lanes(products)))


@inlined
def forward(space: Workspace, X: np.ndarray, n_rows: int, n_units: int, lone: bool) -> None:
    """Put the probabilities of X[space.rows[:n_rows]] in space.output.

    A `lone` row takes a shorter way, which rounds differently.
    """
    hidden, output = space.hidden, space.output
    w1, w2, b2 = space.weights
    n_inputs, n_classes, n_vectors = X.shape[1], len(output), _vectors(n_units)

    if lone:
        _lone_logits(space, X[space.rows[0]], n_vectors)
    else:
        multiply(hidden, (X, space.rows, None), w1, w1[n_inputs], (n_rows, n_inputs, n_vectors))
        for v in range(n_vectors):
            for i in range(0, n_rows * LANES, WIDE):
                store(hidden.array, v, i, _tanh(load_wide(hidden.array, v, i)))
            for row in range(0, n_rows, LANES):
                transpose_block(space.hidden_by_unit, hidden, row, v)
        multiply(output, w2, space.hidden_by_unit, None, (n_classes, n_units, _vectors(n_rows)))

    largest, total = filled_wide(-np.inf), filled_wide(0)
    for k in range(n_classes):
        logit = load_wide(output, k, 0) + b2[k]
        largest = where(largest < logit, logit, largest)
    for k in range(n_classes):
        share = exp(load_wide(output, k, 0) + b2[k] - largest)
        store(output, k, 0, share)
        total = total + share
    scale = 1 / total
    for k in range(n_classes):
        store(output, k, 0, load_wide(output, k, 0) * scale)


@inlined
def score(space: Workspace, n_rows: int, factor: float) -> float:
    """Return the weighted sum of squared errors.

    space.output becomes `factor` times the gradient of half that sum with respect to the logits.
    """
    output, real = space.output, wide_lane_numbers() < n_rows
    labels, row_weights = load_wide(space.targets, 0, 0), load_wide(space.targets, 1, 0)
    squares, pull = filled_wide(0), filled_wide(0)
    for k in range(len(output)):
        proba = load_wide(output, k, 0)
        error = proba - where(labels == k, 1, 0)
        squares = squares + error * error
        pull = pull + error * proba
    for k in range(len(output)):
        proba = load_wide(output, k, 0)
        delta = (proba - where(labels == k, 1, 0) - pull) * proba * (row_weights * factor)
        store(output, k, 0, where(real, delta, 0))
    return sum_lanes(where(real, squares * row_weights, 0))


@inlined
def score_cross_entropy(space: Workspace, n_rows: int, factor: float) -> float:
    """`score` for the weighted sum of log-losses, and its whole gradient."""
    output, real = space.output, wide_lane_numbers() < n_rows
    labels, row_weights = load_wide(space.targets, 0, 0), load_wide(space.targets, 1, 0)
    own = filled_wide(1)
    for k in range(len(output)):
        proba = load_wide(output, k, 0)
        own = where(labels == k, proba, own)
        delta = (proba - where(labels == k, 1, 0)) * (row_weights * factor)
        store(output, k, 0, where(real, delta, 0))
    return -sum_lanes(where(real, log(own) * row_weights, 0))


@inlined
def backward_lone(space: Workspace, X: np.ndarray, target: Layers, n_units: int) -> None:
    """`backward` for one row, whose products are too small to repay setting up tiles."""
    x, deltas = X[space.rows[0]], space.output[:, 0]
    for v in range(_vectors(n_units)):
        unit, activation, delta = v * LANES, load(space.hidden.array, v, 0), filled(0)
        for k in range(np.uintp(len(deltas))):
            delta = delta + deltas[k] * load(space.weights.w2, k, unit)
            store(target.w2, k, unit, load(target.w2, k, unit) + deltas[k] * activation)
        delta = delta * (1 - activation * activation)
        for i in range(np.uintp(len(x))):
            store(target.w1, i, unit, load(target.w1, i, unit) + x[i] * delta)
        store(target.w1, len(x), unit, load(target.w1, len(x), unit) + delta)
    for k in range(len(deltas)):
        target.b2[k] += deltas[k]


@inlined
def backward(space: Workspace, X: np.ndarray, target: Layers, n_rows: int, n_units: int) -> None:
    """Add the gradient that `score` began to `target`, which may be the weights themselves."""
    hidden, deltas, output, (w1, w2, b2) = space.hidden, space.hidden_delta, space.output, target
    n_inputs, n_classes, n_vectors = X.shape[1], len(output), _vectors(n_units)

    multiply(deltas, output.T, space.weights.w2, None, (n_rows, n_classes, n_vectors))
    multiply(w2, output, hidden, w2, (n_classes, n_rows, n_vectors))
    for k in range(n_classes):
        b2[k] += sum_lanes(load_wide(output, k, 0))
    for v in range(n_vectors):
        first, second = load(w1, n_inputs, v * LANES), filled(0)
        for row in range(n_rows):
            activation = load(hidden.array, v, row * LANES)
            delta = load(deltas.array, v, row * LANES) * (1 - activation * activation)
            store(deltas.array, v, row * LANES, delta)
            first, second = second, first + delta
        store(w1, n_inputs, v * LANES, first + second)
    multiply(w1, (X.T, None, space.rows), deltas, w1, (n_inputs, n_rows, n_vectors))


@inlined
def apply_change(state: np.ndarray) -> None:
    """Add the gathered change to the weights, and clear it."""
    for i in range(0, state.shape[1], LANES):
        store(state, WEIGHTS, i, load(state, WEIGHTS, i) + load(state, CHANGE, i))
        store(state, CHANGE, i, filled(0))


@inlined
def adam_step(state: np.ndarray, learning_rate: float, step: int) -> None:
    """Step on the gathered gradient, and clear it."""
    rate = -learning_rate / (1 - ADAM_BETA1**step)
    unbias = 1 / (1 - ADAM_BETA2**step)
    for i in range(0, state.shape[1], LANES):
        gradient = load(state, CHANGE, i)
        mean = ADAM_BETA1 * load(state, MEAN, i) + (1 - ADAM_BETA1) * gradient
        square = ADAM_BETA2 * load(state, SQUARE, i) + (1 - ADAM_BETA2) * gradient * gradient
        # Moments of a weight that gets no gradient would otherwise decay into denormals.
        store(state, MEAN, i, where(mean * mean < _NEGLIGIBLE**2, 0, mean))
        store(state, SQUARE, i, where(square < _NEGLIGIBLE**2, 0, square))
        change = rate * mean / (sqrt(square * unbias) + ADAM_EPSILON)
        store(state, WEIGHTS, i, load(state, WEIGHTS, i) + change)
        store(state, CHANGE, i, filled(0))


@inlined
def update_average(state: np.ndarray, share: float) -> None:
    for i in range(0, state.shape[1], LANES):
        average = load(state, AVERAGE, i)
        store(state, AVERAGE, i, average + (load(state, WEIGHTS, i) - average) * share)


@inlined
def swap_average(state: np.ndarray) -> None:
    for i in range(0, state.shape[1], LANES):
        average = load(state, AVERAGE, i)
        store(state, AVERAGE, i, load(state, WEIGHTS, i))
        store(state, WEIGHTS, i, average)
