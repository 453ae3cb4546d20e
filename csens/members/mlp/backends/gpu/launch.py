"""Padding, limits and the launch of the Triton kernel."""

import contextlib
from typing import Any

import torch
import triton
from torch import Tensor

from csens.members.mlp.backends.contract import Leg, Stack, StepRule
from csens.members.mlp.backends.gpu.kernel import LOW_SCALE, advance_members
from csens.members.mlp.model import Shape
from csens.runtime import Runtime

OVERRIDE: dict = {}


def obstacle(shape: Shape, rule: StepRule, device: torch.device) -> str | None:
    return None


def configuration(shape: Shape, rule: StepRule) -> dict[str, Any]:
    wide = _padded(shape)
    tile = OVERRIDE.get("TILE", 16 if rule.batch_size <= 16 else 32)
    return {
        "INPUTS": wide.inputs + 1,
        "HIDDEN": wide.hidden,
        "CLASSES": wide.classes,
        "ADAM": rule.adam,
        "TILE": tile,
        "ONE_TILE": rule.batch_size <= tile,
        "num_warps": wide.hidden // 16,
        "num_stages": 1,
    } | OVERRIDE


def epochs_per_leg(n_active: int, n_train: int, shape: Shape, runtime: Runtime) -> int:
    return 10**12 // (max(n_active, 500) * n_train * (shape.n_weights + 1000))


def advance(stack: Stack, leg: Leg, shape: Shape, rule: StepRule, runtime: Runtime) -> None:
    wide = _padded(shape)
    positions = torch.from_numpy(shape.positions_in(wide)).to(runtime.device)
    parts = stack.weights[:, None], stack.best_weights[:, None], stack.moments
    own = torch.cat([part[leg.active] for part in parts], dim=1)
    states = own.new_zeros(*own.shape[:2], wide.n_weights).index_copy_(2, positions, own)
    _, n_epochs, n_order = leg.orders.shape
    on_card = runtime.device.type == "cuda"
    with torch.cuda.device(runtime.device) if on_card else contextlib.nullcontext():
        advance_members[(len(leg.active),)](
            _as_halves(stack.X, wide.inputs), stack.row_weights, stack.row_weights.max(),
            stack.rows, stack.labels, stack.n_train, stack.n_rows, stack.epochs,
            stack.best_loss, stack.best_epoch, states, leg.active, leg.groups, leg.orders, leg.losses,
            shape.classes, stack.rows.shape[1], n_order, n_epochs, leg.first_epoch,
            rule.learning_rate, rule.batch_size, rule.patience, **configuration(shape, rule),
        )  # fmt: skip
    updated = states[..., positions].split([part.shape[1] for part in parts], dim=1)
    for part, values in zip(parts, updated, strict=True):
        part[leg.active] = values


def _padded(shape: Shape) -> Shape:
    """Powers of two from 16, the smallest that `tl.dot` takes. The bias counts as an input."""
    sizes = shape.inputs + 1, shape.hidden, shape.classes
    inputs, hidden, classes = (max(16, triton.next_power_of_2(size)) for size in sizes)
    return Shape(inputs - 1, hidden, classes)


def _as_halves(X: Tensor, inputs: int) -> Tensor:
    """The table as the kernel takes it, [N, 2, inputs + 1], ending in a 1 for the bias."""
    halves = X.new_zeros(len(X), 2, inputs + 1, dtype=torch.float16)
    high, low = halves[..., : X.shape[1]].unbind(1)
    high.copy_(X)
    low.copy_((X - high) * LOW_SCALE.value)
    halves[:, 0, -1] = 1
    return halves
