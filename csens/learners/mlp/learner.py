"""The MLP learner and its members. Training loads torch; predicting on a CPU does not."""

import itertools
import sys
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.options import FLAG, NONE, POSITIVE, one_of, option, whole
from csens.errors import WarningNote
from csens.learners.base import (
    Arrays,
    FitResult,
    History,
    Learner,
    Members,
    Predictions,
    SoftMembers,
    Task,
    TrainingSet,
)
from csens.learners.mlp.backends.choice import backend_name, predicting_backend
from csens.learners.mlp.shape import Shape

_LAYERS = "w1", "b1", "w2", "b2"
_FEWEST_EPOCHS_TO_JUDGE = 50
_SECONDS_TO_IMPORT_TORCH = 2.5


@dataclass(repr=False, eq=False)
class MLP(Learner):
    """Members with one tanh hidden layer and a softmax output.

    Parameters
    ----------
    hidden : int, default=15
        The number of hidden units.
    epochs : int, default=300
        The most passes over a member's training rows.
    patience : int or None, default=100
        A member stops after this many epochs without a better validation error. None runs every
        epoch. Either way it ends with the weights of its best epoch.
    learning_rate : float, default=0.01
        The step per row: a batch steps on the sum of its rows' losses.
    batch_size : int, default=32
        The number of rows in a step.
    optimizer : {"sgd", "adam"}, default="sgd"
    early_stopping : bool, default=True
        Whether each member holds out 20% of the rows to choose its best epoch. If not, it trains
        on all rows and keeps its last weights.
    validation_labels : {"original", "switched"}, default="original"
        Whether held-out rows keep their own labels or have the member's switched ones.
    loss : {"squared_error", "cross_entropy"}, default="squared_error"
        What is trained on and validated. The published recipe has the squared error.
    averaging : bool, default=False
        Whether a member is a running average of its weights, mostly over the last quarter of its
        steps. That does what a falling learning rate would, without knowing when it will stop.

    References
    ----------
    .. [1] A. Vázquez Romero, "Estudio de conjuntos de clasificadores generados mediante el
       algoritmo class-switching", bachelor's thesis, Universidad Carlos III de Madrid, 2017.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from csens import MLP, ClassSwitchingClassifier
    >>> model = ClassSwitchingClassifier(MLP(hidden=7)).fit(*load_wine(return_X_y=True))
    >>> tuple(model.network_.w1.shape)
    (200, 13, 7)
    """

    name: ClassVar[str] = "mlp"
    title: ClassVar[str] = "MLP"
    dtype: ClassVar[type] = np.float32
    is_random: ClassVar[bool] = True

    hidden: int = option(15, whole(1, 65_536))
    epochs: int = option(300, whole(1))
    patience: int | None = option(100, whole(1) | NONE)
    learning_rate: float = option(0.01, POSITIVE)
    batch_size: int = option(32, whole(1))
    optimizer: str = option("sgd", one_of("sgd", "adam"))
    early_stopping: bool = option(True, FLAG)
    validation_labels: str = option("original", one_of("original", "switched"))
    loss: str = option("squared_error", one_of("squared_error", "cross_entropy"))
    averaging: bool = option(False, FLAG)

    @property
    def _validates(self) -> bool:
        return bool(self.early_stopping)

    def _held_out_labels(self, labels: np.ndarray, y: np.ndarray) -> np.ndarray:
        return labels if self.validation_labels == "switched" else y[None]

    @classmethod
    def _fit_tasks(cls, tasks: Sequence[Task], runtime: Runtime) -> list[FitResult]:
        from csens.learners.mlp.training import train

        trained = train(tasks, [max(learner_of(task).epochs for task in tasks)], runtime)
        edges = itertools.pairwise([0, *itertools.accumulate(map(len, tasks))])
        results = []
        for task, mask, (start, stop) in zip(tasks, trained.out_of_bag, edges, strict=True):
            shape, weights = shape_of(task), trained.weights[:, start:stop]
            if shape != trained.shape:
                weights = weights.take(shape.positions_in(trained.shape), axis=2)
            losses = trained.losses[start:stop]
            epochs_run = np.flatnonzero(~np.isnan(losses[..., 0]).all(axis=0))[-1] + 1
            history = History(trained.best_epoch[start:stop], losses[:, :epochs_run])
            best = MLPMembers(shape, weights[0].copy(), history)
            if not task.splits.has_out_of_bag:
                results.append(FitResult(best))
                continue
            # The held-out rows chose the best weights, which therefore flatter them. They have next
            # to no say in the last weights.
            validation = Predictions(best, task.data.X, runtime, mask)
            last = replace(validation, members=replace(best, weights=weights[1]))
            results.append(FitResult(best, last, validation))
        return results

    def _restore(self, n_inputs: int, n_classes: int, arrays: Arrays) -> "MLPMembers":
        shape, n_members = Shape(n_inputs, self.hidden, n_classes), len(arrays["best_epoch"])
        weights = np.empty((n_members, shape.n_weights), np.float32)
        for name, layer in zip(_LAYERS, shape.split(weights), strict=True):
            if arrays[name].shape != layer.shape:  # The kernels trust these shapes.
                raise ValueError("the network's layers differ in shape")
            layer[:] = arrays[name]
        return MLPMembers(shape, weights, History(arrays["best_epoch"], arrays["losses"]))

    @property
    def _predictions_per_fit(self) -> float:
        return min(self.epochs, self.patience or self.epochs, 100)

    def _member_bytes(self, data: TrainingSet) -> int:
        """A label and an out-of-bag flag per row, and a few copies of the weights."""
        shape = Shape(data.X.shape[1], int(self.hidden), data.n_classes)
        return 3 * len(data.y) + 12 * shape.n_weights

    def _seconds_to_load(self) -> float:
        return 0 if "torch" in sys.modules else _SECONDS_TO_IMPORT_TORCH

    def _backend(self, members: Members, runtime: Runtime) -> str:
        assert isinstance(members, MLPMembers)
        return backend_name(members.shape, runtime, self.loss == "cross_entropy" or self.averaging)

    def _warnings(self, members: Members) -> list[str]:
        """Warn if most members were improving as quickly at the end as they had on average."""
        assert members.history is not None
        best, losses = members.history
        if self.epochs < _FEWEST_EPOCHS_TO_JUDGE or np.median(best) < 0.9 * self.epochs:
            return []
        curves = losses[:, [0, -self.epochs // 4, -1], int(self._validates)]
        if not len(curves := curves[~np.isnan(curves).any(axis=1)]):
            return []
        first, late, last = curves.mean(axis=0)
        if last < first / 2 or late - last < (first - last) / 8:
            return []
        remedy = "base.optimizer=adam, " * (self.optimizer != "adam")
        return [
            WarningNote(
                f"The networks have not converged in {self.epochs} epochs, so they may be far "
                f"less accurate than they could be. Try {remedy}more base.epochs, or base=auto."
            )
        ]

    @classmethod
    def _cost(cls, grid: Sequence[Self], n_members: int) -> float:
        return n_members * len({astuple(replace(learner, epochs=1)) for learner in grid})

    @classmethod
    def _predict_grid(
        cls,
        grid: Sequence[Self],
        tasks: Sequence[Task],
        tests: Sequence[np.ndarray],
        runtime: Runtime,
    ) -> list[np.ndarray]:
        """Learners that differ only in `epochs` are checkpoints of one run."""
        from csens.learners.mlp.stack import widen
        from csens.learners.mlp.training import train

        checkpoints = sorted({learner.epochs for learner in grid})
        longest = [astuple(replace(learner, epochs=checkpoints[-1])) for learner in grid]
        runs = list(dict.fromkeys(longest))
        trained = train(
            [task.for_learner(cls(*run)) for run in runs for task in tasks], checkpoints, runtime
        )
        by_learner = trained.weights.reshape(len(trained.weights), len(runs), len(tasks), -1)[
            [checkpoints.index(learner.epochs) for learner in grid], list(map(runs.index, longest))
        ]
        return [
            Predictions(
                MLPMembers(trained.shape, by_learner[:, i]),
                widen(test, trained.shape.inputs),
                runtime,
            ).labels()
            for i, test in enumerate(tests)
        ]


@dataclass(frozen=True)
class MLPMembers(SoftMembers):
    shape: Shape
    weights: np.ndarray  # [M, P], float32
    history: History | None = None

    @property
    def n_classes(self) -> int:  # type: ignore[override]
        return self.shape.classes

    def __len__(self) -> int:
        return len(self.weights)

    def _proba(
        self, X: np.ndarray, mask: np.ndarray | None, summed: bool, runtime: Runtime
    ) -> np.ndarray:
        backend = predicting_backend(runtime)
        return backend.predict(self.weights, self.shape, X, mask, summed, runtime)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        history = History.concatenate([part.history for part in parts if part.history])
        return cls(parts[0].shape, np.concatenate([part.weights for part in parts]), history)

    def to_arrays(self) -> Arrays:
        assert self.history is not None
        layers = dict(zip(_LAYERS, self.shape.split(self.weights), strict=True))
        return layers | {"best_epoch": self.history.best_iteration, "losses": self.history.losses}

    def as_module(self, runtime: Runtime) -> Any:
        from csens.learners.mlp.model import StackedMLP
        from csens.learners.tensors import place

        return StackedMLP(*self.shape.split(place(self.weights, runtime)))


def learner_of(task: Task) -> MLP:
    assert isinstance(task.learner, MLP)
    return task.learner


def shape_of(task: Task) -> Shape:
    return Shape(task.data.X.shape[1], int(learner_of(task).hidden), task.data.n_classes)
