"""Fitting each of the portfolio's ensembles, within any time limit."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from csens.ensemble.portfolio.entries import PORTFOLIO, Entry
from csens.ensemble.portfolio.members import LEARNERS, Holding, mean_proba
from csens.ensemble.portfolio.reshaping import Reshaping
from csens.ensemble.switching import switch_labels
from csens.members.contract import Query, Sample, Task
from csens.members.recipes import RandomTree
from csens.randomness import derive
from csens.runtime import Runtime
from csens.threads import blocks

# Members come in fixed batches, so that a time limit which is not reached changes nothing.
_BATCHES = 6
_REHEARSAL_ROWS = 5
_PILOT_ROWS = 2000
# A tree's time grows with its rows to about this power, as it deepens and outgrows the cache.
_TREE_GROWTH = 1.4


class Tried(NamedTuple):
    entry: Entry
    holding: Holding
    out_of_bag: np.ndarray  # [N, K], zeros where no member held the row out


def try_entries(
    sample: Sample, time_limit: float | None, seed: int, runtime: Runtime
) -> Iterator[Tried]:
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
        entry = entry.for_rows(len(sample.y))
        if time_limit is not None and len(sample.y) > _PILOT_ROWS:
            entry = _within_reach(entry, sample, stage)
        yield _try_entry(entry, sample, derive(seed, "entry", i), stage)


def _compile_kernels(sample: Sample, runtime: Runtime) -> None:
    """Before the clock starts, or the first fit on a machine would be the worst."""
    few = sample.take(np.arange(_REHEARSAL_ROWS) % len(sample.y))
    for entry in {entry.recipe.name: entry for entry in PORTFOLIO}.values():
        _try_entry(entry._replace(n_members=1), few, 0, runtime.stage(0, 0))


def _within_reach(entry: Entry, sample: Sample, runtime: Runtime) -> Entry:
    """An MLP can stop after any epoch. A tree cannot, so it draws as many rows as time allows."""
    if not isinstance(entry.recipe, RandomTree):
        return entry
    pilot = sample.take(np.arange(_PILOT_ROWS) * len(sample.y) // _PILOT_ROWS)
    start = time.monotonic()
    _try_entry(entry._replace(n_members=1), pilot, 0, runtime.stage(0, 0))
    now = time.monotonic()
    per_batch = (now - start + 1e-6) * math.ceil(entry.n_members / _BATCHES / runtime.n_threads)
    rows = _PILOT_ROWS * max(1, (runtime.deadline - now) / per_batch) ** (1 / _TREE_GROWTH)
    max_rows = round(min(rows, entry.recipe.max_rows))
    return entry._replace(recipe=replace(entry.recipe, max_rows=max_rows))


def _try_entry(entry: Entry, sample: Sample, key: int, runtime: Runtime) -> Tried:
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
    return Tried(entry, holding, mean_proba(total, entry.p_hat))
