"""From rows to a weighted, calibrated portfolio."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from csens.ensemble.portfolio.blending import fit_sharpness, fit_weights, tempered
from csens.ensemble.portfolio.copies import merge_copies
from csens.ensemble.portfolio.members import Portfolio
from csens.ensemble.portfolio.trials import Tried, try_entries
from csens.ensemble.voting import Ensemble
from csens.members.contract import Sample
from csens.runtime import Runtime

_CELLS_TO_BLEND = 2**20
_KNOWN_SHARE = 0.25  # More costs accuracy on new rows when the copies are an accident.


def fit_portfolio(
    sample: Sample, time_limit: float | None, seed: int, runtime: Runtime
) -> Ensemble:
    distinct, places = merge_copies(sample)
    tried = list(try_entries(distinct, time_limit, seed, runtime))
    out_of_bag = np.stack([own.out_of_bag for own in tried])
    judged = np.flatnonzero(_fill_silences(out_of_bag))
    weights, sharpness = np.full(len(tried), 1 / len(tried)), 1.0
    if len(judged):  # Two rows are too few to hold any out.
        rows = judged[:: math.ceil(len(judged) * sample.n_classes / _CELLS_TO_BLEND)]
        weights, sharpness = _blend(
            tried, out_of_bag[:, rows], distinct.take(rows), np.bincount(places)[rows], runtime
        )

    order = np.argsort(-weights, kind="stable")
    choices = [_describe(tried[i], float(weights[i]), places, sample.y) for i in order]
    kept = order[weights[order] > 0]
    holdings = tuple(tried[i].holding for i in kept)
    portfolio = Portfolio(holdings, choices, out_of_bag[kept[:, None], places])
    return Ensemble(
        portfolio, None, flattening=0, member_weights=weights[kept], sharpness=np.array([sharpness])
    )


def _blend(
    tried: list[Tried], as_new: np.ndarray, rows: Sample, copies: np.ndarray, runtime: Runtime
) -> tuple[np.ndarray, float]:
    """The weights and the sharpness, from out-of-bag probabilities [ensembles, rows, K].

    Where rows repeat, some future ones may too, and remembering them pays. So a row counts as new
    and, if it has copies, a little as known. Calibration is for new rows alone.
    """
    own = tempered(rows.weights)
    known = np.flatnonzero(copies > 1)
    proba, counted = as_new, np.r_[: len(own), known]
    if len(known):
        as_known = np.stack([one.holding.proba(rows.X[known], runtime) for one in tried])
        proba = np.concatenate([as_new, as_known], axis=1)
    weights = fit_weights(proba, rows.y[counted], np.r_[own, _KNOWN_SHARE * own[known]])
    return weights, fit_sharpness(np.tensordot(weights, as_new, 1), rows.y, own)


def _fill_silences(out_of_bag: np.ndarray) -> np.ndarray:
    """Where an ensemble is silent, put the others' mean. Return which rows have any answer."""
    speaks = out_of_bag.sum(axis=2) > 0
    mean = out_of_bag.sum(axis=0) / speaks.sum(axis=0).clip(1)[:, None]
    np.copyto(out_of_bag, mean, where=~speaks[..., None])
    return speaks.any(axis=0)


def _describe(tried: Tried, weight: float, places: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    entry, holding, proba = tried
    wrong = (proba.argmax(axis=1)[places] != y)[proba.sum(axis=1)[places] > 0]
    return {
        "ensemble": entry.name,
        "member": entry.recipe.name,
        "options": asdict(entry.recipe),
        "encoding": entry.encoding,
        "p_hat": entry.p_hat,
        "members": len(holding.members),
        "oob_error": float(wrong.mean()) if len(wrong) else None,
        "weight": weight,
    }
