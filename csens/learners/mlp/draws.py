"""Members' first weights, rows and epoch orders. Backends draw nothing, so they can agree."""

import numpy as np

from csens._runtime.compiling import kernel
from csens._runtime.seeds import below, draw_front, stream
from csens.splits import Split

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
def fill_slots(
    split: Split,
    told: np.ndarray,
    scored: np.ndarray,
    first_row: int,
    rows: np.ndarray,
    labels: np.ndarray,
) -> None:
    """List the members' rows, counted from `first_row`, and their labels.

    Training rows get their `told` label [m, N], and validation rows their `scored` label, [m, N] or
    [1, N].
    """
    for m in range(len(rows)):
        for slot in range(split.n_rows[m]):
            row = np.uintp(split.rows[m, slot])
            rows[m, slot] = first_row + row
            labels[m, slot] = (
                told[m, row] if slot < split.n_train[m] else scored[m % len(scored), row]
            )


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
