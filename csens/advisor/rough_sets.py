"""Rough-set measures of how well a table's columns separate its classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

import numpy as np

from csens._runtime.compiling import kernel, subroutine
from csens._runtime.threads import blocks, map_in_threads, thread_count
from csens.data.options import ReadOptions
from csens.data.problem import Problem
from csens.errors import InputError

EPSILON = 0.87

# Similarities are rounded to whole billionths, so that equal ones tie whatever the order of the
# sum. Integer maxima also vectorise, which those of floats do not.
_SCALE = 1e9
_INCOMPARABLE = -1

# A block of rows meets a tile of others at a time, which therefore stays in the cache.
_BLOCK_ROWS = 128
_TILE_ROWS = 1024


@dataclass(frozen=True, eq=False)
class RoughSetMeasures(Mapping[str, float]):
    """Four numbers from 0 to 1, by attribute or by key. Higher means better separated classes.

    Attributes
    ----------
    quality, generalized_accuracy, generalized_quality, approximation_ratio : float
        See docs/rough-sets.md for their definitions.

    Examples
    --------
    >>> from csens import rough_set_measures
    >>> measures = rough_set_measures([[0], [0.1], [5], [5.1]], list("aabb"))
    >>> measures.quality == measures["quality"]
    True
    """

    quality: float
    generalized_accuracy: float
    generalized_quality: float
    approximation_ratio: float

    def __getitem__(self, name: str) -> float:
        return asdict(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(asdict(self))

    def __len__(self) -> int:
        return len(asdict(self))


@dataclass(frozen=True)
class SimilarityProfile:
    measures: dict[float, RoughSetMeasures]
    """The measures at each epsilon."""
    nearest_neighbor_error: float
    """Leave-one-out error of the most similar row's class. Tied rows share the vote."""


def rough_set_measures(
    X: Any,
    y: Any,
    epsilon: float = EPSILON,
    *,
    read: ReadOptions | dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> RoughSetMeasures:
    """Measure how far similar rows share a class.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
        Numbers, categories and missing values.
    y : array-like of shape (n_rows,)
    epsilon : float in [0, 1], default=0.87
        Two rows are similar if their mean similarity, over the columns that both have, exceeds it.
    read : ReadOptions or dict, optional
        Overrides for how columns are read.
    n_jobs : int, optional
        Threads to use; every core by default.

    Returns
    -------
    RoughSetMeasures
        `quality`, `generalized_accuracy`, `generalized_quality` and `approximation_ratio`.

    References
    ----------
    .. [1] Z. Pawlak, "Rough sets", International Journal of Computer and Information Sciences
       11(5), 1982.

    Examples
    --------
    >>> from csens import rough_set_measures
    >>> rough_set_measures([[0], [0.1], [5], [5.1]], list("aabb")).quality
    1.0
    """
    return similarity_profile(X, y, [epsilon], read=read, n_jobs=n_jobs).measures[epsilon]


def similarity_profile(
    X: Any,
    y: Any,
    epsilons: Sequence[float],
    *,
    read: ReadOptions | dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> SimilarityProfile:
    """The measures at several epsilons and the 1-NN error, from one pass over all pairs of rows.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_rows, n_columns)
    y : array-like of shape (n_rows,)
    epsilons : sequence of float
        Each is an `epsilon` of `rough_set_measures`.
    read : ReadOptions or dict, optional
        Overrides for how columns are read.
    n_jobs : int, optional
        Threads to use; every core by default.

    Returns
    -------
    SimilarityProfile
        `measures` by epsilon, and the leave-one-out `nearest_neighbor_error`.

    Examples
    --------
    >>> from csens.advisor.rough_sets import similarity_profile
    >>> profile = similarity_profile([[0], [0.1], [5], [5.1]], list("aabb"), [0.5, 0.9])
    >>> list(profile.measures), profile.nearest_neighbor_error
    ([0.5, 0.9], 0.0)
    """
    for epsilon in epsilons:
        if not (isinstance(epsilon, Real) and 0 <= epsilon <= 1):
            raise InputError(f"epsilon must be a number from 0 to 1; got {epsilon!r}.")
    problem = Problem.read_independent(X, y, read)
    return profile_codes(
        problem.codes, problem.schema.nominal, problem.y, epsilons, thread_count(n_jobs)
    )


def profile_codes(
    codes: np.ndarray,
    nominal: np.ndarray,
    labels: np.ndarray,
    epsilons: Sequence[float],
    n_threads: int,
) -> SimilarityProfile:
    """`similarity_profile` of a schema's codes, or of some of their rows."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    # With each class's rows together, counting a class is counting along a slice.
    order = np.argsort(labels)
    labels = labels[order]
    columns = _unit_columns(codes, nominal).take(order, axis=1)
    has_gaps = np.isnan(columns).any(axis=1)
    starts = np.append(0, sizes.cumsum())
    limits = np.rint(np.array(epsilons, float) * _SCALE).astype(np.int32)

    def survey(rows: slice) -> tuple[np.ndarray, ...]:
        own = np.arange(rows.stop - rows.start), labels[rows]
        similar = np.zeros((len(own[0]), len(sizes), len(limits)), np.int64)
        similar[own] = 1
        nearest = np.zeros(similar.shape[:2], np.int64)
        _compare(columns, has_gaps, starts, limits, rows.start, similar, nearest)
        right = nearest[own] / np.maximum(nearest.sum(axis=1), 1)
        # Similarity is symmetric: a row is in a class's upper approximation if it has a
        # neighbour in that class.
        return similar[own], similar.sum(axis=1), right, (similar > 0).sum(axis=0)

    parts = map_in_threads(survey, blocks(len(labels), _BLOCK_ROWS), n_threads)
    *by_row, uppers = zip(*parts, strict=True)
    in_class, in_all, right = map(np.concatenate, by_row)
    upper = np.sum(uppers, axis=0)
    measures = {
        epsilon: _measures(labels, in_class[:, i], in_all[:, i], upper[:, i])
        for i, epsilon in enumerate(epsilons)
    }
    return SimilarityProfile(measures, float(1 - right.mean()))


def _unit_columns(codes: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """Scale numbers to [0, 1], as [columns, rows].

    Codes of different categories are at least 1 apart, so max(0, 1 − |a − b|) then fits both kinds.
    """
    codes = codes.astype(float, copy=False)
    low, high = np.fmin.reduce(codes), np.fmax.reduce(codes)
    return ((codes - low) / np.where(nominal | (high == low), 1, high - low)).T


def _measures(
    labels: np.ndarray, in_class: np.ndarray, in_all: np.ndarray, upper: np.ndarray
) -> RoughSetMeasures:
    """From each row's count of similar rows, in its class and in all, and each class's |U|."""
    sizes = np.bincount(labels)
    lower = np.bincount(labels, in_class == in_all)
    purity = np.bincount(labels, in_class / in_all) / sizes
    coverage = np.bincount(labels, in_class) / sizes**2
    return RoughSetMeasures(
        quality=float(lower.sum() / sizes.sum()),
        generalized_accuracy=float(np.average(lower / upper, weights=purity)),
        generalized_quality=float(np.average(lower / sizes, weights=coverage)),
        approximation_ratio=float(lower.sum() / upper.sum()),
    )


@kernel
def _compare(
    columns: np.ndarray,
    has_gaps: np.ndarray,
    starts: np.ndarray,
    limits: np.ndarray,
    first_row: int,
    similar: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Compare a block of rows with all others, class by class.

    Adds to `similar` [block, classes, limits] the other rows above each limit, and to `nearest`
    [block, classes] those that tie for most similar.
    """
    sums, shared = np.empty(_TILE_ROWS), np.empty(_TILE_ROWS)
    tile = np.empty(_TILE_ROWS, np.int32)
    highest = np.zeros(len(similar), np.int32)
    for label in range(len(starts) - 1):
        for start in range(starts[label], starts[label + 1], _TILE_ROWS):
            scores = tile[: min(_TILE_ROWS, starts[label + 1] - start)]
            for i in range(len(similar)):
                _score(columns, has_gaps, first_row + i, start, sums, shared, scores)
                for limit in range(len(limits)):
                    similar[i, label, limit] += _count_above(scores, limits[limit])
                top = np.int32(_INCOMPARABLE)
                for j in range(len(scores)):
                    top = max(top, scores[j])
                if top > highest[i]:
                    highest[i] = top
                    nearest[i] = 0
                if top == highest[i]:
                    nearest[i, label] += _count_above(scores, np.int32(top - 1))


@subroutine
def _score(
    columns: np.ndarray,
    has_gaps: np.ndarray,
    row: int,
    start: int,
    sums: np.ndarray,
    shared: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `scores` with the similarity of `row` to the rows from `start` on."""
    n = len(scores)
    for j in range(n):
        sums[j] = shared[j] = 0.0
    n_complete = 0
    for column in range(len(columns)):
        value, others = columns[column, row], columns[column, start : start + n]
        if np.isnan(value):
            continue
        for j in range(n):
            similarity = 1 - abs(value - others[j])
            sums[j] += similarity if similarity > 0 else 0.0  # A missing value adds 0 too.
        if has_gaps[column]:
            for j in range(n):
                shared[j] += not np.isnan(others[j])
        else:
            n_complete += 1
    for j in range(n):
        count = shared[j] + n_complete
        scores[j] = sums[j] * _SCALE / count + 0.5 if count else _INCOMPARABLE
    if start <= row < start + n:
        scores[row - start] = _INCOMPARABLE


@subroutine
def _count_above(scores: np.ndarray, limit: int) -> int:
    count = 0
    for j in range(len(scores)):
        count += scores[j] > limit
    return count
