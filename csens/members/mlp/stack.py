"""Packing tasks into stacks: the tensors that a backend trains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from csens.members.contract import HELD_OUT_SHARE, LABEL_DTYPE, Task
from csens.members.mlp.backends.contract import Stack, StepRule
from csens.members.mlp.draws import draw_bootstraps, draw_splits, draw_weights
from csens.members.mlp.model import Shape
from csens.members.recipes import MLP
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks, map_in_threads, shares

# Members × (rows + weights) in one stack. A cell takes 7 to 16 bytes.
_CPU_CELLS = 2**25
_GPU_CELLS = 2**27
_CELLS_WORTH_A_THREAD = 2**18


class Part(NamedTuple):
    """Some of a task's members."""

    task: Task
    members: slice
    held_out: np.ndarray  # [the task's M, N], filled in as its members are packed

    @property
    def size(self) -> int:
        return self.members.stop - self.members.start


def shape_of(task: Task) -> Shape:
    return Shape(task.sample.X.shape[1], int(task.recipe.hidden), task.sample.n_classes)


def rule_of(recipe: MLP) -> StepRule:
    return StepRule(
        learning_rate=float(recipe.learning_rate),
        batch_size=int(recipe.batch_size),
        adam=recipe.optimizer == "adam",
        patience=int(recipe.patience or 2**30),
    )


def divide(
    tasks: Sequence[Task], held_out: Sequence[np.ndarray], shape: Shape, runtime: Runtime
) -> Iterator[list[Part]]:
    """Group the tasks' members, in order, into as few stacks as memory and step rules allow."""
    cells = _CPU_CELLS if runtime.device.type == "cpu" else _GPU_CELLS
    per_member = max(len(task.sample.y) for task in tasks) + shape.n_weights
    capacity = max(1, cells // per_member // runtime.n_threads) * runtime.n_threads
    parts: list[Part] = []
    size = 0
    for task, mask in zip(tasks, held_out, strict=True):
        for members in blocks(len(task), capacity):
            part = Part(task, members, mask)
            if parts and (
                size + part.size > capacity or rule_of(task.recipe) != rule_of(parts[0].task.recipe)
            ):
                yield parts
                parts, size = [], 0
            parts.append(part)
            size += part.size
    yield parts


def pack(parts: Sequence[Part], shape: Shape, runtime: Runtime) -> Stack:
    """Draw the members' splits and first weights, and put them on the device with their tables."""
    samples = {id(part.task.sample): part.task.sample for part in parts}
    lengths = [len(sample.y) for sample in samples.values()]
    first_rows = dict(zip(samples, np.cumsum([0, *lengths]).tolist(), strict=False))
    sizes = [part.size for part in parts]
    rows = np.zeros((sum(sizes), max(lengths)), np.int32)
    labels = np.zeros(rows.shape, LABEL_DTYPE)
    weights = np.zeros((len(rows), shape.n_weights), np.float32)

    def draw(piece: tuple[Part, slice, int]) -> None:
        (task, members, held_out), share, offset = piece
        own = slice(members.start + share.start, members.start + share.stop)
        stacked = slice(offset + share.start, offset + share.stop)
        sample, told = task.sample, task.labels[own]
        scored = told if task.recipe.validation_labels == "switched" else sample.y[None]
        lists = (
            _n_train(task),
            first_rows[id(sample)],
            rows[stacked],
            labels[stacked],
            held_out[own],
        )
        draw_splits(derive(task.key, "split"), own.start, told, scored, sample.n_classes, *lists)
        if task.bootstrap:
            draw_bootstraps(derive(task.key, "bootstrap"), own.start, *lists)
        positions = shape_of(task).positions_in(shape)
        draw_weights(derive(task.key, "weights"), own.start, positions, weights[stacked])

    smallest = _CELLS_WORTH_A_THREAD // (rows.shape[1] + shape.n_weights)
    pieces = [
        (part, share, offset)
        for part, offset in zip(parts, np.cumsum([0, *sizes]).tolist(), strict=False)
        for share in shares(part.size, runtime.n_threads, smallest)
    ]
    map_in_threads(draw, pieces, runtime.n_threads if len(rows) > smallest else 1)

    place = runtime.place

    def per_member(values: list[int]) -> torch.Tensor:
        return place(np.repeat(values, sizes).astype(np.int32))

    tasks = [part.task for part in parts]
    initial = place(weights)
    n_moments = 2 if rule_of(tasks[0].recipe).adam else 0
    return Stack(
        X=place(_join([widen(sample.X, shape.inputs) for sample in samples.values()])),
        row_weights=place(_join([sample.weights for sample in samples.values()])),
        rows=place(rows),
        labels=place(labels),
        n_train=per_member([_n_train(task) for task in tasks]),
        n_rows=per_member([len(task.sample.y) for task in tasks]),
        hidden=per_member([task.recipe.hidden for task in tasks]),
        epochs=per_member([task.recipe.epochs for task in tasks]),
        weights=initial,
        moments=initial.new_zeros(len(rows), n_moments, shape.n_weights),
        best_weights=torch.full_like(initial, torch.nan),
        best_loss=initial.new_full((len(rows),), torch.inf),
        best_epoch=torch.zeros(len(rows), dtype=torch.int32, device=runtime.device),
    )


def widen(X: np.ndarray, inputs: int) -> np.ndarray:
    """Pad with columns of zeros. Folds differ in width when one lacks a category."""
    return X if X.shape[1] == inputs else np.pad(X, [(0, 0), (0, inputs - X.shape[1])])


def _n_train(task: Task) -> int:
    n_rows = len(task.sample.y)
    return n_rows - round(HELD_OUT_SHARE * n_rows) if task.recipe.early_stopping else n_rows


def _join(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
