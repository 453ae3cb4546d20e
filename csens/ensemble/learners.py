"""What implements each recipe."""

from typing import Any

from csens.ensemble.portfolio import members as portfolio
from csens.members import knn
from csens.members.c45 import C45Members
from csens.members.contract import Learner
from csens.members.mlp import learner as mlp
from csens.members.random_trees import learner as random_trees
from csens.members.recipes import C45, KNN, MLP, Auto, RandomTree, Recipe
from csens.members.scikit import ScikitMembers

_LEARNERS: dict[str, Any] = {
    MLP.name: mlp,
    KNN.name: knn,
    C45.name: C45Members,
    RandomTree.name: random_trees,
    Auto.name: portfolio,
}


def learner_for(recipe: Recipe) -> Learner:
    return _LEARNERS.get(recipe.name, ScikitMembers)
