"""Class-switching ensembles. Names load on first use, so commands can answer before torch does."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from csens.advisor.recommender import Recommendation, recommend_classifier
    from csens.advisor.rough_sets import rough_set_measures
    from csens.c45 import C45Classifier
    from csens.data.options import ReadOptions
    from csens.errors import DivergenceError, InputError, InputWarning
    from csens.estimators import AutoClassifier, ClassSwitchingClassifier, load
    from csens.learners import KNN, MLP, BoostedTrees, RandomTree

_HOMES = {
    "AutoClassifier": "estimators",
    "BoostedTrees": "learners",
    "C45Classifier": "c45",
    "ClassSwitchingClassifier": "estimators",
    "DivergenceError": "errors",
    "InputError": "errors",
    "InputWarning": "errors",
    "KNN": "learners",
    "MLP": "learners",
    "RandomTree": "learners",
    "ReadOptions": "data.options",
    "Recommendation": "advisor.recommender",
    "load": "estimators",
    "recommend_classifier": "advisor.recommender",
    "rough_set_measures": "advisor.rough_sets",
}
__all__ = [
    "KNN",
    "MLP",
    "AutoClassifier",
    "BoostedTrees",
    "C45Classifier",
    "ClassSwitchingClassifier",
    "DivergenceError",
    "InputError",
    "InputWarning",
    "RandomTree",
    "ReadOptions",
    "Recommendation",
    "load",
    "recommend_classifier",
    "rough_set_measures",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'csens' has no attribute {name!r}")
    return getattr(importlib.import_module(f"csens.{_HOMES[name]}"), name)


def _load_pyfunc(path: str) -> Any:
    """What MLflow calls for a model that was logged with `loader_module="csens"`."""
    return __getattr__("load")(path)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
