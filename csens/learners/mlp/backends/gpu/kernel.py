"""The fused training kernel. The launcher pads every size with zeros.

Activations are held as [units, rows], which lets most results feed the next product without
leaving their registers.
"""

import math
from typing import TypeAlias

import triton
import triton.language as tl

from csens.learners.mlp.backends.contract import ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON

Block: TypeAlias = tl.tensor
Blocks: TypeAlias = tl.tuple

STRIP = tl.constexpr(16)
"""Inputs come in strips of this many, which wastes less than rounding up to a power of two."""
LOW_SCALE = tl.constexpr(2048.0)
_BETA1 = tl.constexpr(ADAM_BETA1)
_BETA2 = tl.constexpr(ADAM_BETA2)
_LOG_BETA1 = tl.constexpr(math.log(ADAM_BETA1))
_LOG_BETA2 = tl.constexpr(math.log(ADAM_BETA2))
_EPSILON = tl.constexpr(ADAM_EPSILON)
_LOG2_E = tl.constexpr(math.log2(math.e))


@triton.jit
def _halves(value: Block) -> Blocks:
    """A float32 block as two float16 blocks, which keep 22 of its 24 bits. TF32 keeps 11."""
    high = value.to(tl.float16)
    return high, ((value - high.to(tl.float32)) * LOW_SCALE).to(tl.float16)


@triton.jit
def _products(left: Blocks, right: Blocks) -> Block:
    """The sum of left[i] @ right[i] for `_halves`, at tensor-core speed and float32's accuracy."""
    total = tl.zeros((left[0][0].shape[0], right[0][0].shape[1]), tl.float32)
    cross = tl.zeros_like(total)
    for i in tl.static_range(len(left)):
        cross = tl.dot(left[i][0], right[i][1], tl.dot(left[i][1], right[i][0], cross))
        if len(left) > 1:
            total = tl.dot(left[i][0], right[i][0], total)
    if len(left) > 1:
        return total + cross * (1 / LOW_SCALE)
    else:
        return tl.dot(left[0][0], right[0][0], cross * (1 / LOW_SCALE))


@triton.jit
def _product(a: Blocks, b: Blocks) -> Block:
    return _products((a,), (b,))


@triton.jit
def _transposed(halves: Blocks) -> Blocks:
    return tl.trans(halves[0]), tl.trans(halves[1])


@triton.jit
def _offsets(INPUTS: tl.constexpr, HIDDEN: tl.constexpr, CLASSES: tl.constexpr) -> Blocks:
    """Where the parts lie in a flat row of weights: b2 [K], w2 [H, K], then w1's [H, STRIP]."""
    i, h, k = tl.arange(0, STRIP), tl.arange(0, HIDDEN)[:, None], tl.arange(0, CLASSES)
    parts: tl.tuple = (INPUTS + CLASSES) * HIDDEN + k, INPUTS * HIDDEN + h * CLASSES + k[None, :]
    for start in tl.static_range(0, INPUTS, STRIP):
        parts += ((start + i[None, :]) * HIDDEN + h,)
    return parts


@triton.jit
def _store(flat: Block, offsets: Blocks, parts: Blocks) -> None:
    for i in tl.static_range(len(parts)):
        tl.store(flat + offsets[i], parts[i])


@triton.jit
def _forward(data: Blocks, slots: Block, real: Block, parts: Blocks, n_classes: Block) -> Blocks:
    """Run a tile of slots through the network; `real` tells its rows from padding."""
    X, row_weights, rows, labels = data
    INPUTS: tl.constexpr = (len(parts) - 2) * STRIP
    row = tl.load(rows + slots).to(tl.int64)
    label = tl.load(labels + slots)
    weight = tl.where(real, tl.load(row_weights + row), 0.0)
    cells = X + row[:, None] * (2 * INPUTS) + tl.arange(0, STRIP)[None, :]
    x: tl.tuple = ()
    for start in tl.static_range(0, INPUTS, STRIP):
        x += ((tl.load(cells + start), tl.load(cells + INPUTS + start)),)

    net = _products([_halves(strip) for strip in parts[2:]], [_transposed(strip) for strip in x])
    hidden = 1 - 2 / (1 + tl.exp2(net * (2 * _LOG2_E)))
    k = tl.arange(0, parts[0].shape[0])
    bias = tl.where(k < n_classes, parts[0], -float("inf"))
    logits = _product(_transposed(_halves(hidden)), _halves(parts[1])) + bias[None, :]
    shares = tl.exp2((logits - tl.max(logits, axis=1)[:, None]) * _LOG2_E)
    proba = shares * (1 / tl.sum(shares, axis=1))[:, None]
    error = tl.where(k[None, :] == label[:, None], proba - 1, proba)
    return x, hidden, proba, error, weight[:, None]


@triton.jit
def _gradient(x: Blocks, hidden: Block, delta: Block, w2: Block) -> Blocks:
    """Back from the logits' `delta` [rows, K] to each part."""
    deltas = _halves(delta)
    back = _halves(_product(_halves(w2), _transposed(deltas)) * (1 - hidden * hidden))
    parts: tl.tuple = tl.sum(delta, axis=0), _product(_halves(hidden), deltas)
    for i in tl.static_range(len(x)):
        parts += (_product(back, x[i]),)
    return parts


@triton.jit
def _sum(left: Blocks, right: Blocks, factor: Block) -> Blocks:
    parts: tl.tuple = ()
    for i in tl.static_range(len(left)):
        parts += (left[i] + factor * right[i],)
    return parts


@triton.jit
def _adam(
    moments: Block, offsets: Blocks, size: tl.constexpr, gradient: Blocks, unit: Block, step: Block
) -> Blocks:
    """Adam's direction. The moments stay in the cache, as registers cannot hold them too."""
    unbias1, unbias2 = 1 / (1 - tl.exp(step * _LOG_BETA1)), 1 / (1 - tl.exp(step * _LOG_BETA2))
    parts: tl.tuple = ()
    for i in tl.static_range(len(gradient)):
        cells, slope = moments + offsets[i], unit * gradient[i]
        mean = _BETA1 * tl.load(cells) + (1 - _BETA1) * slope
        square = _BETA2 * tl.load(cells + size) + (1 - _BETA2) * slope * slope
        tl.debug_barrier()  # Several threads may read a cell that one of them writes.
        tl.store(cells, mean)
        tl.store(cells + size, square)
        parts += (mean * unbias1 / (tl.sqrt(square * unbias2) + _EPSILON),)
    return parts


@triton.jit(
    do_not_specialize=[
        "n_classes", "n_slots", "n_order", "n_epochs", "first_epoch", "batch_size", "patience",
    ]
)  # fmt: skip
def advance_members(
    X: Block, row_weights: Block, heaviest: Block, rows: Block, labels: Block,
    n_trains: Block, n_rows: Block, epochs: Block, best_losses: Block, best_epochs: Block,
    states: Block, groups: Block, orders: Block, losses: Block,
    n_classes: Block, n_slots: Block, n_order: Block, n_epochs: Block, first_epoch: Block,
    learning_rate: Block, batch_size: Block, patience: Block,
    INPUTS: tl.constexpr, HIDDEN: tl.constexpr, CLASSES: tl.constexpr,
    ADAM: tl.constexpr, TILE: tl.constexpr, ONE_TILE: tl.constexpr,
) -> None:  # fmt: skip
    """`states` [M, 2 or 4, P] has weights, best weights and moments. Stopped members exit."""
    SIZE: tl.constexpr = (INPUTS + CLASSES) * HIDDEN + CLASSES
    m = tl.program_id(0).to(tl.int64)
    state = states + m * (SIZE * (4 if ADAM else 2))
    data = (X, row_weights, rows + m * n_slots, labels + m * n_slots)
    n_train, n_own = tl.load(n_trains + m), tl.load(n_rows + m)
    best_loss, best_epoch = tl.load(best_losses + m), tl.load(best_epochs + m)
    last_epoch = tl.minimum(tl.load(epochs + m), first_epoch + n_epochs)
    lanes = tl.arange(0, TILE)
    # Gradients are taken in this unit, so that a heavy row cannot overflow float16.
    unit = tl.maximum(tl.load(heaviest) / 64, 1.0)

    offsets = _offsets(INPUTS, HIDDEN, CLASSES)
    weights = [tl.load(state + cells) for cells in offsets]

    epoch = first_epoch
    while epoch < tl.minimum(last_epoch, best_epoch + patience):
        order = orders + (tl.load(groups + m) * n_epochs + epoch - first_epoch) * n_order
        squares = tl.zeros((TILE,), tl.float32)
        for start in range(0, n_train, batch_size):
            stop = tl.minimum(start + batch_size, n_train)
            gradient = [tl.zeros_like(part) for part in weights]
            for tile in range(1 if ONE_TILE else tl.cdiv(stop - start, TILE)):
                places = start + tile * TILE + lanes
                slots = tl.load(order + tl.minimum(places, stop - 1))
                x, hidden, proba, error, weight = _forward(
                    data, slots, places < stop, weights, n_classes
                )
                squares += tl.sum(weight * error * error, axis=1)
                delta = weight * (1 / unit) * proba * (error - tl.sum(error * proba, 1)[:, None])
                own = _gradient(x, hidden, delta, weights[1])
                gradient = own if ONE_TILE else _sum(gradient, own, 1.0)
            if ADAM:
                step = epoch.to(tl.float32) * tl.cdiv(n_train, batch_size) + start // batch_size + 1
                change = _adam(state + 2 * SIZE, offsets, SIZE, gradient, unit, step)
                weights = _sum(weights, change, -learning_rate)
            else:
                weights = _sum(weights, gradient, -learning_rate * unit)
        history = losses + (m * n_epochs + epoch - first_epoch) * 2
        tl.store(history, tl.sum(squares) / n_train / n_classes)

        squares = tl.zeros((TILE,), tl.float32)
        for start in range(n_train, n_own, TILE):
            slots = tl.minimum(start + lanes, n_own - 1)
            _, _, _, error, weight = _forward(
                data, slots, start + lanes < n_own, weights, n_classes
            )
            squares += tl.sum(weight * error * error, axis=1)
        loss = tl.sum(squares) / (n_own - n_train) / n_classes
        tl.store(history + 1, loss)

        epoch += 1
        if (loss < best_loss) | (n_own == n_train):
            best_loss, best_epoch = loss, epoch
            _store(state + SIZE, offsets, weights)

    tl.store(best_losses + m, best_loss)
    tl.store(best_epochs + m, best_epoch)
    _store(state, offsets, weights)
