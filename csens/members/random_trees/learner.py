"""Random trees behind the learner contract. They grow and answer on the CPU."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from csens.data.encoding import RobustEncoder
from csens.members.contract import HELD_OUT_SHARE, Outputs, Query, Sample, Task, outputs_of
from csens.members.random_trees.growing import Growth, Table, grow
from csens.members.random_trees.nodes import Nodes, descend
from csens.members.recipes import RandomTree
from csens.members.trying import try_one_by_one
from csens.runtime import Runtime
from csens.threads import blocks, map_in_threads, shares

ENCODER: type = RobustEncoder
INPUT_DTYPE: type = np.float32

_CUTS_PER_ROOT_OF_INPUTS = 3
_WEIGHT_STEPS = 2**20
_ROWS_WORTH_A_THREAD = 2**11
_DESCENTS_WORTH_A_THREAD = 2**14
_CELLS_IN_CACHE = 2**16


@dataclass(frozen=True)
class RandomTrees:
    nodes: Nodes
    n_classes: int
    held_out: np.ndarray | None = None  # [M, N]. Not stored, as only training rows need it.

    def __len__(self) -> int:
        return len(self.nodes.sizes)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        return outputs_of(self._predict(query, len(self), runtime))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        return self._predict(query, 1, runtime)[0]

    def to(self, device: torch.device) -> Self:
        return self

    def arrays(self) -> dict[str, np.ndarray]:
        return self.nodes._asdict()

    def _predict(self, query: Query, n_totals: int, runtime: Runtime) -> Tensor:
        X, speaks = query.X.cpu().contiguous().numpy(), np.empty((0, 0), bool)
        if (first := query.first_training_row) is not None:
            assert self.held_out is not None
            speaks = np.ascontiguousarray(self.held_out[:, first : first + len(X)])
        out = np.zeros((n_totals, len(X), self.n_classes))
        in_cache = max(1024, _CELLS_IN_CACHE // (X.shape[1] + 2 * self.n_classes))
        for_a_thread = max(-(-len(X) // runtime.n_threads), _DESCENTS_WORTH_A_THREAD // len(self))
        map_in_threads(
            lambda rows: descend(self.nodes, X, speaks, rows.start, rows.stop, out),
            blocks(len(X), min(in_cache, for_a_thread)),
            runtime.n_threads,
        )
        return torch.from_numpy(out).to(runtime.device, runtime.exact_dtype)


def cost(recipes: Sequence[RandomTree], n_members: int) -> float:
    return len(recipes) * n_members


def member_bytes(recipe: RandomTree, sample: Sample) -> int:
    """A label and a held-out flag per row, and two copies of about one node per drawn row."""
    return 3 * len(sample.y) + 24 * min(len(sample.y), recipe.max_rows)


def fit(tasks: Sequence[Task], runtime: Runtime) -> list[RandomTrees]:
    samples = {id(task.sample): task.sample for task in tasks}
    tables = {name: _table(sample) for name, sample in samples.items()}
    held_out = [np.empty(task.labels.shape, bool) for task in tasks]
    pieces = [
        (i, share)
        for i, task in enumerate(tasks)
        for share in shares(
            len(task), runtime.n_threads, _ROWS_WORTH_A_THREAD // len(task.sample.y)
        )
    ]
    done = iter(range(1, len(pieces) + 1))

    def grow_share(piece: tuple[int, slice]) -> Nodes:
        i, share = piece
        task, growth = tasks[i], _growth(tasks[i])
        labels, table = task.labels[share], tables[id(task.sample)]
        room = 2 * growth.n_rows * len(labels)
        fields = [np.empty(room, dtype) for dtype in (np.int32, np.float32, np.int32)]
        sizes = np.empty(len(labels), np.int64)
        nodes = Nodes(fields[0], fields[1], fields[2], sizes)
        grow(table, labels, task.key, share.start, growth, nodes, held_out[i][share])
        runtime.report(next(done) / len(pieces))
        return Nodes._make([*(field[: sizes.sum()].copy() for field in fields), sizes])

    by_task: list[list[Nodes]] = [[] for _ in tasks]
    for (i, _), nodes in zip(
        pieces, map_in_threads(grow_share, pieces, runtime.n_threads), strict=True
    ):
        by_task[i].append(nodes)
    return [
        RandomTrees(_joined(parts), task.sample.n_classes, mask)
        for task, parts, mask in zip(tasks, by_task, held_out, strict=True)
    ]


try_recipes = functools.partial(try_one_by_one, fit)


def join(parts: Sequence[RandomTrees]) -> RandomTrees:
    return RandomTrees(_joined([part.nodes for part in parts]), parts[0].n_classes)


def restore(
    recipe: RandomTree, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
) -> RandomTrees:
    nodes = Nodes(**arrays)
    nodes.check(n_inputs, n_classes)
    return RandomTrees(nodes, n_classes)


def _table(sample: Sample) -> Table:
    weights = np.maximum(1, sample.weights.astype(float) * _WEIGHT_STEPS).astype(np.int64)
    return Table(np.ascontiguousarray(sample.X.T), weights, sample.n_classes)


def _growth(task: Task) -> Growth:
    (n_rows, n_inputs), recipe = task.sample.X.shape, task.recipe
    n_drawn = n_rows if task.bootstrap else n_rows - round(HELD_OUT_SHARE * n_rows)
    n_cuts = recipe.n_cuts or round(_CUTS_PER_ROOT_OF_INPUTS * math.sqrt(n_inputs))
    return Growth(
        int(min(n_drawn, recipe.max_rows)),
        task.bootstrap,
        int(n_cuts),
        int(recipe.min_samples_leaf),
    )


def _joined(parts: Sequence[Nodes]) -> Nodes:
    return Nodes._make(map(np.concatenate, zip(*parts, strict=True)))
