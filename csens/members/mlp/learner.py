"""MLP members behind the learner contract."""

import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from csens.data.encoding import Encoder
from csens.members.contract import Outputs, Query, Sample, Task, outputs_of
from csens.members.mlp.backends.choice import predicting_backend
from csens.members.mlp.model import Shape, StackedMLP
from csens.members.mlp.stack import shape_of
from csens.members.mlp.training import join_histories, train
from csens.members.recipes import MLP
from csens.runtime import Runtime, torch_threads

ENCODER: type = Encoder
INPUT_DTYPE: type = np.float32


class Judges(NamedTuple):
    """What answers for the training rows.

    A member's held-out rows chose its best weights, which therefore flatter them. They have next
    to no say in its last weights.
    """

    last_weights: Tensor  # [M, P]
    held_out: Tensor  # [M, N]


@dataclass(frozen=True)
class MLPMembers:
    network: StackedMLP
    best_epoch: np.ndarray  # [M]
    losses: np.ndarray  # [M, epochs run, 2]
    judges: Judges | None = None  # Not stored, as only training rows need them.

    @property
    def n_classes(self) -> int:
        return self.network.shape.classes

    def __len__(self) -> int:
        return len(self.best_epoch)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        return outputs_of(self._predict(query, runtime, summed=False))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        return self._predict(query, runtime, summed=True)[0]

    def to(self, device: torch.device) -> "MLPMembers":
        if self.network.w1.device == device:
            return self
        network = StackedMLP(*(layer.to(device) for layer in self.network.parameters()))
        judges = self.judges and Judges(*(tensor.to(device) for tensor in self.judges))
        return replace(self, network=network, judges=judges)

    def arrays(self) -> dict[str, np.ndarray]:
        layers = {name: layer.cpu().numpy() for name, layer in self.network.state_dict().items()}
        return layers | {"best_epoch": self.best_epoch, "losses": self.losses}

    def _predict(self, query: Query, runtime: Runtime, summed: bool) -> Tensor:
        if (first := query.first_training_row) is None:
            with torch_threads(1):
                weights, speaks = self.network.flat(), None
        else:
            assert self.judges is not None
            weights, held_out = self.judges
            speaks = held_out[:, first : first + len(query)]
        predict = predicting_backend(runtime).predict
        return predict(weights, self.network.shape, query.X, speaks, summed, runtime)


def cost(recipes: Sequence[MLP], n_members: int) -> float:
    return n_members * len({astuple(replace(recipe, epochs=1)) for recipe in recipes})


def member_bytes(recipe: MLP, sample: Sample) -> int:
    """A label and a held-out flag per row, and a few copies of the weights."""
    shape = Shape(sample.X.shape[1], int(recipe.hidden), sample.n_classes)
    return 3 * len(sample.y) + 12 * shape.n_weights


def fit(tasks: Sequence[Task], runtime: Runtime) -> list[MLPMembers]:
    with torch_threads(runtime.n_threads if runtime.backend == "torch" else 1):
        return _fit(tasks, runtime)


def _fit(tasks: Sequence[Task], runtime: Runtime) -> list[MLPMembers]:
    trained = train(tasks, [max(task.recipe.epochs for task in tasks)], runtime)
    edges = itertools.pairwise([0, *itertools.accumulate(map(len, tasks))])
    fitted = []
    for task, held_out, (start, stop) in zip(tasks, trained.held_out, edges, strict=True):
        shape = shape_of(task)
        own = trained.weights[:, start:stop]
        if shape != trained.shape:
            own = own[..., runtime.place(shape.positions_in(trained.shape))]
        best, last = own
        losses = trained.losses[start:stop]
        epochs_run = np.flatnonzero(~np.isnan(losses[..., 0]).all(axis=0))[-1] + 1
        fitted.append(
            MLPMembers(
                StackedMLP(*shape.split(best)),
                trained.best_epoch[start:stop],
                losses[:, :epochs_run],
                Judges(last.clone(), runtime.place(held_out)),
            )
        )
    return fitted


def try_recipes(
    recipes: Sequence[MLP], tasks: Sequence[Task], tests: Sequence[Query], runtime: Runtime
) -> list[Tensor]:
    """Recipes that differ only in `epochs` are checkpoints of one run."""
    checkpoints = sorted({recipe.epochs for recipe in recipes})
    longest = [astuple(replace(recipe, epochs=checkpoints[-1])) for recipe in recipes]
    runs = list(dict.fromkeys(longest))
    trained = train(
        [replace(task, recipe=MLP(*run)) for run in runs for task in tasks], checkpoints, runtime
    )
    by_recipe = trained.weights.unflatten(1, (len(runs), len(tasks)))[
        [checkpoints.index(recipe.epochs) for recipe in recipes], list(map(runs.index, longest))
    ]
    shape, predict = trained.shape, predicting_backend(runtime).predict
    return [
        predict(
            by_recipe[:, i].contiguous(), shape,
            functional.pad(test.X, (0, shape.inputs - test.X.shape[1])), None, False, runtime,
        ).argmax(dim=-1)
        for i, test in enumerate(tests)
    ]  # fmt: skip


def join(parts: Sequence[MLPMembers]) -> MLPMembers:
    layers = zip(*(part.network.parameters() for part in parts), strict=True)
    return MLPMembers(
        StackedMLP(*map(torch.cat, layers)),
        np.concatenate([part.best_epoch for part in parts]),
        join_histories([part.losses for part in parts]),
    )


def restore(
    recipe: MLP, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
) -> MLPMembers:
    n_members, hidden = len(arrays["best_epoch"]), recipe.hidden
    sizes = {
        "w1": (n_inputs, hidden),
        "b1": (hidden,),
        "w2": (hidden, n_classes),
        "b2": (n_classes,),
    }
    # The kernels trust these shapes.
    if any(arrays[name].shape != (n_members, *size) for name, size in sizes.items()):
        raise ValueError("the network's layers differ in shape")
    network = StackedMLP(*(torch.from_numpy(arrays[name]).float() for name in sizes))
    return MLPMembers(network, arrays["best_epoch"], arrays["losses"])
