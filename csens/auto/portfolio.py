"""The ensembles that a table's shape calls for. Tune them on the tuning sets; see docs/auto.md."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from csens.auto.features import N_BAGS, SMALL_TABLE, Encoding, Features
from csens.ensemble.config import EnsembleConfig
from csens.learners import MLP, BoostedTrees, Learner, RandomTree

# Budgets, which large and wide tables meet with fewer bins, units, members or trees.
_MOST_BINNED_INPUTS = 1000
_MOST_BINNED_CELLS = 2**25
_MOST_WEIGHTS = 2**20  # In all of an ensemble's networks
_FEWEST_UNITS = 8
_MOST_CELLS_PER_TREE = 4_000_000

_FEWEST_ROWS_PER_CLASS = 50
_ROWS_FOR_ALL_TREES = 30_000


class Candidate(NamedTuple):
    name: str
    config: EnsembleConfig
    """Of one bag."""
    encoding: Encoding


def choose_portfolio(features: Features) -> list[Candidate]:
    """The most useful come first, since a time limit may leave out the last."""
    data = features.data
    is_small = len(data.y) < max(SMALL_TABLE, _FEWEST_ROWS_PER_CLASS * data.n_classes)
    return (_for_small_tables if is_small else _for_large_tables)(features)


def _for_small_tables(features: Features) -> list[Candidate]:
    """Single members are noisy here and cheap, so there are many."""

    def networks(name: str, learner: MLP, n_bins: int, p_hat: float = 0) -> Candidate:
        return _networks(name, learner, Encoding(n_bins), features, 24, p_hat)

    def trees(name: str, learner: Learner, p_hat: float = 0) -> Candidate:
        return Candidate(name, EnsembleConfig(learner, p_hat, 96 // N_BAGS), Encoding())

    smooth = _boosted(
        "smooth boosted trees",
        Encoding(),
        features,
        12,
        n_trees=300,
        patience=20,
        learning_rate=0.1,
        n_leaves=8,
        min_samples_leaf=3,
        n_bins=32,
        random_cuts=True,
    )
    # Among many inputs, only a search of every cut finds the few that matter.
    shallow = _boosted(
        "boosted trees",
        Encoding(),
        features,
        12,
        n_trees=300,
        patience=20,
        learning_rate=0.1,
        n_leaves=4,
        n_bins=16,
    )
    return [
        trees("deep trees", RandomTree()),
        shallow,
        networks("MLPs on bins", MLP(32, 100, 10, optimizer="adam"), 6),
        networks("wide MLPs", MLP(64, 300, 40, optimizer="adam"), 0),
        smooth,
        trees("shallow trees", RandomTree(min_samples_leaf=10)),
        trees("switched trees", RandomTree(), 0.2),
        networks("switched MLPs", MLP(16, 300, 30, 0.05), 0, 0.1),
    ]


def _for_large_tables(features: Features) -> list[Candidate]:
    n_rows = len(features.data.y)
    interactions, contrasts = features.has_interactions, features.has_contrasts

    def networks(name: str, encoding: Encoding, epochs: int, patience: int, loss: str) -> Candidate:
        learner = MLP(
            64,
            epochs,
            max(2, round(patience * (20_000 / n_rows) ** 0.3)),
            0.005,
            64,
            "adam",
            loss=loss,
            averaging=True,
        )
        return _networks(name, learner, encoding, features, N_BAGS)

    plain = Encoding()
    forest = EnsembleConfig(RandomTree(max_rows=30_000), 0.0, 8)
    return [
        _boosted(
            "boosted trees",
            Encoding(interactions=interactions),
            features,
            column_share=0.4 if interactions else 0.7,
        ),
        networks("MLPs on bins", Encoding(12, interactions=interactions), 135, 4, "cross_entropy"),
        _boosted(
            "smooth boosted trees",
            Encoding(contrasts=contrasts),
            features,
            n_leaves=32,
            column_share=0.5,
            n_bins=128,
            random_cuts=True,
        ),
        _boosted(
            "deep boosted trees", plain, features, n_leaves=64, learning_rate=0.1, patience=20
        ),
        Candidate("deep trees", forest, plain),
        # The squared error suffers less from wrong labels.
        networks("MLPs on few bins", Encoding(3), 220, 8, "squared_error"),
        Candidate("shallow trees", replace(forest, learner=RandomTree(None, 8, 30_000)), plain),
    ]


def _networks(
    name: str, learner: MLP, encoding: Encoding, features: Features, size: int, p_hat: float = 0
) -> Candidate:
    """The learner's epochs are for up to 1,000 rows. More rows take more steps in each."""
    n_rows, n_inputs = features.data.X.shape
    room = min(_MOST_BINNED_INPUTS, _MOST_BINNED_CELLS // n_rows) - n_inputs
    n_bins = min(encoding.n_bins or 0, room // max(1, len(features.scaler.numeric)))
    encoding = encoding._replace(n_bins=n_bins if n_bins > 1 else 0)
    affordable_units = _MOST_WEIGHTS // (features.encoder(encoding).n_inputs * N_BAGS)
    hidden = min(learner.hidden, max(_FEWEST_UNITS, affordable_units // 8 * 8))
    per_bag = max(1, min(size // N_BAGS, affordable_units // hidden))
    epochs = max(3, round(learner.epochs * min(1, math.sqrt(1000 / n_rows))))
    learner = replace(learner, hidden=hidden, epochs=epochs)
    return Candidate(name, EnsembleConfig(learner, p_hat, per_bag), encoding)


def _boosted(
    name: str, encoding: Encoding, features: Features, size: int = N_BAGS, **options: Any
) -> Candidate:
    """Where each tree costs much, there are fewer, and they take longer steps."""
    learner, data = BoostedTrees(**options), features.data
    work = len(data.y) * (1 + (data.n_classes - 2) / 6)
    share = min(1, _ROWS_FOR_ALL_TREES / work) ** 0.6
    n_inputs = features.encoder(encoding).n_inputs
    learner = replace(
        learner,
        n_trees=max(50, round(learner.n_trees * share)),
        patience=max(10, round(learner.patience * share**0.5)),
        learning_rate=round(min(0.3, learner.learning_rate / share**0.6), 3),
        column_share=min(
            learner.column_share, _MOST_CELLS_PER_TREE / max(len(data.y), 1000) / n_inputs
        ),
    )
    return Candidate(name, EnsembleConfig(learner, 0.0, size // N_BAGS), encoding)
