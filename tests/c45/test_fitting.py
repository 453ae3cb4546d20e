import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import load, save

from csens._runtime.threads import map_in_threads
from csens.c45 import Tree, fit_tree, predict_proba
from csens.errors import InputError

random = np.random.default_rng(0)
CODES = np.column_stack([random.normal(size=300), random.integers(3, size=300)])
N_CATEGORIES = np.array([0, 3])
LABELS = ((CODES[:, 0] > 0) & (CODES[:, 1] != 1)).astype(int)


def test_threads_fit_the_same_trees():
    def fit(weights):
        return predict_proba(fit_tree(CODES, N_CATEGORIES, LABELS, 2, weights), CODES)

    samples = np.random.default_rng(1).poisson(size=(20, len(LABELS)))
    assert_array_equal(map_in_threads(fit, samples, 4), [fit(weights) for weights in samples])


def test_a_tree_survives_safetensors():
    tree = fit_tree(CODES, N_CATEGORIES, LABELS, 2)
    loaded = Tree(**load(save(tree._asdict())))
    assert_array_equal(predict_proba(loaded, CODES).argmax(axis=1), LABELS)


def test_the_cut_is_found_among_more_values_than_two_radix_digits_hold():
    values = np.random.default_rng(2).permutation(70_000)
    tree = fit_tree(values[:, None], np.array([0]), values > 66_000, 2)
    assert (tree.n_nodes, tree.threshold[0]) == (3, 66_000)


@pytest.mark.parametrize(
    ("codes", "labels", "message"),
    [
        ([[0, 3]], [0], "category indices"),
        ([[0, -1]], [0], "category indices"),
        ([[0, 0.5]], [0], "category indices"),
        ([[0, 0]], [2], "class indices from 0 to 1"),
        ([[0, 0]], [-1], "class indices from 0 to 1"),
        ([[0, 0]], [0, 1], "2 labels"),
        ([[0]], [0], "2 category counts"),
    ],
)
def test_indices_are_checked_before_the_kernels_trust_them(codes, labels, message):
    with pytest.raises(InputError, match=message):
        fit_tree(np.array(codes), N_CATEGORIES, np.array(labels), 2)


def test_predicting_needs_every_tested_column():
    with pytest.raises(InputError, match="needs 2 columns"):
        predict_proba(fit_tree(CODES, N_CATEGORIES, LABELS, 2), CODES[:, :1])
