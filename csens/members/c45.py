"""C4.5 members. They see categories and missing values as they are, not encoded."""

from dataclasses import asdict
from typing import ClassVar, Self

import numpy as np

from csens.c45 import Tree, fit_tree, predict_proba
from csens.data.encoding import Verbatim
from csens.members.contract import Sample
from csens.members.recipes import C45
from csens.members.separate import SeparateMembers


class C45Members(SeparateMembers):
    ENCODER: ClassVar[type] = Verbatim
    INPUT_DTYPE: ClassVar[type] = np.float64

    @staticmethod
    def fit_one(recipe: C45, sample: Sample, labels: np.ndarray, seed: int) -> Tree:
        X, n_classes = sample.X, sample.n_classes
        return fit_tree(X, sample.n_categories, labels, n_classes, sample.weights, **asdict(recipe))

    def proba_of(self, member: Tree, X: np.ndarray) -> np.ndarray:
        return predict_proba(member, X)

    def arrays(self) -> dict[str, np.ndarray]:
        fields = map(np.concatenate, zip(*self.fitted, strict=True))
        sizes = np.array([tree.n_nodes for tree in self.fitted])
        return dict(zip(Tree._fields, fields, strict=True), n_nodes=sizes)

    @classmethod
    def restore(
        cls, recipe: C45, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
    ) -> Self:
        cuts = arrays["n_nodes"].cumsum()[:-1]
        trees = tuple(map(Tree, *(np.split(arrays[name], cuts) for name in Tree._fields)))
        if not all(_is_sound(tree, n_inputs, n_classes) for tree in trees):
            raise ValueError("a tree's nodes do not fit together")
        return cls(trees, n_classes)


def _is_sound(tree: Tree, n_inputs: int, n_classes: int) -> bool:
    """The kernel trusts that each node but the root has one parent, which comes before it."""
    size = tree.n_nodes
    if [field.shape for field in tree] != [(size,)] * 4 + [(size, n_classes)]:
        return False
    tests = np.flatnonzero(tree.n_branches)
    tests = tests[np.argsort(tree.first_child[tests])]
    starts, counts, columns = tree.first_child[tests], tree.n_branches[tests], tree.column[tests]
    return bool(
        np.array_equal([*starts, size], np.cumsum([1, *counts]))
        and ((starts > tests) & (counts > 0) & (columns >= 0) & (columns < n_inputs)).all()
    )
