"""The scikit-learn classifiers."""

from os import PathLike
from pathlib import Path

from csens import storage
from csens.estimator.auto import AutoClassifier
from csens.estimator.switching import ClassSwitchingClassifier
from csens.members.recipes import Auto

__all__ = ["AutoClassifier", "ClassSwitchingClassifier", "load"]


def load(path: str | PathLike) -> AutoClassifier | ClassSwitchingClassifier:
    """Read a model that `save` or `python -m csens.train` wrote. No code runs from the file."""
    model, params = storage.read(Path(path))
    kind = AutoClassifier if isinstance(model.recipe, Auto) else ClassSwitchingClassifier
    classifier = kind(**params)
    classifier.model_ = model
    return classifier
