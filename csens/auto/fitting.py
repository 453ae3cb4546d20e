"""From rows to a blended portfolio, within any time limit."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from csens._runtime.devices import Runtime
from csens._runtime.seeds import derive
from csens._runtime.threads import blocks
from csens.auto.blend import fit_blend
from csens.auto.model import AutoModel, BlendedVote
from csens.auto.portfolio import PORTFOLIO, Candidate
from csens.data.encoding import Encoder, PiecewiseLinearEncoder, RobustEncoder
from csens.data.problem import Problem
from csens.ensemble.calibration import Calibration
from csens.ensemble.fitting import Plan, check_room_for, checked_transform, encode, members_task
from csens.ensemble.voting import BaseModel, Ensemble
from csens.learners.base import Members, TrainingSet, fit_members

# Members come in fixed batches, so that a time limit which is not reached changes nothing.
_BATCHES = 6
_REHEARSAL_ROWS = 5
_PILOT_ROWS = 2000
# A tree's time grows with its rows to about this power, as it deepens and outgrows the cache.
_TREE_GROWTH = 1.4


class CandidateFit(NamedTuple):
    candidate: Candidate
    model: BaseModel
    out_of_bag: np.ndarray  # [N, K], NaN where no member held the row out
    validation: np.ndarray  # [3, N, K], the same by the members as kept, and by each half of them


def fit_portfolio(
    problem: Problem, time_limit: float | None, seed: int, runtime: Runtime
) -> tuple[AutoModel, BlendedVote, np.ndarray]:
    """Return the model, its out-of-bag vote, and which of the problem's rows that is for."""
    scaler, data, order = encode(problem, PORTFOLIO[0].config.learner)
    assert isinstance(scaler, RobustEncoder)
    check_room_for([Plan(data, candidate.config, seed) for candidate in PORTFOLIO])
    fits = list(_fit_candidates(scaler, problem.codes[order], data, time_limit, seed, runtime))
    out_of_bag = np.stack([fit.out_of_bag for fit in fits])
    blend = fit_blend(out_of_bag, data.y, data.weights)
    deployed = blend.for_all_members(
        np.stack([fit.validation for fit in fits], axis=1), data.y, data.weights
    )
    ranking = np.argsort(-blend.weights, kind="stable")
    portfolio = [_describe(fits[i], float(blend.weights[i]), data.y) for i in ranking]
    kept = ranking[blend.weights[ranking] > 0]
    blend, deployed = (replace(own, weights=own.weights[kept]) for own in (blend, deployed))
    model = AutoModel(tuple(fits[i].model for i in kept), deployed, portfolio)
    vote = BlendedVote(
        blend, lambda rows: out_of_bag[kept, rows], len(order), data.n_classes, len(fits)
    )
    return model, vote, order


def _fit_candidates(
    scaler: RobustEncoder,
    codes: np.ndarray,
    data: TrainingSet,
    time_limit: float | None,
    seed: int,
    runtime: Runtime,
) -> Iterator[CandidateFit]:
    """Each gets an equal share of the time that is left."""
    deadline = math.inf
    if time_limit is not None:
        few = data.take(np.arange(_REHEARSAL_ROWS) % len(data.y))
        for candidate in PORTFOLIO[:2]:  # Compiling comes before the clock starts.
            _fit_candidate(candidate.with_members(1), scaler, few, 0, runtime.quiet())
        deadline = time.monotonic() + time_limit
    for i, candidate in enumerate(PORTFOLIO):
        now = time.monotonic()
        if i and now > deadline:
            break
        stage = runtime.stage(i / len(PORTFOLIO), (i + 1) / len(PORTFOLIO))
        stage = replace(stage, deadline=now + (deadline - now) / (len(PORTFOLIO) - i))
        encoder: Encoder = scaler
        encoded, candidate = data, candidate.for_rows(len(data.y))
        if candidate.n_bins is not None:
            encoder = PiecewiseLinearEncoder.from_scaled(scaler, data.X, candidate.n_bins)
            X = checked_transform(encoder, codes, np.float32)
            encoded = replace(data, X=X, n_categories=encoder.n_categories)
        if time_limit is not None and len(data.y) > _PILOT_ROWS:
            candidate = _within_reach(candidate, encoder, encoded, stage)
        yield _fit_candidate(candidate, encoder, encoded, derive(seed, "entry", i), stage)


def _within_reach(
    candidate: Candidate, encoder: Encoder, data: TrainingSet, runtime: Runtime
) -> Candidate:
    """Members that cannot stop after an epoch draw as many rows as time allows."""
    config = candidate.config
    if (most := config.learner.get_params().get("max_rows")) is None:
        return candidate
    pilot = data.take(np.arange(_PILOT_ROWS) * len(data.y) // _PILOT_ROWS)
    start = time.monotonic()
    _fit_candidate(candidate.with_members(1), encoder, pilot, 0, runtime.quiet())
    now = time.monotonic()
    per_batch = (now - start + 1e-6) * math.ceil(config.n_estimators / _BATCHES / runtime.n_threads)
    rows = _PILOT_ROWS * max(1, (runtime.deadline - now) / per_batch) ** (1 / _TREE_GROWTH)
    learner = clone(config.learner).set_params(max_rows=round(min(rows, most)))
    return candidate._replace(config=replace(config, learner=learner))


def _fit_candidate(
    candidate: Candidate, encoder: Encoder, data: TrainingSet, seed: int, runtime: Runtime
) -> CandidateFit:
    config = candidate.config
    batches = blocks(config.n_estimators, config.n_estimators // _BATCHES)
    plans = [
        Plan(data, replace(config, n_estimators=own.stop - own.start), derive(seed, own.start))
        for own in batches
    ]
    at_once = len(plans)
    if runtime.deadline < math.inf:  # Just enough members to keep the threads busy.
        at_once = math.ceil(runtime.n_threads / batches[0].stop)
    parts: list[Members] = []
    totals = np.zeros((3, len(data.y), data.n_classes))
    for turn in blocks(len(plans), at_once):
        stage = runtime.stage(turn.start / len(plans), turn.stop / len(plans))
        for result in fit_members([members_task(plan, stage) for plan in plans[turn]], stage):
            assert result.out_of_bag is not None
            total = result.out_of_bag.total()
            totals[0] += total
            totals[1 + len(parts) % 2] += result.validation.total() if result.validation else total
            parts.append(result.members)
        if runtime.is_late():
            break
    ensemble = Ensemble(parts[0].concatenate(parts), None, Calibration(config.p_hat))
    totals = np.stack([totals[0], totals[1:].sum(axis=0), *totals[1:]])
    proba = ensemble.calibration.apply(ensemble.shares(totals)).astype(np.float32)
    return CandidateFit(
        candidate, BaseModel(config.learner, encoder, ensemble), proba[0], proba[1:]
    )


def _describe(fit: CandidateFit, weight: float, y: np.ndarray) -> dict[str, Any]:
    candidate, model, proba, _ = fit
    wrong = (proba.argmax(axis=1) != y)[~np.isnan(proba[:, 0])]
    return {
        "ensemble": candidate.name,
        "member": model.learner.name,
        "options": model.learner.get_params(),
        "encoding": {None: "robust", 0: "clipped"}.get(candidate.n_bins, "bins"),
        "p_hat": candidate.config.p_hat,
        "members": len(model.ensemble.members),
        "oob_error": float(wrong.mean()) if len(wrong) else None,
        "weight": weight,
    }
