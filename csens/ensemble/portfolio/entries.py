"""The ensembles that are tried. Options only: this module does not load torch.

docs/auto.md tells how they were chosen. Tune them on the tuning sets alone.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from csens.members.recipes import MLP, RandomTree

# Larger tables take more steps in each epoch, so they get fewer epochs.
_ROWS_FOR_ALL_EPOCHS = 1000
_FEWEST_EPOCHS = 3


class Entry(NamedTuple):
    name: str
    recipe: MLP | RandomTree
    encoding: str  # "robust", or one that `Reshaping` makes of it.
    p_hat: float
    n_members: int

    def for_rows(self, n_rows: int) -> "Entry":
        if not isinstance(self.recipe, MLP):
            return self
        share = min(1, math.sqrt(_ROWS_FOR_ALL_EPOCHS / n_rows))
        epochs = max(_FEWEST_EPOCHS, round(share * self.recipe.epochs))
        return self._replace(recipe=replace(self.recipe, epochs=epochs))


PORTFOLIO = (
    Entry("deep trees", RandomTree(), "robust", 0.0, 96),
    Entry(
        "MLPs on bins", MLP(hidden=32, optimizer="adam", epochs=100, patience=10), "bins", 0.0, 24
    ),
    Entry(
        "wide MLPs", MLP(hidden=64, optimizer="adam", epochs=300, patience=40), "clipped", 0.0, 24
    ),
    Entry("shallow trees", RandomTree(min_samples_leaf=10), "robust", 0.0, 96),
    Entry("switched trees", RandomTree(), "robust", 0.2, 96),
    Entry(
        "switched MLPs",
        MLP(hidden=16, learning_rate=0.05, epochs=300, patience=30),
        "clipped",
        0.1,
        24,
    ),
)
"""The most useful first, since a time limit may leave out the last."""
