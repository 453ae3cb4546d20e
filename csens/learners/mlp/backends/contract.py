"""What the driver asks of a backend.

Shapes: M members, N rows of all tables together, S slots in the longest row list, P weights.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from csens._runtime.devices import Runtime
from csens.learners.mlp.shape import Shape

ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.999
ADAM_EPSILON = 1e-8
AVERAGING = 4
"""Step t moves the average AVERAGING / (t + AVERAGING − 1) of the way to the weights."""


class StepRule(NamedTuple):
    learning_rate: float
    batch_size: int
    adam: bool
    patience: int
    cross_entropy: bool = False
    averaging: bool = False


class Stack(NamedTuple):
    """Members in training, as contiguous tensors (or, inside Numba, their arrays)."""

    X: Any  # [N, I]
    row_weights: Any  # [N]
    rows: Any  # [M, S], indices into X: training rows, then validation rows, then padding
    labels: Any  # [M, S], a label for each slot
    n_train: Any  # [M], where the training slots end
    n_rows: Any  # [M], where the validation slots end
    hidden: Any  # [M], units in use; the others have zero weights
    epochs: Any  # [M], the most to run
    # A backend updates the rest.
    weights: Any  # [M, P]
    moments: Any  # [M, 0, P], or [M, 2, P] for Adam's two, or [M, 3, P] with the average last
    best_weights: Any  # [M, P]
    best_loss: Any  # [M]
    best_epoch: Any  # [M], counted from 1


class EpochChunk(NamedTuple):
    """A run of E epochs."""

    active: Any  # [A], the members to train
    groups: Any  # [M], which of `orders` each member follows
    orders: Any  # [groups, E, longest n_train], the training slots in the order to visit them
    losses: Any  # [M, E, 2], to fill with mean losses: training, validation
    first_epoch: int  # How many epochs came before.
    most_validation_rows: int  # Of any member, known without asking the device.


class Backend(Protocol):
    def epochs_per_chunk(self, n_active: int, n_train: int, shape: Shape, runtime: Runtime) -> int:
        """About a quarter of a second's worth, so that progress and Ctrl-C stay live."""

    def advance(
        self, stack: Stack, chunk: EpochChunk, shape: Shape, rule: StepRule, runtime: Runtime
    ) -> None:
        """Train the active members through the chunk.

        A member runs an epoch while it has run fewer than min(epochs, best_epoch + patience). A
        batch steps on half its weighted sum of squared errors. The training error is taken before
        each step, the validation error after the epoch. An epoch becomes the best if its
        validation error is the lowest yet, or if there are no validation rows.

        Under `cross_entropy`, the sum of log-losses takes the place of both errors. Under
        `averaging`, the average is what is validated and kept.
        """


class Predictor(Protocol):
    def predict(
        self,
        weights: np.ndarray,
        shape: Shape,
        X: np.ndarray,
        mask: np.ndarray | None,
        summed: bool,
        runtime: Runtime,
    ) -> np.ndarray:
        """Probabilities [M, Q, K], or their sum [1, Q, K]; zero where `mask` [M, Q] is false."""
