"""Members that are scikit-learn classifiers."""

import zipfile
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.utils.validation import has_fit_parameter

from csens.data.encoding import Encoder
from csens.errors import InputError
from csens.members.contract import Sample
from csens.members.separate import SeparateMembers

# What scikit-learn's own classifiers hold beyond the types that skops trusts by itself.
_TRUSTED = [
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels.ConstantKernel",
    "sklearn.gaussian_process.kernels.Product",
    "sklearn.gaussian_process.kernels.RBF",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
]


class ScikitMembers(SeparateMembers):
    ENCODER: ClassVar[type] = Encoder
    INPUT_DTYPE: ClassVar[type] = np.float64

    @staticmethod
    def fit_one(recipe: Any, sample: Sample, labels: np.ndarray, seed: int) -> Any:
        # A tiny sample can be left with one class, which many classifiers refuse.
        member = recipe.build() if labels.min() < labels.max() else DummyClassifier()
        seeds = {name: seed for name in member.get_params() if name.endswith("random_state")}
        member.set_params(**seeds)
        if (sample.weights == 1).all():
            return member.fit(sample.X, labels)
        if not has_fit_parameter(member, "sample_weight"):
            raise InputError(
                f"{type(member).__name__} takes no sample_weight, which row weights, "
                "class_weight, emphasis and boosting all need."
            )
        return member.fit(sample.X, labels, sample_weight=sample.weights)

    def proba_of(self, member: Any, X: np.ndarray) -> np.ndarray:
        proba = np.zeros((len(X), self.n_classes))
        if hasattr(member, "predict_proba"):
            proba[:, member.classes_] = member.predict_proba(X)
        else:
            proba[np.arange(len(X)), member.predict(X)] = 1
        return proba

    def arrays(self) -> dict[str, np.ndarray]:
        return {"skops": np.frombuffer(to_bytes(list(self.fitted)), np.uint8)}

    @classmethod
    def restore(
        cls, recipe: Any, n_inputs: int, n_classes: int, arrays: dict[str, np.ndarray]
    ) -> Self:
        return cls(tuple(from_bytes(arrays["skops"].tobytes())), n_classes)


def to_bytes(estimators: Any) -> bytes:
    """Serialise with skops, which rebuilds objects of listed types and runs no stored code."""
    from skops import io

    data = io.dumps(estimators, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    if strangers := set(io.get_untrusted_types(data=data)) - set(_TRUSTED):
        raise InputError(
            f"A model file cannot hold {', '.join(sorted(strangers))} safely; pickle this model."
        )
    return data


def from_bytes(data: bytes) -> Any:
    from skops import io

    return io.loads(data, trusted=_TRUSTED)
