"""What the classifiers share: fitting one model, asking it and saving it."""

import contextlib
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.exceptions import NotFittedError

from csens import settings, storage
from csens.data.inputs import TableClassifier
from csens.data.schema import Schema
from csens.ensemble.diversity import Diversity
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.members.contract import Query
from csens.members.recipes import Recipe
from csens.model import Model, fit_model
from csens.runtime import CPU, Runtime, torch_threads


class Voter(TableClassifier):
    """Below, Q is rows and K classes."""

    model_: Model
    voting: str
    class_weight: str | Mapping | None
    backend: str
    device: str | int | torch.device
    n_jobs: int | None
    random_state: int | np.random.RandomState | None

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest `predict_proba`, shape [Q]."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities [Q, K], never 0, with switching's flattening undone."""
        with self._asking(X) as (ensemble, query, runtime):
            return ensemble.proba(query, self.voting, runtime)

    def disagreement(self, X: Any) -> np.ndarray:
        """The share of members whose own label is not the prediction, shape [Q]."""
        with self._asking(X) as (ensemble, query, runtime):
            return ensemble.disagreement(query, self.voting, runtime)

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model as one safetensors file, which `csens.load` reads."""
        storage.write(Path(path), self._model, self.get_params(deep=False))

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        return self._model.classes

    @property
    def schema_(self) -> Schema:  # type: ignore[override]
        return self._model.schema

    @property
    def oob_decision_function_(self) -> np.ndarray | None:
        return self._out_of_bag().proba

    @property
    def oob_score_(self) -> float:
        return self._out_of_bag().accuracy()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "model_" in state:  # A pickle made on a GPU must open without one.
            state["model_"] = self.model_.to(CPU)
        return state

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.model_

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        recipe: Recipe,
        p_hat: float,
        n_members: int,
        diversity: Diversity,
    ) -> Self:
        for name in "voting", "class_weight", "backend", "n_jobs":
            settings.RULES[name].check(name, getattr(self, name))
        seed, runtime = self._seed(), Runtime.resolve(self.device, self.backend, self.n_jobs)
        with torch_threads(runtime.n_threads):
            self.model_ = fit_model(
                X,
                y,
                sample_weight,
                read=self.read,
                recipe=recipe,
                p_hat=p_hat,
                n_members=n_members,
                diversity=diversity,
                class_weight=self.class_weight,
                voting=self.voting,
                seed=seed,
                runtime=runtime,
            )
        return self

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**63))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        settings.SEED.check("random_state", self.random_state)
        return int(self.random_state)

    @contextlib.contextmanager
    def _running(self) -> Iterator[tuple[Ensemble, Runtime]]:
        ensemble = self._model.ensemble
        settings.RULES["voting"].check("voting", self.voting)
        runtime = Runtime.resolve_or_cpu(self.device, self.backend, self.n_jobs)
        with torch_threads(runtime.n_threads):
            yield ensemble.to(runtime.device), runtime

    @contextlib.contextmanager
    def _asking(self, X: Any) -> Iterator[tuple[Ensemble, Query, Runtime]]:
        codes = self._codes(X)
        with self._running() as (ensemble, runtime):
            yield ensemble, self._model.query(codes, runtime), runtime

    def _out_of_bag(self) -> OutOfBag:
        with self._running() as (ensemble, runtime):
            self._model.out_of_bag.finish(ensemble, self.voting, runtime)
        return self._model.out_of_bag
