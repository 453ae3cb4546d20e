"""The one training driver: stopping, history, progress and divergence, for every backend."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from csens.errors import DivergenceError
from csens.members.contract import Task
from csens.members.mlp.backends.choice import training_backend
from csens.members.mlp.backends.contract import Leg, Stack, StepRule
from csens.members.mlp.draws import draw_orders
from csens.members.mlp.model import Shape
from csens.members.mlp.stack import divide, pack, rule_of, shape_of
from csens.runtime import Runtime

# Inputs are standardised and units saturate near 10, so no sound weight comes close.
_LARGEST_SOUND_WEIGHT = 1e6
_MOST_CELLS_PER_LEG = 2**23


class Trained(NamedTuple):
    """All tasks' members, in order."""

    shape: Shape  # Wide enough for every task.
    weights: Tensor  # [checkpoints + 1, M, P]: the best up to each checkpoint, then the last
    best_epoch: np.ndarray  # [M], counted from 1
    losses: np.ndarray  # [M, epochs run, 2], training then validation; NaN once stopped
    held_out: list[np.ndarray]  # For each task, [its M, its N]


def train(tasks: Sequence[Task], checkpoints: Sequence[int], runtime: Runtime) -> Trained:
    """Train every member up to the last of the rising `checkpoints`, or until it stops."""
    shape = Shape(*map(max, zip(*map(shape_of, tasks), strict=True)))
    held_out = [np.empty(task.labels.shape, bool) for task in tasks]
    n_members = sum(map(len, tasks))
    weights = torch.empty(
        len(checkpoints) + 1, n_members, shape.n_weights, dtype=torch.float32, device=runtime.device
    )
    best_epochs, losses = [], []
    done = 0
    for parts in divide(tasks, held_out, shape, runtime):
        size = sum(part.size for part in parts)
        stage = runtime.stage(done / n_members, (done + size) / n_members)
        run = _Run(pack(parts, shape, runtime), shape, rule_of(parts[0].task.recipe), stage)
        own = weights[:, done : done + size]
        for i, epoch in enumerate(checkpoints):
            own[i] = run.best_by(epoch)
        own[-1] = run.last()
        best_epochs.append(run.best_epoch)
        losses.append(torch.cat(run.losses, dim=1).cpu().numpy())
        done += size
        del run  # Frees this stack before the next is packed.
    best_epoch, history = np.concatenate(best_epochs), join_histories(losses)
    return Trained(shape, weights, best_epoch, history, held_out)


def join_histories(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Stack losses [m, epochs, 2] that ran for different numbers of epochs."""
    longest = max(part.shape[1] for part in parts)
    gaps = ([(0, 0), (0, longest - part.shape[1]), (0, 0)] for part in parts)
    return np.concatenate(
        [np.pad(part, gap, constant_values=np.nan) for part, gap in zip(parts, gaps, strict=True)]
    )


class _Run:
    """One stack in training. The host waits for the device once per leg of many epochs."""

    def __init__(self, stack: Stack, shape: Shape, rule: StepRule, runtime: Runtime) -> None:
        self.stack, self.shape, self.rule, self.runtime = stack, shape, rule, runtime
        self.backend = training_backend(shape, runtime)
        self.lengths, groups = np.unique(stack.n_train.cpu().numpy(), return_inverse=True)
        self.groups = groups.astype(np.int32)
        self.limit = stack.epochs.cpu().numpy()
        self.best_epoch = np.zeros_like(self.limit)
        self.epoch = 0
        self.losses: list[Tensor] = []

    def best_by(self, epoch: int) -> Tensor:
        """Train up to `epoch`, and return each member's best weights so far."""
        while self.epoch < epoch and len(active := self._active()):
            self._advance(active, min(epoch, int(self.limit[active].max())))
            remaining = (self.limit[self._active()] - self.epoch).sum()
            self.runtime.report(1 - remaining / self.limit.sum())
            if self.runtime.is_late():
                break
        best = self.stack.best_weights
        if diverged := len(best) - int(_is_sound(best).sum()):
            raise DivergenceError(
                f"Training diverged in {diverged} of {len(best)} members; "
                f"lower base.learning_rate from {self.rule.learning_rate:g}."
            )
        return best

    def last(self) -> Tensor:
        """The latest weights, or the best of a member that blew up after reaching them."""
        latest, sound = self.stack.weights, _is_sound(self.stack.weights)
        return latest if sound.all() else latest.where(sound, self.stack.best_weights)

    def _active(self) -> np.ndarray:
        deadline = np.minimum(self.limit, self.best_epoch + self.rule.patience)
        return np.flatnonzero(deadline > self.epoch).astype(np.int32)

    def _advance(self, active: np.ndarray, horizon: int) -> None:
        n_members, n_slots = len(self.limit), int(self.lengths.max())
        affordable = self.backend.epochs_per_leg(len(active), n_slots, self.shape, self.runtime)
        storable = _MOST_CELLS_PER_LEG // (len(self.lengths) * n_slots + n_members)
        n_epochs = max(1, min(horizon - self.epoch, affordable, storable))
        orders = np.zeros((len(self.lengths), n_epochs, n_slots), np.int32)
        draw_orders(self.lengths.astype(np.int64), self.epoch, orders)

        place = self.runtime.place
        losses = self.stack.weights.new_full((n_members, n_epochs, 2), torch.nan)
        leg = Leg(place(active), place(self.groups), place(orders), losses, self.epoch)
        self.backend.advance(self.stack, leg, self.shape, self.rule, self.runtime)
        self.best_epoch = self.stack.best_epoch.cpu().numpy()
        last_run = np.minimum(self.limit, self.best_epoch + self.rule.patience).max()
        self.losses.append(leg.losses[:, : min(n_epochs, last_run - self.epoch)])
        self.epoch += n_epochs


def _is_sound(weights: Tensor) -> Tensor:
    lowest, highest = (extreme(weights, 1, True) for extreme in (torch.amin, torch.amax))
    return torch.maximum(-lowest, highest) < _LARGEST_SOUND_WEIGHT
