"""The fused training kernel. The launcher pads every size to a power of two, with zeros.

Activations are held as [units, rows], which lets most results feed the next product without
leaving their registers.
"""

import math

import triton
import triton.language as tl

from csens.members.mlp.backends.contract import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON

Block = tl.tensor
Blocks = tl.tuple

LOW_SCALE = tl.constexpr(2048.0)
_BETA1 = tl.constexpr(ADAM_BETA1)
_BETA2 = tl.constexpr(ADAM_BETA2)
_LOG_BETA1 = tl.constexpr(math.log(ADAM_BETA1))
_LOG_BETA2 = tl.constexpr(math.log(ADAM_BETA2))
_EPSILON = tl.constexpr(ADAM_EPSILON)
_LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def _halves(value: Block) -> Blocks:
    """A float32 block as two float16 blocks, which together keep 22 of its 24 bits."""
    high = value.to(tl.float16)
    return high, ((value - high.to(tl.float32)) * LOW_SCALE).to(tl.float16)


@triton.jit
def _product(a: Blocks, b: Blocks) -> Block:
    """A product of two `_halves`, at tensor-core speed and float32's accuracy. TF32 has 11 bits."""
    cross = tl.dot(a[0], b[1], tl.dot(a[1], b[0]))
    return tl.dot(a[0], b[0], cross * (1 / LOW_SCALE))


@triton.jit
def _transposed(halves: Blocks) -> Blocks:
    return tl.trans(halves[0]), tl.trans(halves[1])


@triton.jit
def _offsets(INPUTS: tl.constexpr, HIDDEN: tl.constexpr, CLASSES: tl.constexpr) -> Blocks:
    """Where w1 [H, I] with its bias, w2 [H, K] and b2 [K] lie in a flat row of weights."""
    i, h, k = tl.arange(0, INPUTS), tl.arange(0, HIDDEN), tl.arange(0, CLASSES)
    return (
        i[None, :] * HIDDEN + h[:, None],
        INPUTS * HIDDEN + h[:, None] * CLASSES + k[None, :],
        (INPUTS + CLASSES) * HIDDEN + k,
    )


@triton.jit
def _load(flat: Block, offsets: Blocks) -> Blocks:
    return tl.load(flat + offsets[0]), tl.load(flat + offsets[1]), tl.load(flat + offsets[2])


@triton.jit
def _store(flat: Block, offsets: Blocks, layers: Blocks) -> None:
    for layer in tl.static_range(3):
        tl.store(flat + offsets[layer], layers[layer])


@triton.jit
def _forward(
    data: Blocks, slots: Block, real: Block, w1: Blocks, w2: Blocks, b2: Block, n_classes: Block
) -> Blocks:
    """Run a tile of slots through the network; `real` tells its rows from padding."""
    X, row_weights, rows, labels = data
    INPUTS: tl.constexpr = w1[0].shape[1]
    row = tl.load(rows + slots).to(tl.int64)
    label = tl.load(labels + slots)
    weight = tl.where(real, tl.load(row_weights + row), 0.0)
    cells = X + row[:, None] * (2 * INPUTS) + tl.arange(0, INPUTS)[None, :]
    x = tl.load(cells), tl.load(cells + INPUTS)

    hidden = 1 - 2 / (1 + tl.exp2(_product(w1, _transposed(x)) * (2 * _LOG2_E)))
    split = _halves(hidden)
    k = tl.arange(0, b2.shape[0])
    logits = _product(_transposed(split), w2) + tl.where(k < n_classes, b2, -float("inf"))[None, :]
    shares = tl.exp2((logits - tl.max(logits, axis=1)[:, None]) * _LOG2_E)
    proba = shares * (1 / tl.sum(shares, axis=1))[:, None]
    error = tl.where(k[None, :] == label[:, None], proba - 1, proba)
    return x, hidden, split, proba, error, weight[:, None]


@triton.jit
def _adam(
    weight: Block, mean: Block, square: Block, gradient: Block, learning_rate: Block, step: Block
) -> Blocks:
    mean = _BETA1 * mean + (1 - _BETA1) * gradient
    square = _BETA2 * square + (1 - _BETA2) * gradient * gradient
    spread = tl.sqrt(square * (1 / (1 - tl.exp(step * _LOG_BETA2))))
    rate = learning_rate / (1 - tl.exp(step * _LOG_BETA1))
    return weight - rate * mean / (spread + _EPSILON), mean, square


@triton.jit(
    do_not_specialize=[
        "n_classes", "n_slots", "n_order", "n_epochs", "first_epoch", "batch_size", "patience",
    ]
)  # fmt: skip
def advance_members(
    X: Block, row_weights: Block, heaviest: Block, rows: Block, labels: Block,
    n_trains: Block, n_rows: Block, epochs: Block, best_losses: Block, best_epochs: Block,
    states: Block, active: Block, groups: Block, orders: Block, losses: Block,
    n_classes: Block, n_slots: Block, n_order: Block, n_epochs: Block, first_epoch: Block,
    learning_rate: Block, batch_size: Block, patience: Block,
    INPUTS: tl.constexpr, HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
    ADAM: tl.constexpr, TILE: tl.constexpr, ONE_TILE: tl.constexpr,
) -> None:  # fmt: skip
    """`states` [A, 2 or 4, P] has each active member's weights, best weights and moments."""
    SIZE: tl.constexpr = (INPUTS + CLASSES) * HIDDEN + CLASSES
    state = states + tl.program_id(0).to(tl.int64) * (SIZE * (4 if ADAM else 2))
    m = tl.load(active + tl.program_id(0)).to(tl.int64)
    data = (X, row_weights, rows + m * n_slots, labels + m * n_slots)
    orders += tl.load(groups + m).to(tl.int64) * n_epochs * n_order
    losses += m * n_epochs * 2
    n_train, n_own = tl.load(n_trains + m), tl.load(n_rows + m)
    best_loss, best_epoch = tl.load(best_losses + m), tl.load(best_epochs + m)
    last_epoch = tl.minimum(tl.load(epochs + m), first_epoch + n_epochs)
    lanes = tl.arange(0, TILE)
    # Gradients are taken in this unit, so that a heavy row cannot overflow float16.
    unit = tl.maximum(tl.load(heaviest) / 64, 1.0)

    offsets = _offsets(INPUTS, HIDDEN, CLASSES)
    w1, w2, b2 = _load(state, offsets)
    if ADAM:
        m1, m2, mb = _load(state + 2 * SIZE, offsets)
        v1, v2, vb = _load(state + 3 * SIZE, offsets)

    epoch = first_epoch
    while epoch < tl.minimum(last_epoch, best_epoch + patience):
        squares = tl.zeros((TILE, CLASSES), tl.float32)
        for start in range(0, n_train, batch_size):
            stop = tl.minimum(start + batch_size, n_train)
            first, second = _halves(w1), _halves(w2)
            g1, g2, gb = tl.zeros_like(w1), tl.zeros_like(w2), tl.zeros_like(b2)
            for tile in range(1 if ONE_TILE else tl.cdiv(stop - start, TILE)):
                places = start + tile * TILE + lanes
                slots = tl.load(orders + tl.minimum(places, stop - 1))
                x, hidden, split, proba, error, weight = _forward(
                    data, slots, places < stop, first, second, b2, n_classes
                )
                squares += weight * error * error
                delta = (
                    weight * (1 / unit) * proba * (error - tl.sum(error * proba, axis=1)[:, None])
                )
                deltas = _halves(delta)
                back = _product(second, _transposed(deltas)) * (1 - hidden * hidden)
                d1, d2, db = _product(_halves(back), x), _product(split, deltas), tl.sum(delta, 0)
                g1, g2, gb = (d1, d2, db) if ONE_TILE else (g1 + d1, g2 + d2, gb + db)
            if ADAM:
                step = epoch.to(tl.float32) * tl.cdiv(n_train, batch_size) + start // batch_size + 1
                w1, m1, v1 = _adam(w1, m1, v1, unit * g1, learning_rate, step)
                w2, m2, v2 = _adam(w2, m2, v2, unit * g2, learning_rate, step)
                b2, mb, vb = _adam(b2, mb, vb, unit * gb, learning_rate, step)
            else:
                w1 -= learning_rate * unit * g1
                w2 -= learning_rate * unit * g2
                b2 -= learning_rate * unit * gb
        tl.store(losses, tl.sum(squares) / n_train / n_classes)

        squares = tl.zeros((TILE, CLASSES), tl.float32)
        first, second = _halves(w1), _halves(w2)
        for start in range(n_train, n_own, TILE):
            slots = tl.minimum(start + lanes, n_own - 1)
            _, _, _, _, error, weight = _forward(
                data, slots, start + lanes < n_own, first, second, b2, n_classes
            )
            squares += weight * error * error
        loss = tl.sum(squares) / (n_own - n_train) / n_classes
        tl.store(losses + 1, loss)

        epoch += 1
        orders += n_order
        losses += 2
        if (loss < best_loss) | (n_own == n_train):
            best_loss, best_epoch = loss, epoch
            _store(state + SIZE, offsets, (w1, w2, b2))

    tl.store(best_losses + m, best_loss)
    tl.store(best_epochs + m, best_epoch)
    _store(state, offsets, (w1, w2, b2))
    if ADAM:
        _store(state + 2 * SIZE, offsets, (m1, m2, mb))
        _store(state + 3 * SIZE, offsets, (v1, v2, vb))
