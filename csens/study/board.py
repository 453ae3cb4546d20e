"""TensorBoard events: one run per job, with few enough points that a whole sweep stays quick."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from torch.utils.tensorboard import SummaryWriter

from csens.members.contract import Members
from csens.members.mlp.learner import MLPMembers
from csens.members.recipes import RECIPES
from csens.study.summary import MEASURES

_SUFFIX = ".csens"
_MOST_POINTS = 100
_QUANTILES = {"median": 0.5, "q10": 0.1, "q90": 0.9}
_CURVES = ("training", "validation")
# TensorBoard lines a sweep up only if every job has the same hyperparameters.
_UNUSED = {f"base.{field.name}": "-" for recipe in RECIPES.values() for field in fields(recipe)}


def write_events(
    folder: Path, summary: Mapping[str, Any], curves: pd.DataFrame, members: Members, n_singles: int
) -> None:
    for stale in folder.glob(f"*tfevents*{_SUFFIX}"):  # An earlier run's would mix with these.
        stale.unlink()
    with SummaryWriter(str(folder), max_queue=1000, filename_suffix=_SUFFIX) as writer:
        for name in MEASURES:
            _add_curve(writer, f"error_by_size/{name}", curves[f"{name}_error"].to_numpy())
        if isinstance(members, MLPMembers):
            _add_history(writer, members, n_singles)
        bands = {
            f"{curve} error: median and 10% to 90% of members": [
                "Margin", [f"{curve}/{name}" for name in _QUANTILES],
            ]
            for curve in _CURVES
        }  # fmt: skip
        by_size = ["Multiline", [f"error_by_size/{name}" for name in MEASURES]]
        writer.add_custom_scalars({"Members": bands, "Ensemble": {"error by size": by_size}})

        # Not `add_hparams`, whose list of columns hides from TensorBoard which ones differ.
        options = _UNUSED | summary["options"]
        own = {name: _hparam(name, value) for name, value in options.items()}
        trial = f"{folder.parent.name} {summary['fingerprint'][:6]}"
        writer.file_writer.add_summary(hparams_pb(own, trial_id=trial))
        writer.add_scalar("result/balanced_accuracy", summary["balanced_accuracy"])


def _add_history(writer: SummaryWriter, members: MLPMembers, n_singles: int) -> None:
    writer.add_histogram("stopping/best_epoch", members.best_epoch, bins=20)
    for curve, losses in zip(_CURVES, members.losses.transpose(2, 0, 1), strict=True):
        # Holding a stopped member at its last value keeps the bands about all members.
        held = pd.DataFrame(losses).ffill(axis="columns").to_numpy()
        for name, quantile in _QUANTILES.items():
            _add_curve(writer, f"{curve}/{name}", np.quantile(held, quantile, axis=0))
        for m, own in enumerate(losses[:n_singles]):
            _add_curve(writer, f"{curve}_members/{m:03d}", own)


def _add_curve(writer: SummaryWriter, tag: str, values: np.ndarray) -> None:
    steps = np.flatnonzero(np.isfinite(values))
    thinned = np.linspace(0, len(steps) - 1, min(len(steps), _MOST_POINTS)).round().astype(int)
    for step in steps[thinned]:
        writer.add_scalar(tag, values[step], step + 1)


def _hparam(name: str, value: Any) -> float | str:
    """A column must keep one type, and members' options may be numbers, grids or unused."""
    if name in ("p_hat", "n_estimators") and value is None:  # base=auto
        return np.nan
    is_number = type(value) in (int, float) and not name.startswith("base.")
    return float(value) if is_number else str(value)
