"""The loops over members, epochs and tiles. Sizes are arguments, so each compiles only once."""

import numpy as np

from csens._runtime.compiling import inlined, kernel
from csens._runtime.vectors import add_to_doubles, load_wide, prefetch
from csens.learners.mlp.backends.contract import AVERAGING, EpochChunk, Stack, StepRule
from csens.learners.mlp.backends.cpu.network import (
    adam_step,
    apply_change,
    assume_layout,
    backward,
    backward_lone,
    forward,
    score,
    score_cross_entropy,
    swap_average,
    update_average,
)
from csens.learners.mlp.backends.cpu.workspace import MEAN, TILE, WEIGHTS, Workspace

# Rows of a larger table come from main memory, and are asked for while others are worked on.
_CELLS_IN_CACHE = 2**20
_CELLS_PER_CACHE_LINE = 16


@inlined
def _unpack(space: Workspace, part: int, flat: np.ndarray) -> None:
    padded, start = space.state[part], np.uintp(space.shared)
    for i in range(start):
        padded[i] = flat[i]
    for i in range(start, np.uintp(len(flat))):
        padded[space.positions[i]] = flat[i]


@inlined
def _pack(space: Workspace, part: int, flat: np.ndarray) -> None:
    padded, start = space.state[part], np.uintp(space.shared)
    for i in range(start):
        flat[i] = padded[i]
    for i in range(start, np.uintp(len(flat))):
        flat[i] = padded[space.positions[i]]


@inlined
def _fetch_ahead(stack: Stack, m: int, order: np.ndarray, start: int) -> None:
    """Prefetch the rows for half a tile from `start`, and the slots that follow a tile later."""
    n_train, last = stack.n_train[m], stack.X.shape[1] - 1
    for place in range(start, min(start + TILE // 2, stack.n_rows[m])):
        if place + TILE < n_train:
            prefetch(stack.rows, (m, order[np.uintp(place + TILE)]))
            prefetch(stack.labels, (m, order[np.uintp(place + TILE)]))
        row = stack.rows[m, np.uintp(order[np.uintp(place)] if place < n_train else place)]
        prefetch(stack.row_weights, (row,))
        for column in range(0, last + _CELLS_PER_CACHE_LINE, _CELLS_PER_CACHE_LINE):
            prefetch(stack.X, (row, min(column, last)))


@inlined
def _run_epoch(
    stack: Stack, m: int, order: np.ndarray, epoch: int, rule: StepRule, space: Workspace
) -> tuple[float, float]:
    """Walk the member's training and then validation slots; return the two summed losses."""
    rows, labels = stack.rows[m], stack.labels[m]
    n_train, n_slots, n_units = stack.n_train[m], stack.n_rows[m], stack.hidden[m]
    # Plain SGD on a batch of one tile can step straight into the weights.
    gathers = rule.adam or rule.averaging or rule.batch_size > TILE
    target = space.change if gathers else space.weights
    factor = 1.0 if rule.adam else -rule.learning_rate
    step = epoch * ((n_train + rule.batch_size - 1) // rule.batch_size)
    fetches = stack.X.size > _CELLS_IN_CACHE and rule.batch_size > TILE // 2
    training = validation = 0.0
    start = batch_end = 0
    while start < n_slots:
        learns = start < n_train
        if start == batch_end:
            batch_end = min(start + rule.batch_size, n_train) if learns else n_slots
        size = min(TILE, batch_end - start)
        for i in range(size):
            slot = np.uintp(order[np.uintp(start + i)] if learns else start + i)
            row = np.uintp(rows[slot])
            space.rows[i] = row
            space.targets[0, i] = labels[slot]
            space.targets[1, i] = stack.row_weights[row]
        start += size

        if fetches:
            _fetch_ahead(stack, m, order, start)
        forward(space, stack.X, size, n_units, learns and size == 1)
        if fetches:
            _fetch_ahead(stack, m, order, start + TILE // 2)
        if rule.cross_entropy:
            loss = score_cross_entropy(space, size, factor)
        else:
            loss = score(space, size, factor)
        if not learns:
            validation += loss
            continue
        training += loss
        if size == 1:
            backward_lone(space, stack.X, target, n_units)
        else:
            backward(space, stack.X, target, size, n_units)
        if gathers and start == batch_end:
            step += 1
            if rule.adam:
                adam_step(space.state, rule.learning_rate, step)
            else:
                apply_change(space.state)
            if rule.averaging:
                update_average(space.state, AVERAGING / (step + AVERAGING - 1))
                if start == n_train:  # The average is what is validated and kept.
                    swap_average(space.state)
    return training, validation


@kernel
def advance_members(stack: Stack, chunk: EpochChunk, rule: StepRule, space: Workspace) -> None:
    assume_layout(space)
    n_terms = 1 if rule.cross_entropy else len(space.output)  # In the mean for one row
    for m in chunk.active:
        space.state[:] = 0  # A diverged member may have left NaN in the padding.
        _unpack(space, WEIGHTS, stack.weights[m])
        for moment in range(stack.moments.shape[1]):
            _unpack(space, MEAN + moment, stack.moments[m, moment])
        n_train = stack.n_train[m]
        n_validation = stack.n_rows[m] - n_train

        for offset in range(chunk.orders.shape[1]):
            epoch = chunk.first_epoch + offset
            if epoch >= min(stack.epochs[m], stack.best_epoch[m] + rule.patience):
                break
            order = chunk.orders[chunk.groups[m], offset]
            training, validation = _run_epoch(stack, m, order, epoch, rule, space)
            loss = np.float32(validation / (n_validation * n_terms))
            chunk.losses[m, offset, 0] = training / (n_train * n_terms)
            chunk.losses[m, offset, 1] = loss
            if loss < stack.best_loss[m] or n_validation == 0:
                stack.best_loss[m] = loss
                stack.best_epoch[m] = epoch + 1
                _pack(space, WEIGHTS, stack.best_weights[m])
            if rule.averaging:
                swap_average(space.state)

        _pack(space, WEIGHTS, stack.weights[m])
        for moment in range(stack.moments.shape[1]):
            _pack(space, MEAN + moment, stack.moments[m, moment])


@kernel
def predict_rows(
    weights: np.ndarray,
    n_units: int,
    X: np.ndarray,
    mask: np.ndarray,
    start: int,
    out: np.ndarray,
    space: Workspace,
) -> None:
    """Add each member's probabilities for B rows of X from `start` to out [M or 1, K, B].

    `mask` [M, all rows] picks each member's rows; an empty one means all.
    """
    assume_layout(space)
    stop = start + out.shape[2]
    for m in range(len(weights)):
        _unpack(space, WEIGHTS, weights[m])
        own = out[m % len(out)]
        row = start
        while row < stop:
            size = 0
            while size < TILE and row < stop:
                space.rows[np.uintp(size)] = row
                size += len(mask) == 0 or mask[m, np.uintp(row)]
                row += 1
            if size == 0:
                break
            forward(space, X, size, n_units, size < 0)  # A literal would compile it again.
            if len(mask) == 0 and size == TILE:
                for k in range(len(own)):
                    add_to_doubles(own, k, row - TILE - start, load_wide(space.output, k, 0))
            else:
                for k in range(len(own)):
                    for i in range(size):
                        own[k, space.rows[i] - start] += space.output[k, i]
