"""What the ensemble classifiers share: fitting, asking and saving a model."""

import importlib.util
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from csens import storage
from csens._runtime.compiling import clock
from csens._runtime.devices import Runtime
from csens._runtime.limits import check_size
from csens._runtime.options import NONE, SEED, Rule, number, one_of
from csens.data.classifier import TableClassifier
from csens.data.dependence import INDEPENDENT, Dependence
from csens.data.problem import Problem
from csens.ensemble.config import VOTING
from csens.ensemble.decisions import (
    METRIC,
    DecisionRule,
    cross_fitted_f1,
    plain_costs,
    positive_class,
)
from csens.ensemble.explanations import background, shapley_values
from csens.ensemble.voting import Fit, Model, OutOfBag, Vote
from csens.errors import InputError, issue_warnings
from csens.learners import Learner

_WEIGHTS = Rule(
    lambda given: (
        isinstance(given, Mapping)
        and all(map(number(lambda weight: weight >= 0, "").accepts, given.values()))
    ),
    "a mapping from class to a weight of 0 or more",
)
CLASS_WEIGHT = one_of("balanced") | _WEIGHTS | NONE


class EnsembleClassifier(TableClassifier, ABC):
    """The methods with an underscore are also for the study, which fits many estimators at once."""

    # Left unset, groups that were routed to a splitter would be an error here, or be ignored.
    __metadata_request__fit: ClassVar = {"groups": True, "time": True}
    _file_name: ClassVar[str]

    model_: Model
    _out_of_bag: OutOfBag
    _background: np.ndarray | None
    """Made-up rows with the training columns' quantiles, which explanations compare a row with."""
    voting: str
    class_weight: str | Mapping | None
    costs: Any
    metric: str
    backend: str
    device: Any
    n_jobs: int | None
    random_state: int | np.random.RandomState | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit the model, and calibrate its probabilities on out-of-bag predictions.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            An array, a sparse matrix, or a pandas, Polars or Arrow table.
        y : array-like of shape (n_rows,)
            The classes.
        sample_weight : array-like of shape (n_rows,), optional
            Small whole weights count as copies of a row. Others scale its loss.
        groups : array-like of shape (n_rows,) or str, optional
            Each row's group, or the name of the column that holds it. No split cuts across a group.
            By default, an identifier whose values repeat is the group, and copies of a row stay
            together. "none" turns both off.
        time : array-like of shape (n_rows,) or str, optional
            Each row's date or place in time, or the name of the column that holds it. Members are
            validated on later rows than they train on, and then fitted again on all rows. By
            default, a date column that the rows are sorted by is the time. "none" turns that off.

        Returns
        -------
        self

        Warns
        -----
        InputWarning
            If a column is left out, groups or time are recognised, or training did not converge.

        Examples
        --------
        >>> import numpy as np
        >>> from csens import AutoClassifier
        >>> patients = np.arange(120) // 4
        >>> X = np.random.default_rng(0).normal(size=(120, 3))
        >>> AutoClassifier().fit(X, X[:, 0] > 0, groups=patients).oob_score_ > 0.9
        True
        """
        start = clock()
        self._check_params()
        runtime = Runtime.resolve(self.device, self.backend, self.n_jobs)
        problem = Problem.read(X, y, sample_weight, groups=groups, time=time, read=self.read)
        (fit,) = fit_together([self], [problem], replace(runtime, seconds_spent=clock() - start))
        issue_warnings(fit.notes)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class: the likeliest, or the best under `costs` or `metric`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> from csens import AutoClassifier
        >>> AutoClassifier().fit([[0], [1], [8], [9]], list("aabb")).predict([[2], [7]]).tolist()
        ['a', 'b']
        """
        labels = self._decide(self._vote(X))
        return self.classes_[labels]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, which is never 0.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The columns follow `classes_`.

        Examples
        --------
        >>> from csens import AutoClassifier
        >>> AutoClassifier().fit([[0], [1], [8], [9]], list("aabb")).predict_proba([[7]]).shape
        (1, 2)
        """
        return self._vote(X).proba(self.voting)

    def disagreement(self, X: Any) -> np.ndarray:
        """Return the share of members whose own label is not the likeliest class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        ndarray of shape (n_rows,)

        Examples
        --------
        >>> from csens import KNN, ClassSwitchingClassifier
        >>> model = ClassSwitchingClassifier(KNN(1), p_hat=0).fit([[0], [9]], ["a", "b"])
        >>> model.disagreement([[2]]).tolist()
        [0.0]
        """
        return self._vote(X).disagreement(self.voting)

    def explain(self, X: Any) -> Any:
        """Return what each column adds to each row's probabilities, as Shapley values.

        It needs the `explain` extra, and takes about 64 predictions for each cell of X.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        shap.Explanation
            Its `values` have the shape (n_rows, columns in use, n_classes). With its `base_values`
            they add up to `predict_proba`.

        Examples
        --------
        >>> from csens import AutoClassifier
        >>> model = AutoClassifier().fit([[0], [1], [8], [9]], list("aabb"))
        >>> bool(model.explain([[9]]).values[0, 0, 1] > 0)
        True
        """
        try:
            import shap
        except ImportError:
            raise InputError("explain needs shap; install csens with its explain extra.") from None

        runtime, usual, table = self._runtime(), self._checked_background(), self._table(X)
        expected = self._model.vote(usual, runtime).proba(self.voting).mean(axis=0)
        return shap.Explanation(
            self._shapley_values(table.codes, runtime),
            np.tile(expected, (len(table.codes), 1)),
            table.features.to_numpy(),
            feature_names=table.schema.names,
            output_names=list(map(str, self.classes_)),
        )

    def save(self, path: str | PathLike) -> None:
        """Write the fitted model as one safetensors file, whole or not at all.

        Parameters
        ----------
        path : str or PathLike
            Where to write it. `csens.load` reads it back.

        Examples
        --------
        >>> import csens
        >>> csens.AutoClassifier().fit([[0], [1], [8], [9]], list("aabb")).save("model.safetensors")
        >>> csens.load("model.safetensors")
        AutoClassifier()
        """
        self._model.finish(self._runtime())
        self._rule()
        parts = self.schema_, self.classes_, self.model_, self._out_of_bag, self._background
        storage.write(
            Path(path), storage.SavedModel(self._file_name, self.get_params(deep=False), *parts)
        )

    def to_onnx(self, path: str | PathLike) -> None:
        """Write the fitted model as an ONNX graph, which runs without csens.

        It needs the `onnx` extra. The graph has an input for each column in use, and gives `label`
        and `probabilities` as `predict` and `predict_proba` do.

        Parameters
        ----------
        path : str or PathLike
            Where to write it.

        Raises
        ------
        InputError
            If the members are not MLPs, random trees or boosted trees.

        Examples
        --------
        >>> import csens, onnx
        >>> csens.AutoClassifier().fit([[0], [1], [8], [9]], list("aabb")).to_onnx("model.onnx")
        >>> [own.name for own in onnx.load("model.onnx").graph.output]
        ['label', 'probabilities']
        """
        model = self._model
        if importlib.util.find_spec("onnx") is None:
            raise InputError("Exporting needs onnx; install csens with its onnx extra.")
        from csens.onnx_export import export

        export(Path(path), model, self.schema_, self.classes_, self.voting, self._rule())

    @property
    def oob_decision_function_(self) -> np.ndarray:
        """The training rows' probabilities by the members that held each out; NaN if none did."""
        model, out_of_bag = self._model, self._out_of_bag
        if out_of_bag.proba is None:
            out_of_bag.record(model.leave_one_out(self._runtime()), self.voting)
        assert out_of_bag.proba is not None
        return out_of_bag.proba

    @property
    def oob_score_(self) -> float:
        """The accuracy of deciding by `oob_decision_function_`, on the rows that it covers."""
        proba = self.oob_decision_function_
        if not (known := ~np.isnan(proba[:, 0])).any():
            return np.nan
        right = (self._decide_out_of_bag(INDEPENDENT) == self._out_of_bag.y)[known]
        return float(np.average(right, weights=self._out_of_bag.weights[known]))

    @classmethod
    @abstractmethod
    def _fit_models(
        cls, estimators: Sequence[Self], problems: Sequence[Problem], runtime: Runtime
    ) -> list[Fit]:
        """Fit a model for each estimator, on rows that are already weighted."""

    @abstractmethod
    def _with_base(self, learner: Learner) -> Self:
        """An unfitted copy for one fold of a study, with the learner that was selected there."""

    @abstractmethod
    def _options(self) -> dict[str, Any]:
        """The parameters under the command line's names, with None for those it chooses itself."""

    @abstractmethod
    def _base_options(self) -> dict[str, Any]: ...

    @abstractmethod
    def _cost(self) -> float:
        """The relative time of a fit, for progress bars."""

    @abstractmethod
    def _predictions_per_fit(self) -> float:
        """At the least, how often the training rows could be predicted in the time of a fit."""

    @abstractmethod
    def _has_out_of_bag(self) -> bool: ...

    def _check_room(self, problem: Problem) -> None:
        """Refuse now what a fit would refuse for lack of memory."""

    def _check_classes(self, classes: np.ndarray) -> None:
        if self.costs is not None:
            DecisionRule.of_costs(self.costs, classes)

    def _check_params(self) -> None:
        VOTING.check("voting", self.voting)
        CLASS_WEIGHT.check("class_weight", self.class_weight)
        self._check_decision()
        if not isinstance(self.random_state, np.random.RandomState | None):
            SEED.check("random_state", self.random_state)

    def _check_decision(self) -> None:
        METRIC.check("metric", self.metric)
        if self.costs is None and self.metric == "accuracy":
            return
        name = f"metric={self.metric}" if self.costs is None else "costs"
        if self.costs is not None:
            plain_costs(self.costs)
            if self.metric != "accuracy":
                raise InputError(f"costs and metric={self.metric} each set the rule; give one.")
        if self.class_weight is not None:
            raise InputError(
                f"{name} needs calibrated probabilities, which class_weight changes; drop it."
            )
        if self.voting != "soft":
            raise InputError(f"{name} needs calibrated probabilities; set voting=soft.")
        if self.metric == "f1" and not self._has_out_of_bag():
            raise InputError(
                "metric=f1 is tuned on rows that members held out, and these hold none out; use "
                "diversity=bagging, or costs."
            )

    def _rule(self) -> DecisionRule | None:
        """None is the likeliest class. It follows the parameters, also after a fit."""
        self._check_decision()
        if self.costs is not None:
            return DecisionRule.of_costs(self.costs, self.classes_)
        if self.metric == "accuracy":
            return None
        seen = self._out_of_bag
        if self.metric == "balanced_accuracy":
            return DecisionRule.for_balanced_accuracy(seen.y, seen.weights, len(self.classes_))
        if seen.f1_costs is None:
            proba, positive = self.oob_decision_function_, self._positive_class()
            seen.f1_costs = DecisionRule.for_f1(proba, seen.y, seen.weights, positive).costs
        return DecisionRule(seen.f1_costs)

    def _positive_class(self) -> int:
        seen = self._out_of_bag
        return positive_class(seen.y, seen.weights) if seen.positive is None else seen.positive

    def _decide(self, vote: Vote) -> np.ndarray:
        rule = self._rule()
        return rule.decide(vote.proba(self.voting)) if rule else vote.labels(self.voting)

    def _decide_out_of_bag(self, dependence: Dependence) -> np.ndarray:
        """For scoring: no row is decided by a rule that was tuned on it."""
        proba, seen = self.oob_decision_function_, self._out_of_bag
        if self.metric == "f1":
            return cross_fitted_f1(proba, seen.y, seen.weights, dependence)
        rule = self._rule()
        return rule.decide(proba) if rule else proba.argmax(axis=1)

    def _seed(self) -> int:
        if self.random_state is None:
            return int(np.random.default_rng().integers(2**63))
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(self.random_state)

    @property
    def _model(self) -> Model:
        if not hasattr(self, "model_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.model_

    def _runtime(self) -> Runtime:
        VOTING.check("voting", self.voting)
        # Importing torch to look for a GPU would take longer than most predictions.
        wants_torch = "torch" in sys.modules or self._model.needs_torch or self.backend != "auto"
        device = "cpu" if self.device == "auto" and not wants_torch else self.device
        return Runtime.resolve_or_cpu(device, self.backend, self.n_jobs)

    def _checked_background(self) -> np.ndarray:
        if self._background is None:
            raise InputError(
                "This model was saved by csens 0.1.0, which kept nothing to compare a row with. "
                "Fit it again to get explanations."
            )
        return self._background

    def _shapley_values(self, codes: np.ndarray, runtime: Runtime) -> np.ndarray:
        def predict_proba(rows: np.ndarray) -> np.ndarray:
            return self._model.vote(rows, runtime.quiet()).proba(self.voting)

        return shapley_values(predict_proba, self._checked_background(), codes, runtime.report)

    def _vote(self, X: Any) -> Vote:
        return self._model.vote(self._table(X).codes, self._runtime())


def fit_together(
    estimators: Sequence[EnsembleClassifier], problems: Sequence[Problem], runtime: Runtime
) -> list[Fit]:
    """Fit each estimator on its problem, exactly as `fit` would, but sharing the stacks."""
    for estimator, problem in zip(estimators, problems, strict=True):
        check_size(len(problem), len(problem.schema.columns), len(problem.classes))
        estimator._check_classes(problem.classes)
    weighted = [p.weighted(e.class_weight) for e, p in zip(estimators, problems, strict=True)]
    fits = estimators[0]._fit_models(estimators, [own for own, _ in weighted], runtime)
    fits = [
        fit._replace(rows=rows[fit.rows]) for fit, (_, rows) in zip(fits, weighted, strict=True)
    ]
    for estimator, problem, fit in zip(estimators, problems, fits, strict=True):
        out_of_bag = OutOfBag(problem.y, problem.weights, fit.rows)
        if fit.out_of_bag is None:
            out_of_bag.proba = np.full((len(problem), len(problem.classes)), np.nan)
        elif not fit.model.is_lazy:
            out_of_bag.record(fit.out_of_bag, estimator.voting)
        estimator.schema_ = replace(problem.schema, notes=(*problem.schema.notes, *fit.notes))
        estimator.classes_, estimator.model_ = problem.classes, fit.model
        estimator._out_of_bag, estimator._background = out_of_bag, background(problem.codes)
    return fits
