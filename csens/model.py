"""A fitted model, as the estimator holds it and a file stores it, and the fit that makes one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from csens.data.encoding import Encoder, Verbatim
from csens.data.inputs import read_training_data
from csens.data.labels import check_weights
from csens.data.schema import Schema
from csens.ensemble.diversity import Diversity
from csens.ensemble.fitting import Plan, TrainingSet, fit_ensembles, make_query
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.ensemble.weighting import Weighted, weigh
from csens.limits import check_size
from csens.members.contract import Query
from csens.members.recipes import Auto, Recipe
from csens.runtime import Runtime


@dataclass(frozen=True)
class Model:
    schema: Schema
    classes: np.ndarray
    recipe: Recipe
    encoder: Encoder | Verbatim
    ensemble: Ensemble
    out_of_bag: OutOfBag

    def to(self, device: torch.device) -> "Model":
        return replace(self, ensemble=self.ensemble.to(device))

    def query(self, codes: np.ndarray, runtime: Runtime) -> Query:
        return make_query(codes, self.encoder, self.recipe, runtime)


def fit_model(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    read: Any,
    recipe: Recipe,
    p_hat: float,
    n_members: int,
    diversity: Diversity,
    class_weight: str | Mapping | None,
    voting: str,
    seed: int,
    runtime: Runtime,
) -> Model:
    table, classes, y = read_training_data(X, y, read)
    schema, codes = table.schema, table.codes
    check_size(len(codes), len(schema.columns), len(classes))
    sample_weight = check_weights(sample_weight, len(y))

    def fit_rows(weighted: Weighted) -> tuple[Encoder | Verbatim, Plan, Ensemble, OutOfBag]:
        rows, weights = weighted
        own = codes if np.array_equal(rows, np.arange(len(y))) else codes[rows]
        training = TrainingSet.prepare(
            own, schema.n_categories, y[rows], len(classes), weights, recipe
        )
        plan = Plan(training.sample, recipe, p_hat, n_members, seed, diversity)
        (ensemble,) = fit_ensembles([plan], runtime)
        return training.encoder, plan, ensemble, OutOfBag(y, sample_weight, rows[training.order])

    copied, single = (weigh(y, classes, sample_weight, class_weight, own) for own in (True, False))
    encoder, plan, ensemble, out_of_bag = fit_rows(copied)
    has_copies = len(copied.rows) > len(single.rows) and not isinstance(recipe, Auto)
    if has_copies and diversity.holds_out_rows(recipe):
        # A member that saw one copy of a row cannot judge another, so fit again without copies.
        _, plan, judges, out_of_bag = fit_rows(single)
        out_of_bag.begin(plan, judges, voting, runtime)
        out_of_bag.finish(judges, voting, runtime)
    else:
        out_of_bag.begin(plan, ensemble, voting, runtime)
    return Model(schema, classes, recipe, encoder, ensemble, out_of_bag)
