"""MLP members behind the learner contract."""

import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from csens.members.contract import NO_VOTE, Outputs, Query, Sample, Task
from csens.members.mlp.backends.choice import predicting_backend
from csens.members.mlp.model import Shape, StackedMLP
from csens.members.mlp.stack import shape_of
from csens.members.mlp.training import train
from csens.members.recipes import MLP
from csens.runtime import Runtime

INPUT_DTYPE: type = np.float32
_LAYERS = ("w1", "b1", "w2", "b2")


@dataclass(frozen=True)
class MLPMembers:
    network: StackedMLP
    best_epoch: np.ndarray  # [M]
    losses: np.ndarray  # [M, epochs run, 2]
    held_out: Tensor | None = None  # [M, N]; not stored, as only training rows need it.

    @property
    def n_classes(self) -> int:
        return self.network.shape.classes

    def __len__(self) -> int:
        return len(self.best_epoch)

    def outputs(self, query: Query, runtime: Runtime) -> Outputs:
        speaks = self._speaks(query)
        proba = self._predict(query, speaks, runtime, summed=False)
        labels = proba.argmax(dim=-1)
        return Outputs(proba, labels if speaks is None else labels.masked_fill(~speaks, NO_VOTE))

    def total_proba(self, query: Query, runtime: Runtime) -> Tensor:
        return self._predict(query, self._speaks(query), runtime, summed=True)[0]

    def to(self, device: torch.device) -> "MLPMembers":
        if self.network.w1.device == device:
            return self
        network = StackedMLP(*(layer.to(device) for layer in self.network.parameters()))
        held_out = None if self.held_out is None else self.held_out.to(device)
        return replace(self, network=network, held_out=held_out)

    def arrays(self) -> dict[str, np.ndarray]:
        layers = {name: layer.cpu().numpy() for name, layer in self.network.state_dict().items()}
        return layers | {"best_epoch": self.best_epoch, "losses": self.losses}

    def _speaks(self, query: Query) -> Tensor | None:
        if (first := query.first_training_row) is None:
            return None
        assert self.held_out is not None
        return self.held_out[:, first : first + len(query)]

    def _predict(self, query: Query, speaks: Tensor | None, runtime: Runtime, summed: bool) -> Tensor:
        return predicting_backend(runtime).predict(
            self.network.flat(), self.network.shape, query.X, speaks, summed, runtime
        )


def member_bytes(recipe: MLP, sample: Sample) -> int:
    """A label and a held-out flag per row, and a few copies of the weights."""
    shape = Shape(sample.X.shape[1], int(recipe.hidden), sample.n_classes)
    return 3 * len(sample.y) + 12 * shape.n_weights


def fit(tasks: Sequence[Task], runtime: Runtime) -> list[MLPMembers]:
    trained = train(tasks, [max(task.recipe.epochs for task in tasks)], runtime)
    edges = itertools.pairwise([0, *itertools.accumulate(map(len, tasks))])
    fitted = []
    for task, held_out, (start, stop) in zip(tasks, trained.held_out, edges, strict=True):
        shape = shape_of(task)
        w1, b1, w2, b2 = trained.shape.split(trained.weights[0, start:stop])
        inputs, hidden = slice(shape.inputs), slice(shape.hidden)
        losses = trained.losses[start:stop]
        epochs_run = np.isfinite(losses[..., 0]).sum(axis=1).max()
        fitted.append(
            MLPMembers(
                StackedMLP(w1[:, inputs, hidden], b1[:, hidden], w2[:, hidden], b2),
                trained.best_epoch[start:stop],
                losses[:, :epochs_run].copy(),
                torch.from_numpy(held_out).to(runtime.device),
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


def restore(recipe: MLP, n_classes: int, arrays: dict[str, np.ndarray]) -> MLPMembers:
    network = StackedMLP(*(torch.from_numpy(arrays[name]) for name in _LAYERS))
    return MLPMembers(network, arrays["best_epoch"], arrays["losses"])
