"""The tables, and the training work that every contender does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from csens.data import bundled
from csens.ensemble.label_noise import switch_labels

P_HAT = 0.2
LEARNING_RATE = 0.01


class Case(NamedTuple):
    dataset: str
    hidden: int
    epochs: int


CASES = [
    Case("glass", 15, 300),
    Case("liver", 7, 300),
    Case("vehicle", 21, 100),
    Case("satimage", 27, 30),
]


def load(dataset: str) -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(bundled.path_of(dataset))
    return table.iloc[:, :-1].to_numpy(float), pd.factorize(table.iloc[:, -1])[0]


def synthetic(rows: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping clouds, two for each class, so that no straight border separates them."""
    rng = np.random.default_rng(0)
    cloud = rng.permutation(rows) % (2 * classes)
    centres = rng.normal(size=(2 * classes, features)) * 3 / np.sqrt(features)
    X = rng.normal(size=(rows, features))
    for column in range(features):  # One at a time, so as not to raise the peak of memory.
        X[:, column] += centres[cloud, column]
    return X, cloud // 2


def as_frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def labelled_frame(rows: int, features: int, classes: int) -> pd.DataFrame:
    X, y = synthetic(rows, features, classes)
    return as_frame(X.round(4)).assign(label=np.char.add("kind ", y.astype(str)))


@dataclass
class Work:
    """Peers get scaled rows, labels, splits, orders and first weights free. csens does not."""

    raw: np.ndarray
    y: np.ndarray
    hidden: int
    epochs: int
    members: int
    device: str
    batch: int = 32

    def __post_init__(self) -> None:
        rng = np.random.default_rng(0)
        self.X = scale(self.raw).astype(np.float32)
        n_rows, n_inputs = self.X.shape
        self.n_classes = int(self.y.max()) + 1
        self.switched = switch_labels(
            self.y.astype(np.int16), self.n_classes, P_HAT, self.members, 0
        )
        rows = rng.permuted(np.tile(np.arange(n_rows), (self.members, 1)), axis=1)
        n_train = n_rows - round(0.2 * n_rows)
        self.train_rows, self.validation_rows = rows[:, :n_train], rows[:, n_train:]
        self.train_labels = np.take_along_axis(self.switched, self.train_rows, 1).astype(int)
        self.validation_labels = self.y[self.validation_rows]
        self.orders = rng.permuted(np.tile(np.arange(n_train), (self.epochs, 1)), axis=1)
        hidden, classes = self.hidden, self.n_classes
        shapes = (n_inputs, hidden), (1, hidden), (hidden, classes), (1, classes)
        self.weights = [
            rng.uniform(-0.2, 0.2, (self.members, *s)).astype(np.float32) for s in shapes
        ]

    @property
    def flops(self) -> int:
        """Of the matrix products alone, without padding."""
        first, second = self.X.shape[1] * self.hidden, self.hidden * self.n_classes
        training = self.train_rows.size * (2 * first + 3 * second)
        return 2 * self.epochs * (training + self.validation_rows.size * (first + second))
