"""Markdown tables of the experiments. Errors and their differences are in percentage points."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from csens.study.comparison import FIVE_FOLDS, MeanEstimate, estimate_mean

PLAIN = "no switching"
SETTLED_WITHIN = 0.005


def interval(differences: Iterable[float]) -> str:
    """The mean of paired differences over folds ± its 95% interval, bold if that excludes 0."""
    return in_points(estimate_mean(list(differences), FIVE_FOLDS))


def in_points(estimate: MeanEstimate) -> str:
    text = f"{100 * estimate.mean:+z.1f} ± {100 * estimate.margin:.1f}".replace("-", "−")
    return f"**{text}**" if abs(estimate.mean) > estimate.margin else text


def study_errors(runs: pd.DataFrame) -> dict[str, str]:
    cells = {}
    for base, own in runs.groupby("base", sort=False):
        cells[f"one {base}"] = f"{100 * own['baseline'].mean():.1f}"
        for p_hat in own["p_hat"].unique():
            hard, soft = (
                100 * _curves(own, base, p_hat, v)[:, -1].mean() for v in ("hard", "soft")
            )
            cells[f"{base}, p̂ {p_hat:g}"] = f"{hard:.1f} / {soft:.1f}"
    return cells


def claims(runs: pd.DataFrame) -> dict[str, str]:
    """For one data set. A negative difference supports the claim."""
    p_hats = runs["p_hat"].unique()
    low, high = p_hats[p_hats <= 0.4], p_hats[p_hats > 0.4]
    single = {base: own.groupby("fold")["baseline"].first() for base, own in runs.groupby("base")}

    def curves(base: str, rates: Iterable[float], voting: str = "soft") -> np.ndarray:
        return np.array([_curves(runs, base, p_hat, voting) for p_hat in rates])

    def error(base: str, rates: Iterable[float], voting: str = "soft") -> np.ndarray:
        return curves(base, rates, voting)[..., -1].mean(axis=0)

    def jitter(base: str, voting: str) -> float:
        return np.abs(np.diff(curves(base, p_hats, voting))).mean()

    def settles_at(base: str) -> int:
        mean = curves(base, [0.2])[0].mean(axis=0)
        return int(np.flatnonzero(np.abs(mean - mean[-1]) > SETTLED_WITHIN).max(initial=-1) + 2)

    change = {base: error(base, low) - single[base] for base in single}
    cells = {
        "1. One MLP − one k-NN": interval(single["mlp"] - single["knn"]),
        "2. Change from one member to the ensemble, MLP − k-NN": interval(
            change["mlp"] - change["knn"]
        ),
    }
    for base in "mlp", "knn":
        cells |= {
            f"3. p̂ up to 0.4 − above, {base}": interval(error(base, low) - error(base, high)),
            f"3. Best p̂, {base}": f"{min(p_hats, key=lambda p: error(base, [p]).mean()):g}",
            f"4. Soft − hard, {base}": interval(error(base, p_hats) - error(base, p_hats, "hard")),
            f"4. Jitter, soft ÷ hard, {base}": f"{jitter(base, 'soft') / jitter(base, 'hard'):.2f}",
            f"5. Members to settle, {base}": str(settles_at(base)),
        }
    return dict(sorted(cells.items(), key=lambda cell: cell[0][0]))


def comparison(runs: pd.DataFrame, early_stopping: bool) -> dict[str, str]:
    """The error without switching, and each other method's difference from it."""
    errors = runs.pivot(index="fold", columns=["early_stopping", "method"], values="error")
    own = errors[early_stopping]
    others = {method: interval(own[method] - own[PLAIN]) for method in own if method != PLAIN}
    return {f"{PLAIN}: error": f"{100 * own[PLAIN].mean():.1f}", **others}


def _curves(runs: pd.DataFrame, base: object, p_hat: float, voting: str) -> np.ndarray:
    chosen = (runs["base"] == base) & (runs["p_hat"] == p_hat) & (runs["voting"] == voting)
    return np.stack(list(runs.loc[chosen, "errors"]))
