"""The torch backend: batched autograd on any device. The other backends must agree with it."""

import numpy as np
import torch
from torch import Tensor

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks
from csens.learners.mlp.backends.contract import (
    ADAM_BETA1,
    ADAM_BETA2,
    ADAM_EPSILON,
    AVERAGING,
    EpochChunk,
    Stack,
    StepRule,
)
from csens.learners.mlp.model import forward, logits
from csens.learners.mlp.shape import Shape
from csens.learners.tensors import exact_dtype, place, torch_threads

_ROWS_PER_CHUNK = 8192


def epochs_per_chunk(n_active: int, n_train: int, shape: Shape, runtime: Runtime) -> int:
    # Short, because a member that stops costs time until its chunk ends.
    return min(10, _ROWS_PER_CHUNK // n_train)


def advance(
    stack: Stack, chunk: EpochChunk, shape: Shape, rule: StepRule, runtime: Runtime
) -> None:
    active = chunk.active.long()
    own = Stack(stack.X, stack.row_weights, *(field[active] for field in stack[2:]))
    groups, n_validation = chunk.groups[active].long(), chunk.most_validation_rows
    with torch_threads(runtime.n_threads):
        for offset, orders in enumerate(chunk.orders.unbind(1)):
            epoch = chunk.first_epoch + offset
            running = epoch < torch.minimum(own.epochs, own.best_epoch + rule.patience)
            training = _train_epoch(own, orders[groups].long(), running, epoch, shape, rule)
            latest = own.moments[:, -1] if rule.averaging else own.weights
            validation = _validate(own, latest, n_validation, shape, rule, runtime)
            better = running & ((validation < own.best_loss) | (own.n_train == own.n_rows))
            own.best_weights.copy_(latest.where(better[:, None], own.best_weights))
            own.best_loss.copy_(validation.where(better, own.best_loss))
            own.best_epoch.masked_fill_(better, epoch + 1)
            losses = torch.stack([training, validation], dim=1)
            chunk.losses[active, offset] = losses.where(running[:, None], torch.nan)
    for name in ("weights", "moments", "best_weights", "best_loss", "best_epoch"):
        getattr(stack, name)[active] = getattr(own, name)


def predict(
    weights: np.ndarray,
    shape: Shape,
    X: np.ndarray,
    mask: np.ndarray | None,
    summed: bool,
    runtime: Runtime,
) -> np.ndarray:
    chosen = None if mask is None else place(mask, runtime)
    with torch_threads(runtime.n_threads):
        proba = predict_on_device(
            place(weights, runtime), shape, place(X, runtime), chosen, summed, runtime
        )
    return proba.cpu().numpy().astype(float, copy=False)


def predict_on_device(
    weights: Tensor, shape: Shape, X: Tensor, mask: Tensor | None, summed: bool, runtime: Runtime
) -> Tensor:
    parts = []
    for rows in blocks(len(X), runtime.block_cells // (len(weights) * max(shape))):
        proba = forward(X[rows], *shape.split(weights))
        if mask is not None:
            proba = proba * mask[:, rows, None]
        exact = exact_dtype(runtime)
        parts.append(proba.sum(0, keepdim=True, dtype=exact) if summed else proba.to(exact))
    return torch.cat(parts, dim=1)


def _train_epoch(
    own: Stack, slots: Tensor, running: Tensor, epoch: int, shape: Shape, rule: StepRule
) -> Tensor:
    counts = torch.arange(slots.shape[1], device=slots.device) < own.n_train[:, None]
    earlier_steps = epoch * -(-own.n_train.long() // rule.batch_size)
    total = torch.zeros_like(own.best_loss)
    for step, batch in enumerate(blocks(slots.shape[1], rule.batch_size), start=1):
        weights = own.weights.detach().requires_grad_()
        with torch.enable_grad():
            errors = _losses(own, weights, slots[:, batch], counts[:, batch], shape, rule)
            factor = 1 if rule.cross_entropy else shape.classes / 2
            (change,) = torch.autograd.grad(errors.sum() * factor, weights)
        total += errors.detach()
        steps = (running & counts[:, batch.start])[:, None]  # Shorter lists run out of rows first.
        if rule.adam:
            change = _adam(own.moments, change, steps, (earlier_steps + step)[:, None])
        own.weights.sub_(change.where(steps, 0), alpha=rule.learning_rate)
        if rule.averaging:
            share = steps * AVERAGING / (earlier_steps + step + AVERAGING - 1)[:, None]
            own.moments[:, -1].lerp_(own.weights, share)
    return total / own.n_train


def _adam(moments: Tensor, gradient: Tensor, steps: Tensor, step: Tensor) -> Tensor:
    mean, square = moments[:, :2].unbind(1)
    mean.copy_(mean.lerp(gradient, 1 - ADAM_BETA1).where(steps, mean))
    square.copy_(square.lerp(gradient.square(), 1 - ADAM_BETA2).where(steps, square))
    spread = (square / (1 - ADAM_BETA2**step)).sqrt()
    return mean / (1 - ADAM_BETA1**step) / (spread + ADAM_EPSILON)


def _validate(
    own: Stack, weights: Tensor, most_rows: int, shape: Shape, rule: StepRule, runtime: Runtime
) -> Tensor:
    total = torch.zeros_like(own.best_loss)
    for block in blocks(most_rows, runtime.block_cells // (len(own.rows) * max(shape))):
        slots = own.n_train[:, None] + torch.arange(block.start, block.stop, device=total.device)
        counts = slots < own.n_rows[:, None]
        total += _losses(own, weights, slots.long() * counts, counts, shape, rule)
    return total / (own.n_rows - own.n_train)


def _losses(
    own: Stack, weights: Tensor, slots: Tensor, counts: Tensor, shape: Shape, rule: StepRule
) -> Tensor:
    """Each member's weighted sum of losses over the slots [M, B] that count."""
    rows = own.rows.gather(1, slots)
    classes = torch.arange(shape.classes, device=slots.device)
    targets = own.labels.gather(1, slots)[..., None] == classes
    scores = logits(own.X[rows], *shape.split(weights))
    if rule.cross_entropy:
        errors = -(scores.log_softmax(dim=-1) * targets).sum(dim=-1)
    else:
        errors = (scores.softmax(dim=-1) - targets.float()).square().mean(dim=-1)
    return (errors * own.row_weights[rows] * counts).sum(dim=1)
