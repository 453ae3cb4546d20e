"""C4.5 members. They see categories and missing values as they are, not encoded."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from csens._runtime.options import NONE, POSITIVE, number, option
from csens.c45 import Tree, fit_tree, predict_proba
from csens.data.encoding import IdentityEncoder, UnsupervisedEncoder
from csens.learners.base import Arrays, TrainingSet
from csens.learners.separate import SeparateLearner, SeparateMembers

_NODE_ARRAYS = "n_branches", "first_child", "column", "threshold", "class_weights"


class C45Members(SeparateMembers):
    def predict_one(self, member: Tree, X: np.ndarray) -> np.ndarray:
        return predict_proba(member, X)

    def to_arrays(self) -> Arrays:
        fields = map(np.concatenate, zip(*self.fitted, strict=True))
        sizes = np.array([tree.n_nodes for tree in self.fitted])
        return dict(zip(_NODE_ARRAYS, fields, strict=True), n_nodes=sizes)


@dataclass(repr=False, eq=False)
class C45(SeparateLearner):
    """`csens.C45Classifier` as a member."""

    name: ClassVar[str] = "c45"
    title: ClassVar[str] = "C4.5"
    encoder: ClassVar[type[UnsupervisedEncoder]] = IdentityEncoder
    members_class: ClassVar[type[SeparateMembers]] = C45Members

    confidence: float | None = option(
        0.25, number(lambda level: 0 < level <= 0.5, "a number above 0, up to 0.5") | NONE
    )
    min_branch_weight: float = option(2, POSITIVE)

    def _fit_one(self, data: TrainingSet, labels: np.ndarray, seed: int) -> Tree:
        return fit_tree(
            data.X, data.n_categories, labels, data.n_classes, data.weights, **vars(self)
        )

    def _restore(self, n_inputs: int, n_classes: int, arrays: Arrays) -> C45Members:
        cuts = arrays["n_nodes"].cumsum()[:-1]
        trees = tuple(map(Tree, *(np.split(arrays[name], cuts) for name in _NODE_ARRAYS)))
        if not all(_is_sound(tree, n_inputs, n_classes) for tree in trees):
            raise ValueError("a tree's nodes do not fit together")
        return C45Members(trees, n_classes)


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
