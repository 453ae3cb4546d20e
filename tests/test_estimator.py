import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from csens import KNN, MLP, ClassSwitchingClassifier, InputError, InputWarning, RandomTree
from csens._runtime import limits
from tests.support import blobs, bundled_arrays, mixed_table, python, quick

BASES = pytest.mark.parametrize(
    "base",
    [MLP(hidden=5, epochs=40), KNN(3), RandomTree(min_samples_leaf=5)],
    ids=lambda base: base.name,
)


@parametrize_with_checks(
    [ClassSwitchingClassifier(n_estimators=10), quick(KNN()), quick(MLP(), voting="hard")]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def plain_class_switching(X, y, X_test, members=30, hidden=21, epochs=200):
    """The method as docs/method.md gives it, in NumPy alone and with none of csens's code."""
    rng, (classes, y) = np.random.default_rng(0), np.unique(y, return_inverse=True)
    X, X_test = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, X_test))
    n_rows, n_classes, total = len(y), len(classes), 0

    def forward(rows):
        units = np.tanh(rows @ w1 + b1)
        return units, softmax(units @ w2 + b2, axis=1)

    for _ in range(members):
        told, moved = y.copy(), rng.permutation(n_rows)[: round(0.2 * (1 - 1 / n_classes) * n_rows)]
        told[moved] = (y[moved] + rng.integers(1, n_classes, len(moved))) % n_classes
        held_out, train = np.split(rng.permutation(n_rows), [n_rows // 5])
        sizes = (X.shape[1], hidden), hidden, (hidden, n_classes), n_classes
        w1, b1, w2, b2 = weights = [rng.uniform(-0.2, 0.2, size) for size in sizes]
        least = np.inf
        for _ in range(epochs):
            for batch in np.array_split(rng.permutation(train), -(-len(train) // 32)):
                units, proba = forward(X[batch])
                error = proba - np.eye(n_classes)[told[batch]]
                outer = proba * (error - (error * proba).sum(axis=1, keepdims=True))
                inner = outer @ w2.T * (1 - units**2)
                steps = X[batch].T @ inner, inner.sum(axis=0), units.T @ outer, outer.sum(axis=0)
                for weight, step in zip(weights, steps, strict=True):
                    weight -= 0.01 * step
            loss = np.square(forward(X[held_out])[1] - np.eye(n_classes)[y[held_out]]).sum()
            if loss < least:
                least, best = loss, forward(X_test)[1]
        total += best
    return total / members


@pytest.mark.parametrize("name", ["glass", "vehicle"])
def test_the_ensemble_agrees_with_a_plain_implementation_of_the_method(name):
    X, y = bundled_arrays(name)
    expected = plain_class_switching(X[::2], y[::2], X[1::2])
    model = ClassSwitchingClassifier(MLP(hidden=21, epochs=200, patience=None)).fit(X[::2], y[::2])
    unswitched = clone(model).set_params(p_hat=0).fit(X[::2], y[::2])
    ours, other = (own.predict_members_proba(X[1::2]).mean(axis=0) for own in (model, unswitched))
    assert np.abs(ours - expected).mean() < 0.015 < np.abs(other - expected).mean()


@BASES
def test_a_member_is_the_same_in_an_ensemble_of_any_size(base, wine):
    few, many = (quick(base, n_estimators=size, device="cpu").fit(*wine) for size in (3, 40))
    assert (few.predict_members_proba(wine[0]) == many.predict_members_proba(wine[0])[:3]).all()


@pytest.mark.parametrize("seed", [0, None])
def test_global_state_is_untouched(seed):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps(
            (random.getstate(), legacy, torch.get_rng_state().tolist())
        ), torch.get_num_threads()

    before = state()
    quick(random_state=seed, n_jobs=1, backend="torch").fit(*blobs()).predict(blobs()[0])
    assert state() == before


@BASES
def test_units_do_not_matter(base, wine):
    X, y = wine
    scaled = make_pipeline(MinMaxScaler((1000, 5000)), quick(base)).fit(X, y)
    np.testing.assert_allclose(
        scaled.predict_proba(X), quick(base).fit(X, y).predict_proba(X), atol=1e-5
    )


def test_a_grid_search_reaches_the_default_base(wine):
    search = GridSearchCV(ClassSwitchingClassifier(n_estimators=3), {"base__hidden": [1, 8]})
    assert search.fit(*wine).best_estimator_.network_.w1.shape == (3, 13, 8)


@BASES
@pytest.mark.parametrize("sizes", [[10, 10, 1], [2] * 6, [1, 1]])
def test_tiny_classes_fit_and_keep_their_columns(base, sizes):
    y = np.arange(len(sizes)).repeat(sizes)
    X = y[:, None] + np.random.default_rng(0).normal(size=(len(y), 2))
    proba = quick(base).fit(X, y).predict_proba(X)
    assert proba.shape == (len(y), len(sizes))
    assert (proba > 0).all()


@BASES
def test_a_dataframe_is_matched_by_name_and_may_bring_surprises(base):
    X, y = mixed_table()
    X = X.assign(constant=1, empty=np.nan)
    model = quick(base).fit(X, y)
    assert model.score(X, y) > 0.85
    assert (
        model.predict_proba(X[X.columns[::-1]].assign(note="x")) == model.predict_proba(X)
    ).all()
    surprising = X.assign(colour="mauve", smoker=None, constant=np.nan, empty=3)
    assert np.isfinite(model.predict_proba(surprising)).all()
    with pytest.raises(InputError, match=r"Missing column.*'colour'"):
        model.predict(X.drop(columns="colour"))


def test_integer_column_names_and_boxed_labels_are_handled_too():
    X, y = blobs()
    frame, labels = pd.DataFrame(X), pd.Series(y, dtype=object)
    model = quick().fit(frame, labels)
    assert model.score(frame[[3, 1, 0, 2]], labels) == model.score(X, y) > 0.7


@BASES
def test_weights_shift_the_decision(base):
    X, y = blobs(300, inputs=1, classes=2)
    plain, by_class, by_row = (
        quick(base, class_weight=classes).fit(X, y, rows).predict(X)
        for classes, rows in [(None, None), ({1: 4.5}, None), (None, 1 + 3.5 * y)]
    )
    assert by_class.mean() > plain.mean() + 0.1
    assert (by_class == by_row).all()


@pytest.mark.parametrize("base", [MLP(30, optimizer="adam"), KNN(1)], ids=["mlp", "knn"])
@pytest.mark.parametrize("weight", [1, 5])
def test_out_of_bag_accuracy_on_random_labels_is_chance(base, weight):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 100)), rng.integers(2, size=300)
    model = quick(base, n_estimators=60, p_hat=0).fit(X, y, np.full(300, weight))
    assert model.score(X, y) > 0.7
    assert model.oob_score_ == pytest.approx(0.5, abs=0.08)


def test_choosing_the_best_epoch_does_not_flatter_the_out_of_bag_score():
    rng, scores = np.random.default_rng(0), []
    for _ in range(30):
        X, y = rng.normal(size=(40, 10)), np.arange(40) % 2
        scores.append(quick(MLP(learning_rate=0.1), n_estimators=50).fit(X, y).oob_score_)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.04)


def test_disagreement_is_the_share_of_dissenting_members(glass):
    X, y = glass
    model = quick(p_hat=0.6).fit(X, y)
    expected = (model.predict_members(X) != model.predict(X)).mean(axis=0)
    assert expected.any()
    assert (model.disagreement(X) == expected).all()


X, Y = blobs(20)


@pytest.mark.parametrize(
    ("options", "features", "labels", "cause"),
    [
        ({}, X, np.zeros(20), "only one class"),
        ({}, pd.DataFrame(X[:0]), Y[:0], "0 rows"),
        ({}, np.where(X > 1, np.inf, X), Y, "infinite value"),
        ({}, X, X[:, 0], "continuous"),
        ({}, X, Y[:5], "20 rows, but y has 5"),
        ({}, X, [None, *"ab" * 9, "a"], "no label"),
        ({}, X, pd.cut(X[:, 0], 2), "holds interval objects"),
        ({}, pd.DataFrame({"tags": [[1]] * 20}), Y, "'tags' holds lists"),
        ({"p_hat": 1}, X, Y, "p_hat must be a number from 0 up to"),
        ({"voting": "sfot"}, X, Y, "voting must be one of hard, soft"),
        ({"base": MLP(optimizer="adma")}, X, Y, "base.optimizer must be one of sgd, adam"),
        ({"base": KNN(k=True)}, X, Y, "base.k must be a whole number"),
        ({"base": MLP}, X, Y, "base must be"),
        ({"device": "cuda:99"}, X, Y, "device 'cuda:99' is not available"),
        ({"device": "gpu"}, X, Y, "this machine has auto, cpu"),
        ({"backend": "triton", "device": "cpu"}, X, Y, "backend 'triton' needs"),
        ({"class_weight": {"tpyo": 2}}, X, Y, "class_weight names 'tpyo'"),
        ({"base": MLP(hidden=65_536), "n_estimators": 10**6}, X, Y, "needs about .* GiB"),
    ],
)
def test_bad_input_gets_one_line_naming_the_cause(options, features, labels, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        quick(**options).fit(features, labels)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CLASSES"])
def test_limits_are_enforced(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match=f"{limit[4:].lower()}; csens takes up to 2"):
        quick().fit(X, Y)


@pytest.mark.slow
def test_fitting_loads_no_command_line_or_gpu_library():
    script = """
import sys
from tests.support import blobs, quick
quick(device="cpu").fit(*blobs())
print(*{"hydra", "tensorboard", "matplotlib", "triton"} & set(sys.modules), end="none")
"""
    assert python("-c", script).stdout == "none"


def test_one_huge_weight_is_clipped_and_named():
    X = np.random.default_rng(0).normal(size=(1500, 4))
    y = X.sum(axis=1) > 0
    with pytest.warns(InputWarning, match=r"1e\+06 at position 7"):
        model = quick(MLP()).fit(X[:1000], y[:1000], np.where(np.arange(1000) == 7, 1e6, 1))
    assert model.score(X[1000:], y[1000:]) > 0.93


def test_networks_that_have_not_converged_say_what_helps(wine, recwarn):
    ClassSwitchingClassifier().fit(*wine)
    assert not recwarn
    rng, y = np.random.default_rng(0), np.arange(2000) % 200
    X = 3 * rng.normal(size=(200, 10))[y] + rng.normal(size=(2000, 10))
    with pytest.warns(InputWarning, match="not converged.*optimizer=adam"):
        assert quick(MLP(), n_estimators=2).fit(X, y).score(X, y) < 0.6
