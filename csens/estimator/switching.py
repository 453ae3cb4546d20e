"""The classifier of the published method, with every option open."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone, is_classifier

from csens import settings
from csens.c45 import C45Classifier
from csens.data.options import ReadOptions
from csens.ensemble.diversity import SWITCHING, Diversity
from csens.errors import InputError
from csens.estimator.voter import Voter
from csens.members.mlp.learner import MLPMembers
from csens.members.mlp.model import StackedMLP
from csens.members.recipes import C45, MLP, Borrowed, Recipe
from csens.rules import check_options


class ClassSwitchingClassifier(Voter):
    """An ensemble whose members each learn from their own randomly switched labels.

    X may be an array or a DataFrame, with numeric, nominal, boolean and date columns and missing
    values. It is standardised here. Below, M is members, Q rows, K classes.

    Parameters
    ----------
    base
        The member type, `MLP(...)`, `KNN(...)`, `RandomTree(...)` or any scikit-learn classifier.
        None is `MLP()`.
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
    read
        Overrides for how columns are read: `ReadOptions`, or a dict of its parameters.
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
    feature_kinds_, notes_
        What each column was read as, and what was left out or reinterpreted.
    oob_score_, oob_decision_function_
        Accuracy and probabilities on the training rows, from the members that held each row out
        (leave-one-out for k-NN). NaN where there is no such member.
    network_, best_epochs_, train_loss_, validation_loss_
        For MLP members: the stacked torch model, each member's best epoch counted from 1, and
        its mean squared errors as [M, epochs run], NaN after it stopped.
    """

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
        read: ReadOptions | Mapping[str, Any] | None = None,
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
        self.read = read
        self.backend = backend
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit all members. Small whole weights count as copies of a row; others scale its loss."""
        for name in "p_hat", "n_estimators":
            settings.RULES[name].check(name, getattr(self, name))
        recipe = self._checked_recipe()
        diversity = Diversity(**{name: getattr(self, name) for name in vars(SWITCHING)})
        diversity.check(recipe, self.p_hat)
        size = int(self.n_estimators)
        return self._fit(X, y, sample_weight, recipe, float(self.p_hat), size, diversity)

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

    def _checked_recipe(self) -> Recipe:
        base = MLP() if self.base is None else self.base
        if not (
            isinstance(base, Recipe) or (isinstance(base, BaseEstimator) and is_classifier(base))
        ):
            raise InputError(
                f"base must be csens.MLP(), csens.KNN() or a scikit-learn classifier; got {base!r}."
            )
        if isinstance(base, C45Classifier):
            base = C45(base.confidence, base.min_branch_weight)
        recipe = clone(base if isinstance(base, Recipe) else Borrowed(base))
        check_options(recipe, prefix="base.")
        return recipe

    def _mlp_members(self) -> MLPMembers:
        members = self._model.ensemble.members
        if not isinstance(members, MLPMembers):
            raise AttributeError("Only MLP members have a network, epochs and loss curves.")
        return members
