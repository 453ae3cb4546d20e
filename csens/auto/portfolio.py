"""The ensembles that are tried. Tune them on the tuning sets alone; see docs/auto.md."""

import math
from dataclasses import replace
from typing import NamedTuple

from csens.ensemble.config import EnsembleConfig
from csens.learners import MLP, RandomTree

# Larger tables take more steps in each epoch, so they get fewer epochs.
_ROWS_FOR_ALL_EPOCHS = 1000
_FEWEST_EPOCHS = 3


class Candidate(NamedTuple):
    name: str
    config: EnsembleConfig
    n_bins: int | None = None
    """Of the piecewise-linear encoding. None is robust scaling alone."""

    def with_members(self, n_members: int) -> "Candidate":
        return self._replace(config=replace(self.config, n_estimators=n_members))

    def for_rows(self, n_rows: int) -> "Candidate":
        options = self.config.learner.get_params()
        if "epochs" in options:
            share = min(1, math.sqrt(_ROWS_FOR_ALL_EPOCHS / n_rows))
            options["epochs"] = max(_FEWEST_EPOCHS, round(share * options["epochs"]))
        return self._replace(
            config=replace(self.config, learner=type(self.config.learner)(**options))
        )


PORTFOLIO = (
    Candidate("deep trees", EnsembleConfig(RandomTree(), 0.0, 96)),
    Candidate("MLPs on bins", EnsembleConfig(MLP(32, 100, 10, optimizer="adam"), 0.0, 24), 6),
    Candidate("wide MLPs", EnsembleConfig(MLP(64, 300, 40, optimizer="adam"), 0.0, 24), 0),
    Candidate("shallow trees", EnsembleConfig(RandomTree(min_samples_leaf=10), 0.0, 96)),
    Candidate("switched trees", EnsembleConfig(RandomTree(), 0.2, 96)),
    Candidate("switched MLPs", EnsembleConfig(MLP(16, 300, 30, 0.05), 0.1, 24), 0),
)
"""The most useful first, since a time limit may leave out the last."""
