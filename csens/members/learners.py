"""Which module implements each recipe."""

from csens.members import knn
from csens.members.contract import Learner
from csens.members.mlp import learner as mlp
from csens.members.recipes import KNN, MLP, Recipe

_LEARNERS: dict[str, Learner] = {MLP.name: mlp, KNN.name: knn}


def learner_for(recipe: Recipe) -> Learner:
    return _LEARNERS[recipe.name]
