"""The scikit-learn classifier."""

import contextlib
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from csens import settings, storage
from csens.c45 import C45Classifier
from csens.data.labels import unboxed
from csens.ensemble.diversity import SWITCHING, Diversity
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.errors import InputError
from csens.members.contract import Query
from csens.members.mlp.learner import MLPMembers
from csens.members.mlp.model import StackedMLP
from csens.members.recipes import C45, MLP, Borrowed, Recipe
from csens.model import Model, fit_model
from csens.rules import check_options
from csens.runtime import CPU, Runtime, torch_threads


class ClassSwitchingClassifier(ClassifierMixin, BaseEstimator):
    """An ensemble whose members each learn from their own randomly switched labels.

    X may be an array or a DataFrame, with numeric, nominal, boolean and date columns and missing
    values. It is standardised here. Below, M is members, Q rows, K classes.

    Parameters
    ----------
    base
        The member type, `MLP(...)`, `KNN(...)` or any scikit-learn classifier. None is `MLP()`.
    p_hat
        How much to switch, from 0 up to 1. Each member has p̂·(K−1)/K of its labels changed.
    n_estimators
        Members.
    voting
        "soft" averages the members' probabilities; "hard" counts their labels.
    diversity
        "switching"; "flipping", which keeps the class sizes; "bagging", a bootstrap sample on top
        of switching (set p_hat=0 for plain bagging); or "boosting", which switches nothing.
    emphasis, emphasis_alpha, emphasis_beta
        Whether to weight rows by how critical a first, plain model finds them. α is the weight
        that all rows keep; β divides the rest between errors and nearness to the border.
    class_weight
        None, "balanced", or a mapping from class to weight.
    backend
        What trains MLPs: "numba" (CPU), "triton" (CUDA), "torch" (any device), or "auto".
    device
        "auto" takes CUDA where there is one. Otherwise anything that `torch.device` takes.
    n_jobs
        CPU threads. None uses all cores.
    random_state
        Fixes the result, whatever the thread count or the order of the rows. None draws a seed.

    Attributes
    ----------
    classes_, n_features_in_, feature_names_in_
        As in scikit-learn.
    oob_score_, oob_decision_function_
        Accuracy and probabilities on the training rows, from the members that held each row out
        (leave-one-out for k-NN). NaN where there is no such member.
    network_, best_epochs_, train_loss_, validation_loss_
        For MLP members: the stacked torch model, each member's best epoch counted from 1, and
        its mean squared errors as [M, epochs run], NaN after it stopped.
    """

    model_: Model

    def __init__(
        self,
        base: BaseEstimator | None = None,
        *,
        p_hat: float = settings.P_HAT,
        n_estimators: int = settings.N_ESTIMATORS,
        voting: str = settings.VOTING,
        diversity: str = SWITCHING.diversity,
        emphasis: bool = SWITCHING.emphasis,
        emphasis_alpha: float = SWITCHING.emphasis_alpha,
        emphasis_beta: float = SWITCHING.emphasis_beta,
        class_weight: str | Mapping | None = None,
        backend: str = "auto",
        device: str | int | torch.device = "auto",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.base = base
        self.p_hat = p_hat
        self.n_estimators = n_estimators
        self.voting = voting
        self.diversity = diversity
        self.emphasis = emphasis
        self.emphasis_alpha = emphasis_alpha
        self.emphasis_beta = emphasis_beta
        self.class_weight = class_weight
        self.backend = backend
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit all members. Small whole weights count as copies of a row; others scale its loss."""
        recipe, seed = self._checked_recipe(), self._seed()
        diversity = Diversity(**{name: getattr(self, name) for name in vars(SWITCHING)})
        diversity.check(recipe, self.p_hat)
        runtime = Runtime.resolve(self.device, self.backend, self.n_jobs)
        with torch_threads(runtime.n_threads):
            self.model_ = fit_model(
                X,
                y,
                sample_weight,
                recipe=recipe,
                p_hat=float(self.p_hat),
                n_members=int(self.n_estimators),
                diversity=diversity,
                class_weight=self.class_weight,
                voting=self.voting,
                seed=seed,
                runtime=runtime,
            )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class with the largest `predict_proba`, shape [Q]."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities [Q, K], never 0. A soft vote's have switching's flattening undone."""
        with self._asking(X) as (ensemble, query, runtime):
            return ensemble.proba(query, self.voting, runtime)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, for labels in any form that `fit` takes."""
        return super().score(X, unboxed(y), sample_weight)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """`predict` by the first 1, 2, …, M members."""
        with self._asking(X) as (ensemble, query, runtime):
            (stages,) = ensemble.staged_labels(query, (self.voting,), runtime)
        return (self.classes_[labels] for labels in stages)

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """`predict_proba` by the first 1, 2, …, M members."""
        with self._asking(X) as (ensemble, query, runtime):
            return iter(ensemble.staged_proba(query, self.voting, runtime))

    def predict_members(self, X: Any) -> np.ndarray:
        """Each member's own label, shape [M, Q]."""
        with self._asking(X) as (ensemble, query, runtime):
            parts = [outputs.labels.cpu() for _, outputs in ensemble.outputs(query, runtime)]
        return self.classes_[torch.cat(parts, dim=1).numpy()]

    def predict_members_proba(self, X: Any) -> np.ndarray:
        """Each member's own probabilities, still flattened by switching, shape [M, Q, K]."""
        with self._asking(X) as (ensemble, query, runtime):
            parts = [outputs.proba.cpu() for _, outputs in ensemble.outputs(query, runtime)]
        return torch.cat(parts, dim=1).numpy()

    def disagreement(self, X: Any) -> np.ndarray:
        """The share of members whose own label is not the prediction, shape [Q]."""
        with self._asking(X) as (ensemble, query, runtime):
            winners = ensemble.proba(query, self.voting, runtime).argmax(axis=1)
            return np.concatenate([
                (outputs.labels.cpu().numpy() != winners[rows]).mean(axis=0)
                for rows, outputs in ensemble.outputs(query, runtime)
            ])  # fmt: skip

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model as one safetensors file, which `csens.load` reads."""
        storage.write(Path(path), self._model, self.get_params(deep=False))

    @property
    def classes_(self) -> np.ndarray:
        return self._model.classes

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._model.schema.named:
            raise AttributeError("The model was fitted without column names.")
        return np.array(self._model.schema.names, dtype=object)

    @property
    def oob_decision_function_(self) -> np.ndarray | None:
        return self._out_of_bag().proba

    @property
    def oob_score_(self) -> float:
        return self._out_of_bag().accuracy()

    @property
    def network_(self) -> StackedMLP:
        return self._mlp_members().network

    @property
    def best_epochs_(self) -> np.ndarray:
        return self._mlp_members().best_epoch

    @property
    def train_loss_(self) -> np.ndarray:
        return self._mlp_members().losses[..., 0]

    @property
    def validation_loss_(self) -> np.ndarray:
        return self._mlp_members().losses[..., 1]

    def set_params(self, **params: Any) -> Self:
        if params.get("base", self.base) is None and any("base__" in name for name in params):
            params["base"] = MLP()  # So that base__hidden works on the default.
        return super().set_params(**params)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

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

    def _checked_recipe(self) -> Recipe:
        for name, rule in settings.RULES.items():
            rule.check(name, getattr(self, name))
        base = MLP() if self.base is None else self.base
        if not (
            isinstance(base, Recipe) or (isinstance(base, BaseEstimator) and is_classifier(base))
        ):
            raise InputError(
                f"base must be csens.MLP(), csens.KNN() or a scikit-learn classifier; got {base!r}."
            )
        if isinstance(base, C45Classifier):
            base = C45(**base.get_params())
        recipe = clone(base if isinstance(base, Recipe) else Borrowed(base))
        check_options(recipe, prefix="base.")
        return recipe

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
        codes = self._model.schema.codes(X, owner=type(self).__name__)
        with self._running() as (ensemble, runtime):
            yield ensemble, self._model.query(codes, runtime), runtime

    def _out_of_bag(self) -> OutOfBag:
        with self._running() as (ensemble, runtime):
            self._model.out_of_bag.finish(ensemble, self.voting, runtime)
        return self._model.out_of_bag

    def _mlp_members(self) -> MLPMembers:
        members = self._model.ensemble.members
        if not isinstance(members, MLPMembers):
            raise AttributeError("Only MLP members have a network, epochs and loss curves.")
        return members


def load(path: str | PathLike) -> ClassSwitchingClassifier:
    """Read a model that `save` or `python -m csens.train` wrote. No code runs from the file."""
    model, params = storage.read(Path(path))
    classifier = ClassSwitchingClassifier(**params)
    classifier.model_ = model
    return classifier
