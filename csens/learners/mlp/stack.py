"""Packing tasks into stacks: the tensors that a backend trains."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from csens._runtime.devices import Runtime
from csens._runtime.seeds import derive
from csens._runtime.threads import blocks, map_in_threads, shares
from csens.learners.base import LABEL_DTYPE, Task
from csens.learners.mlp.backends.contract import Stack, StepRule
from csens.learners.mlp.draws import draw_weights, fill_slots
from csens.learners.mlp.learner import learner_of, shape_of
from csens.learners.mlp.shape import Shape
from csens.learners.tensors import place

# Members × (rows + weights) in one stack. A cell takes 7 to 16 bytes.
_CPU_CELLS = 2**25
_GPU_CELLS = 2**27
_CELLS_WORTH_A_THREAD = 2**18


class Part(NamedTuple):
    """Some of a task's members."""

    task: Task
    members: slice
    out_of_bag: np.ndarray  # [the task's M, N], filled in as its members are packed

    @property
    def size(self) -> int:
        return self.members.stop - self.members.start


def rule_of(task: Task) -> StepRule:
    learner = learner_of(task)
    return StepRule(
        learning_rate=float(learner.learning_rate),
        batch_size=int(learner.batch_size),
        adam=learner.optimizer == "adam",
        patience=int(learner.patience or 2**30),
        cross_entropy=learner.loss == "cross_entropy",
        averaging=bool(learner.averaging),
    )


def divide(
    tasks: Sequence[Task], out_of_bag: Sequence[np.ndarray], shape: Shape, runtime: Runtime
) -> Iterator[list[Part]]:
    """Group the tasks' members, in order, into as few stacks as memory and step rules allow."""
    cells = _CPU_CELLS if runtime.device_type == "cpu" else _GPU_CELLS
    per_member = max(len(task.data.y) for task in tasks) + shape.n_weights
    capacity = max(1, cells // per_member // runtime.n_threads) * runtime.n_threads
    parts: list[Part] = []
    size = 0
    for task, mask in zip(tasks, out_of_bag, strict=True):
        for members in blocks(len(task), capacity):
            part = Part(task, members, mask)
            if parts and (size + part.size > capacity or rule_of(task) != rule_of(parts[0].task)):
                yield parts
                parts, size = [], 0
            parts.append(part)
            size += part.size
    yield parts


def pack(parts: Sequence[Part], shape: Shape, runtime: Runtime) -> Stack:
    """Draw the members' rows and first weights, and put them on the device with their tables."""
    tables = {id(part.task.data): part.task.data for part in parts}
    lengths = [len(data.y) for data in tables.values()]
    first_rows = dict(zip(tables, np.cumsum([0, *lengths]).tolist(), strict=False))
    sizes = [part.size for part in parts]
    rows = np.zeros((sum(sizes), max(lengths)), np.int32)
    labels = np.zeros(rows.shape, LABEL_DTYPE)
    weights = np.zeros((len(rows), shape.n_weights), np.float32)
    n_train, n_rows, hidden, epochs = np.empty((4, len(rows)), np.int32)

    def draw(piece: tuple[Part, slice, int]) -> None:
        (task, members, out_of_bag), share, offset = piece
        own = slice(members.start + share.start, members.start + share.stop)
        stacked = slice(offset + share.start, offset + share.stop)
        learner, told, split = learner_of(task), task.labels[own], task.splits.draw(own)
        scored = learner._held_out_labels(told, task.data.y)
        fill_slots(split, told, scored, first_rows[id(task.data)], rows[stacked], labels[stacked])
        _, n_train[stacked], n_rows[stacked], out_of_bag[own] = split
        hidden[stacked] = learner.hidden
        epochs[stacked] = learner.epochs if task.iterations is None else task.iterations[own]
        positions = shape_of(task).positions_in(shape)
        draw_weights(derive(task.key, "weights"), own.start, positions, weights[stacked])

    smallest = _CELLS_WORTH_A_THREAD // (rows.shape[1] + shape.n_weights)
    pieces = [
        (part, share, offset)
        for part, offset in zip(parts, np.cumsum([0, *sizes]).tolist(), strict=False)
        for share in shares(part.size, runtime.n_threads, smallest)
    ]
    map_in_threads(draw, pieces, runtime.n_threads if len(rows) > smallest else 1)

    X = _join([widen(data.X, shape.inputs) for data in tables.values()])
    row_weights = _join([data.weights for data in tables.values()])
    given = X, row_weights, rows, labels, n_train, n_rows, hidden, epochs
    initial = place(weights, runtime)
    rule = rule_of(parts[0].task)
    n_moments = 3 if rule.averaging else 2 if rule.adam else 0
    return Stack._make([
        *(place(array, runtime) for array in given),
        initial,
        initial.new_zeros(len(rows), n_moments, shape.n_weights),
        torch.full_like(initial, torch.nan),
        initial.new_full((len(rows),), torch.inf),
        torch.zeros(len(rows), dtype=torch.int32, device=runtime.device),
    ])  # fmt: skip


def widen(X: np.ndarray, inputs: int) -> np.ndarray:
    """Pad with columns of zeros. Folds differ in width when one lacks a category."""
    return X if X.shape[1] == inputs else np.pad(X, [(0, 0), (0, inputs - X.shape[1])])


def _join(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
