"""Fitting the portfolio's ensembles, within any time limit, and weighting them."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from csens.ensemble.portfolio.blending import fit_sharpness, fit_weights
from csens.ensemble.portfolio.entries import PORTFOLIO, Entry
from csens.ensemble.portfolio.members import LEARNERS, Holding, Portfolio, mean_proba
from csens.ensemble.portfolio.reshaping import Reshaping
from csens.ensemble.switching import switch_labels
from csens.ensemble.voting import Ensemble
from csens.members.contract import Query, Sample, Task
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks

# Members come in fixed batches, so that a time limit which is not reached changes nothing.
_BATCHES = 6
_CELLS_TO_BLEND = 2**20
_REHEARSAL_ROWS = 5


class _Tried(NamedTuple):
    entry: Entry
    holding: Holding
    out_of_bag: np.ndarray  # [N, K], zeros where no member held the row out


def fit_portfolio(
    sample: Sample, time_limit: float | None, seed: int, runtime: Runtime
) -> Ensemble:
    tried = list(_try_entries(sample, time_limit, seed, runtime))
    out_of_bag = np.stack([own.out_of_bag for own in tried])
    judged = np.flatnonzero(_fill_silences(out_of_bag))
    weights, sharpness = np.full(len(tried), 1 / len(tried)), 1.0
    if len(judged):  # Two rows are too few to hold any out.
        rows = judged[:: math.ceil(len(judged) * sample.n_classes / _CELLS_TO_BLEND)]
        proba, truth = out_of_bag[:, rows], (sample.y[rows], sample.weights[rows])
        weights = fit_weights(proba, *truth)
        sharpness = fit_sharpness(np.tensordot(weights, proba, 1), *truth)

    order = np.argsort(-weights, kind="stable")
    choices = [_describe(tried[i], float(weights[i]), sample) for i in order]
    kept = order[weights[order] > 0]
    portfolio = Portfolio(tuple(tried[i].holding for i in kept), choices, out_of_bag[kept])
    return Ensemble(
        portfolio, None, flattening=0, member_weights=weights[kept], sharpness=np.array([sharpness])
    )


def _try_entries(
    sample: Sample, time_limit: float | None, seed: int, runtime: Runtime
) -> Iterator[_Tried]:
    """Each entry gets an equal share of the time that is left."""
    deadline = math.inf
    if time_limit is not None:
        _compile_kernels(sample, runtime)
        deadline = time.monotonic() + time_limit
    for i, entry in enumerate(PORTFOLIO):
        now = time.monotonic()
        if i and now > deadline:
            break
        stage = runtime.stage(i / len(PORTFOLIO), (i + 1) / len(PORTFOLIO))
        stage = replace(stage, deadline=now + (deadline - now) / (len(PORTFOLIO) - i))
        yield _try_entry(entry.for_rows(len(sample.y)), sample, derive(seed, "entry", i), stage)


def _compile_kernels(sample: Sample, runtime: Runtime) -> None:
    """Before the clock starts, or the first fit on a machine would be the worst."""
    few, hurried = sample.take(np.arange(_REHEARSAL_ROWS) % len(sample.y)), runtime.stage(0, 0)
    for entry in {entry.recipe.name: entry for entry in PORTFOLIO}.values():
        _try_entry(entry._replace(n_members=1), few, 0, hurried)


def _try_entry(entry: Entry, sample: Sample, key: int, runtime: Runtime) -> _Tried:
    reshaping = None
    if entry.encoding != "robust":
        reshaping = Reshaping.fit(sample.X, with_bins=entry.encoding == "bins")
        X = reshaping.transform(sample.X)
        sample = replace(sample, X=X, n_categories=np.zeros(X.shape[1], int))

    def task(members: slice) -> Task:
        own, size = derive(key, members.start), members.stop - members.start
        labels = switch_labels(sample.y, sample.n_classes, entry.p_hat, size, derive(own, "labels"))
        return Task(entry.recipe, sample, labels, own)

    learner, own_rows = LEARNERS[entry.recipe.name], Query.of(sample.X, runtime, 0)
    batches = blocks(entry.n_members, entry.n_members // _BATCHES)
    at_once = len(batches)
    if runtime.deadline < math.inf:  # Just enough members to keep the threads busy.
        at_once = math.ceil(runtime.n_threads / batches[0].stop)
    parts, total = [], np.zeros((len(sample.y), sample.n_classes), np.float32)
    for turn in blocks(len(batches), at_once):
        stage = runtime.stage(turn.start / len(batches), turn.stop / len(batches))
        for part in learner.fit(list(map(task, batches[turn])), stage):
            total += part.total_proba(own_rows, runtime).cpu().numpy()
            parts.append(part)
        if runtime.is_late():
            break
    holding = Holding(learner.join(parts), reshaping, entry.p_hat)
    return _Tried(entry, holding, mean_proba(total, entry.p_hat))


def _fill_silences(out_of_bag: np.ndarray) -> np.ndarray:
    """Where an ensemble is silent, put the others' mean. Return which rows have any answer."""
    speaks = out_of_bag.sum(axis=2) > 0
    mean = out_of_bag.sum(axis=0) / speaks.sum(axis=0).clip(1)[:, None]
    np.copyto(out_of_bag, mean, where=~speaks[..., None])
    return speaks.any(axis=0)


def _describe(tried: _Tried, weight: float, sample: Sample) -> dict[str, Any]:
    entry, holding, proba = tried
    wrong, counts = proba.argmax(axis=1) != sample.y, sample.weights * proba.any(axis=1)
    return {
        "ensemble": entry.name,
        "member": entry.recipe.name,
        "options": asdict(entry.recipe),
        "encoding": entry.encoding,
        "p_hat": entry.p_hat,
        "members": len(holding.members),
        "oob_error": float(np.average(wrong, weights=counts)) if counts.any() else None,
        "weight": weight,
    }
