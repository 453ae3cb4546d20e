"""A result as plain numbers. The terminal, files, figures and TensorBoard all show these."""

import platform
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from csens import __version__
from csens.ensemble.portfolio.members import Portfolio
from csens.members.mlp.backends.choice import backend_name
from csens.members.mlp.learner import MLPMembers
from csens.members.recipes import KNN
from csens.runtime import Runtime
from csens.study.design import Design
from csens.study.protocol import Result
from csens.study.scores import balanced_accuracy

MEASURES = ("baseline", "hard", "soft")


def summarise(result: Result, design: Design, runtime: Runtime) -> dict[str, Any]:
    by_fold = {"baseline": result.baseline_errors}
    by_fold |= {voting: errors[:, -1] for voting, errors in result.scores.errors.items()}
    balanced = {
        voting: balanced_accuracy(counts) for voting, counts in result.scores.confusions.items()
    }
    members = result.model.ensemble.members
    libraries = {
        name: metadata.version(name) for name in ("torch", "numba", "numpy", "scikit-learn")
    }
    return {
        **{f"{name}_error": float(errors.mean()) for name, errors in by_fold.items()},
        **{f"{name}_error_sd": _spread(errors) for name, errors in by_fold.items()},
        "balanced_accuracy": balanced[design.voting],
        **{f"{voting}_balanced_accuracy": value for voting, value in balanced.items()},
        "tested_rows": int(result.scores.confusions["soft"].sum()) // design.repeats,
        "fold_errors": {name: errors.tolist() for name, errors in by_fold.items()},
        "selections": [asdict(recipe) for recipe in result.selections],
        "final_selection": asdict(result.model.recipe),
        **({"portfolio": members.choices} if isinstance(members, Portfolio) else {}),
        "backend": _backend(result, runtime),
        "device": str(runtime.device),
        "threads": runtime.n_threads,
        "versions": {"csens": __version__, "python": platform.python_version(), **libraries},
        "timings": result.seconds,
    }


def error_by_size(result: Result) -> pd.DataFrame:
    """Mean test errors of the first 1, 2, …, M members, beside the baseline's."""
    curves = pd.DataFrame(
        {f"{name}_error": e.mean(axis=0) for name, e in result.scores.errors.items()}
    )
    curves.insert(0, "n_estimators", curves.index + 1)
    return curves.assign(baseline_error=result.baseline_errors.mean())


def _spread(errors: np.ndarray) -> float | None:
    return float(errors.std(ddof=1)) if len(errors) > 1 else None


def _backend(result: Result, runtime: Runtime) -> str:
    members = result.model.ensemble.members
    if isinstance(members, MLPMembers):
        return backend_name(members.network.shape, runtime)
    if hasattr(result.model.recipe, "build"):
        return "scikit-learn"
    return "torch" if isinstance(result.model.recipe, KNN) else "numba"
