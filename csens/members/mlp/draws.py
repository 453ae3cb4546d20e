"""All that is random in MLP training. Backends draw nothing, so they can agree."""

import numpy as np

from csens.compiling import kernel
from csens.randomness import below, draw_front, stream

INITIAL_RANGE = 0.2
_STEPS = 2**24  # As many as float32 tells apart.


@kernel
def draw_weights(key: int, first_member: int, positions: np.ndarray, weights: np.ndarray) -> None:
    """Fill weights[:, positions] uniformly in ±INITIAL_RANGE."""
    for m in range(len(weights)):
        state = stream(key, first_member + m)
        for position in positions:
            state, step = below(state, _STEPS)
            weights[m, position] = INITIAL_RANGE * ((2 * step + 1) / _STEPS - 1)


@kernel
def draw_splits(
    key: int,
    first_member: int,
    told: np.ndarray,
    scored: np.ndarray,
    n_classes: int,
    n_train: int,
    first_row: int,
    rows: np.ndarray,
    labels: np.ndarray,
    held_out: np.ndarray,
) -> None:
    """List each member's training rows and then its validation rows, both shuffled.

    Training rows get their `told` label [M, N]. Validation rows get their `scored` label, [M, N]
    or [1, N], and are stratified by it. `rows` count from `first_row`; `held_out` is a mask.
    """
    n_rows = told.shape[1]
    shuffled = np.empty(n_rows, np.int32)
    quota = np.empty(n_classes, np.int64)
    for m in range(len(told)):
        strata = scored[m % len(scored)]
        quota[:] = 0
        for label in strata:
            quota[label] += 1
        # Rounding from a random start gives every row the same chance, however rare its class.
        state, remainder = below(stream(key, first_member + m), n_rows)
        for label in range(n_classes):
            quota[label], remainder = divmod(quota[label] * (n_rows - n_train) + remainder, n_rows)

        draw_front(state, shuffled, n_rows, n_rows)
        next_train, next_validation = 0, n_train
        for row in shuffled:
            label = strata[row]
            held = quota[label] > 0
            slot = next_validation if held else next_train
            rows[m, slot] = first_row + row
            labels[m, slot] = label if held else told[m, row]
            held_out[m, row] = held
            quota[label] -= held
            next_validation += held
            next_train += not held


@kernel
def draw_bootstraps(
    key: int,
    first_member: int,
    n_train: int,
    first_row: int,
    rows: np.ndarray,
    labels: np.ndarray,
    held_out: np.ndarray,
) -> None:
    """Redraw each member's training slots with replacement. Validation rows stay apart."""
    for m in range(len(rows)):
        state = stream(key, first_member + m)
        own_rows, own_labels = rows[m, :n_train].copy(), labels[m, :n_train].copy()
        held_out[m] = True
        for slot in range(n_train):
            state, drawn = below(state, n_train)
            rows[m, slot], labels[m, slot] = own_rows[drawn], own_labels[drawn]
            held_out[m, own_rows[drawn] - first_row] = False


@kernel
def draw_orders(lengths: np.ndarray, first_epoch: int, orders: np.ndarray) -> None:
    """Fill orders [lengths, epochs, slots] with each epoch's walk through a list of each length.

    Members with lists of one length share the walk. Each list is shuffled by its own member's
    seed, so every member still meets its rows in its own fresh order each epoch.
    """
    for group, length in enumerate(lengths):
        for epoch in range(orders.shape[1]):
            draw_front(
                stream(length << 32, first_epoch + epoch), orders[group, epoch], length, length
            )
