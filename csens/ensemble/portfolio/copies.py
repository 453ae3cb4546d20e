"""Copies of a row must be held out together, or members that memorise would look perfect."""

from dataclasses import replace

import numpy as np

from csens.members.contract import Sample


def merge_copies(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Make one heavier row of each run of copies. Also return the new place of each old row.

    Equal rows lie together, since a sample is sorted. If their labels differ they are separate
    cases that happen to agree, and stay apart.
    """
    starts = np.r_[True, (sample.X[1:] != sample.X[:-1]).any(axis=1)]
    runs = starts.cumsum() - 1
    is_mixed = np.bincount(runs, sample.y != sample.y[starts][runs]) > 0
    kept = starts | is_mixed[runs]
    places = kept.cumsum() - 1
    if kept.all():
        return sample, places
    weights = np.bincount(places, sample.weights)
    return replace(sample.take(kept), weights=(weights / weights.mean()).astype(np.float32)), places
