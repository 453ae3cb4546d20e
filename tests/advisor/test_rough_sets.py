import tracemalloc
from fractions import Fraction
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import minmax_scale

from csens.advisor.rough_sets import rough_set_measures, similarity_profile
from csens.errors import InputError


def exact_similarity(X):
    """Row by row, the other rows that share a column with it, and how similar they are."""
    columns = [X[name].dropna().to_dict() for name in X]

    def compare(column, a, b):
        if isinstance(column[a], str):
            return Fraction(column[a] == column[b])
        spread = int(max(column.values()) - min(column.values()))
        return 1 - Fraction(int(abs(column[a] - column[b])), spread or 1)

    return [
        {
            b: mean(compare(column, a, b) for column in shared)
            for b in X.index
            if a != b and (shared := [column for column in columns if {a, b} <= column.keys()])
        }
        for a in X.index
    ]


def measures_by_definition(similar, y):
    """`similar` holds the set R(x) of each row."""
    classes = [set(np.flatnonzero(y == label)) for label in set(y)]
    lower = np.array([sum(similar[x] <= rows for x in rows) for rows in classes])
    upper = np.array([len(set().union(*(similar[x] for x in rows))) for rows in classes])
    mu = [mean(len(rows & similar[x]) / len(similar[x]) for x in rows) for rows in classes]
    nu = [mean(len(rows & similar[x]) / len(rows) for x in rows) for rows in classes]
    return {
        "quality": sum(lower) / len(y),
        "generalized_accuracy": sum(mu * lower / upper) / sum(mu),
        "generalized_quality": sum(nu * lower / list(map(len, classes))) / sum(nu),
        "approximation_ratio": sum(lower) / sum(upper),
    }


def test_iris_gives_the_reference_values():
    X, y = load_iris(return_X_y=True)
    X[[34, 37]] = 4.9, 3.1, 1.5, 0.1  # The values are for UCI's copy, which has two misprints.
    measures = rough_set_measures(X, y)
    expected = {
        "quality": 0.473333,
        "generalized_accuracy": 0.455632,
        "generalized_quality": 0.542285,
        "approximation_ratio": 0.310044,
    }
    assert dict(measures) == pytest.approx(expected, abs=1e-6)
    assert measures.quality == measures["quality"]
    assert "accuracy" not in measures


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32), st.integers(1, 25), st.sampled_from([0, 0.2, 0.7]))
def test_mixed_tables_with_gaps_and_exact_ties(seed, n_rows, missing_share):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "count": random.integers(-3, 8, n_rows),
            "score": random.integers(6, size=n_rows),
            "constant": 7,
            "colour": random.choice(["red", "green", "blue"], n_rows),
            "shape": pd.Categorical(random.choice(["round", "flat"], n_rows)),
        }
    )
    X = X.mask(random.random(X.shape) < missing_share)
    y = random.integers(3, size=n_rows)
    similarity = exact_similarity(X)

    profile = similarity_profile(X, y, [0, 0.6, 0.7, 0.8, 0.87, 1])

    assert len(profile.measures) == 6
    for epsilon, measures in profile.measures.items():
        limit = Fraction(str(epsilon))
        similar = [{a} | {b for b in row if row[b] > limit} for a, row in enumerate(similarity)]
        assert dict(measures) == pytest.approx(measures_by_definition(similar, y))
    errors = [
        np.mean([y[a] != y[b] for b in row if row[b] == max(row.values())] or [True])
        for a, row in enumerate(similarity)
    ]
    assert profile.nearest_neighbor_error == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_table_of_many_blocks_and_tiles(n_jobs):
    X = np.random.default_rng(0).normal(size=(1500, 4))
    y = np.digitize(X[:, 0], [-1.5, 1.0])  # The middle class is longer than a tile.
    distances = pairwise_distances(minmax_scale(X), metric="manhattan") / 4
    similar = [set(np.flatnonzero(1 - row > 0.95)) for row in distances]

    profile = similarity_profile(X, y, [0.95], n_jobs=n_jobs)

    assert dict(profile.measures[0.95]) == pytest.approx(measures_by_definition(similar, y))
    nearest = distances.argsort(axis=1)[:, 1]
    assert profile.nearest_neighbor_error == pytest.approx(np.mean(y[nearest] != y))


def test_memory_is_a_few_numbers_per_row():
    X = np.random.default_rng(0).random((12_000, 2))
    y = X[:, 0] > 0.5
    rough_set_measures(X[:9], y[:9])  # Compiling allocates too.
    tracemalloc.start()
    rough_set_measures(X, y, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(X)


@pytest.mark.parametrize("epsilon", [-0.1, 87, np.nan, "0.87", None, [0.8]])
def test_a_bad_epsilon_is_named(epsilon):
    with pytest.raises(InputError, match="epsilon must be a number from 0 to 1"):
        rough_set_measures([[0], [1]], [0, 1], epsilon)
