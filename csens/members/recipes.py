"""The member types as users describe them. Options only: this module does not load torch."""

from dataclasses import dataclass
from typing import ClassVar

from sklearn.base import BaseEstimator

from csens.rules import FLAG, NONE, number, one_of, option, whole


@dataclass(repr=False, eq=False)
class MLP(BaseEstimator):
    """A network with one tanh hidden layer and a softmax output, trained on squared error.

    Parameters
    ----------
    hidden
        Hidden units.
    epochs
        The most passes over a member's training rows.
    patience
        A member stops after this many epochs without a better validation error. None runs every
        epoch. Either way it ends with the weights of its best epoch.
    learning_rate
        The step per row: a batch steps on the sum of its rows' losses.
    batch_size
        Rows per step.
    optimizer
        "sgd" or "adam".
    early_stopping
        Whether each member holds out 20% of the rows to choose its best epoch. If not, it trains
        on all rows and keeps its last weights.
    validation_labels
        Whether held-out rows keep their "original" labels or have the member's "switched" ones.
    """

    name: ClassVar[str] = "mlp"

    hidden: int = option(15, whole(1, 65_536))
    epochs: int = option(300, whole(1))
    patience: int | None = option(100, whole(1) | NONE)
    learning_rate: float = option(0.01, number(lambda rate: rate > 0, "a number above 0"))
    batch_size: int = option(32, whole(1))
    optimizer: str = option("sgd", one_of("sgd", "adam"))
    early_stopping: bool = option(True, FLAG)
    validation_labels: str = option("original", one_of("original", "switched"))


@dataclass(repr=False, eq=False)
class KNN(BaseEstimator):
    """Class shares among the nearest training rows, by Euclidean distance.

    Parameters
    ----------
    k
        Neighbours, or all rows if there are fewer. Rows that tie for the last places share them.
    """

    name: ClassVar[str] = "knn"

    k: int = option(5, whole(1))


Recipe = MLP | KNN
RECIPES: dict[str, type[Recipe]] = {MLP.name: MLP, KNN.name: KNN}
