"""The member types, and the table of them. torch loads only when a learner needs it."""

from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier

from csens._runtime.options import check_options
from csens.c45 import C45Classifier
from csens.errors import InputError
from csens.learners.base import Learner
from csens.learners.boosted_trees.learner import BoostedTrees
from csens.learners.c45 import C45
from csens.learners.knn.learner import KNN
from csens.learners.mlp.learner import MLP
from csens.learners.random_trees.learner import RandomTree
from csens.learners.sklearn import SVM, Logistic, ScikitLearner, Tree

__all__ = [
    "C45",
    "KNN",
    "LEARNERS",
    "MLP",
    "SVM",
    "BoostedTrees",
    "Learner",
    "Logistic",
    "RandomTree",
    "Tree",
]

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (MLP, KNN, RandomTree, BoostedTrees, C45, Tree, SVM, Logistic)
}
"""By the names that the command line and model files use."""


def as_learner(base: Any) -> Learner:
    """Return a checked copy of what a user gave as `base`."""
    if base is None:
        return MLP()
    if isinstance(base, C45Classifier):
        base = C45(base.confidence, base.min_branch_weight)
    elif not isinstance(base, Learner):
        if not (isinstance(base, BaseEstimator) and is_classifier(base)):
            raise InputError(
                f"base must be csens.MLP(), csens.KNN() or a scikit-learn classifier; got {base!r}."
            )
        base = ScikitLearner(base)
    check_options(base, prefix="base.")
    return clone(base)
