"""The member types as users describe them. Options only: this module does not load torch."""

from dataclasses import asdict, dataclass
from typing import ClassVar

from sklearn.base import BaseEstimator, clone

from csens.rules import FLAG, NONE, number, one_of, option, whole

_POSITIVE = number(lambda value: value > 0, "a number above 0")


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
    learning_rate: float = option(0.01, _POSITIVE)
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


@dataclass(repr=False, eq=False)
class RandomTree(BaseEstimator):
    """An extremely randomised tree. Like an MLP, it holds out 20% of the rows.

    Parameters
    ----------
    n_cuts
        How many random cuts each node chooses from. None is three times the root of the inputs.
    min_samples_leaf
        The fewest rows in a leaf.
    max_rows
        The most rows that one tree draws, which bounds its size.
    """

    name: ClassVar[str] = "random_tree"

    n_cuts: int | None = option(None, whole(1, 1_000_000) | NONE)
    min_samples_leaf: int = option(1, whole(1))
    max_rows: int = option(100_000, whole(1))


@dataclass(repr=False, eq=False)
class C45(BaseEstimator):
    """`csens.C45Classifier` as a member, on the table's own categories and missing values."""

    name: ClassVar[str] = "c45"

    confidence: float | None = option(
        0.25, number(lambda level: 0 < level <= 0.5, "a number above 0, up to 0.5") | NONE
    )
    min_branch_weight: float = option(2, _POSITIVE)


@dataclass(repr=False, eq=False)
class Tree(BaseEstimator):
    """scikit-learn's decision tree. Unpruned, it is the original class-switching member."""

    name: ClassVar[str] = "tree"

    max_depth: int | None = option(None, whole(1) | NONE)
    min_samples_leaf: int = option(1, whole(1))

    def build(self) -> BaseEstimator:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(**asdict(self))


@dataclass(repr=False, eq=False)
class SVM(BaseEstimator):
    """scikit-learn's SVC with an RBF kernel. It gives labels, and no probabilities."""

    name: ClassVar[str] = "svm"

    C: float = option(1.0, _POSITIVE)
    gamma: float | str = option("scale", _POSITIVE | one_of("scale", "auto"))

    def build(self) -> BaseEstimator:
        from sklearn.svm import SVC

        return SVC(**asdict(self))


@dataclass(repr=False, eq=False)
class Logistic(BaseEstimator):
    """scikit-learn's logistic regression."""

    name: ClassVar[str] = "logistic"

    C: float = option(1.0, _POSITIVE)

    def build(self) -> BaseEstimator:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(**asdict(self), max_iter=1000)


@dataclass(repr=False, eq=False)
class Borrowed(BaseEstimator):
    """Any scikit-learn classifier that is given as `base`."""

    name: ClassVar[str] = "sklearn"

    estimator: BaseEstimator

    def build(self) -> BaseEstimator:
        return clone(self.estimator)


@dataclass(repr=False, eq=False)
class Auto(BaseEstimator):
    """`csens.AutoClassifier`'s portfolio, in which each member is a whole ensemble."""

    name: ClassVar[str] = "auto"

    time_limit: float | None = option(None, _POSITIVE | NONE)


Recipe = MLP | KNN | RandomTree | C45 | Tree | SVM | Logistic | Borrowed | Auto
RECIPES: dict[str, type[Recipe]] = {
    recipe.name: recipe for recipe in (Auto, MLP, KNN, RandomTree, C45, Tree, SVM, Logistic)
}
"""Those that the command line offers."""


def gives_probabilities(recipe: Recipe) -> bool:
    return not hasattr(recipe, "build") or hasattr(recipe.build(), "predict_proba")
