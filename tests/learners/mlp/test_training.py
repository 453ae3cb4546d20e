import copy
import itertools

import numpy as np
import pytest
import torch
from torch import nn

from csens import MLP, DivergenceError
from csens._runtime.devices import Runtime
from csens.learners.base import make_task, unswitched_task
from csens.learners.mlp import stack
from csens.learners.mlp.backends.cpu import launch
from csens.learners.mlp.draws import draw_orders
from tests.support import assert_same_training, blobs, quick, training_set


def train_alone(packed, m, shape, recipe):
    """One member as an ordinary torch network, with torch's own optimisers."""
    w1, b1, w2, b2 = (part[m] for part in shape.split(packed.weights))
    first, second = nn.Linear(*w1.shape), nn.Linear(*w2.shape)
    for layer, weight, bias in (first, w1, b1), (second, w2, b2):
        layer.load_state_dict({"weight": weight.T, "bias": bias})
    network = nn.Sequential(first, nn.Tanh(), second, nn.Softmax(dim=1))
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[recipe.optimizer]
    optimizer = kind(network.parameters(), lr=recipe.learning_rate)
    X, weights = packed.X[packed.rows[m]], packed.row_weights[packed.rows[m]][:, None]
    targets = nn.functional.one_hot(packed.labels[m].long(), shape.classes)
    n_train = int(packed.n_train[m])
    orders = np.zeros((1, recipe.epochs, n_train), np.int32)
    draw_orders(np.array([n_train]), 0, orders)

    average, steps = copy.deepcopy(network) if recipe.averaging else network, itertools.count(1)

    def row_losses(model, rows):
        if recipe.loss == "cross_entropy":
            return weights[rows] * -(model(X[rows]).log() * targets[rows]).sum(1, keepdim=True)
        return weights[rows] * (model(X[rows]) - targets[rows]) ** 2

    losses, answers = [], []
    for order in torch.from_numpy(orders[0]):
        for batch in order.split(recipe.batch_size):
            optimizer.zero_grad()
            (
                row_losses(network, batch).sum() / (2 if recipe.loss == "squared_error" else 1)
            ).backward()
            optimizer.step()
            share = 4 / (next(steps) + 3)
            for mean, latest in zip(average.parameters(), network.parameters(), strict=True):
                mean.data.lerp_(latest.data, share)
        with torch.no_grad():
            losses.append(row_losses(average, slice(n_train, None)).mean().item())
            answers.append(average(packed.X))
        if len(losses) - 1 - np.argmin(losses) >= recipe.patience:
            break
    return losses, answers[np.argmin(losses)]


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("extras", [{}, {"loss": "cross_entropy", "averaging": True}], ids=str)
def test_each_member_equals_a_separate_torch_network(backend, optimizer, extras):
    X, y = blobs()
    rng = np.random.default_rng(1)
    sample = training_set(X, y, weights=rng.uniform(0.5, 1.5, len(y)))
    told = np.where(rng.random((4, len(y))) < 0.5, sample.y, rng.integers(3, size=(4, len(y))))
    recipe = MLP(
        6, epochs=25, patience=2, learning_rate=0.05, batch_size=10, optimizer=optimizer, **extras
    )
    task, runtime = (
        make_task(recipe, sample, told.astype(np.int16), key=5),
        Runtime(backend=backend),
    )
    shape = stack.shape_of(task)
    packed = stack.pack([stack.Part(task, slice(0, 4), np.empty(told.shape, bool))], shape, runtime)

    members = MLP._fit_tasks([task], runtime)[0].members

    proba = members.predict_each(sample.X, runtime).proba
    lengths = set()
    for m in range(4):
        losses, expected = train_alone(packed, m, shape, recipe)
        curve = members.history.losses[m, :, 1]
        np.testing.assert_allclose(curve[~np.isnan(curve)], losses, atol=1e-5)
        np.testing.assert_allclose(proba[m], expected, atol=2e-5)
        assert members.history.best_iteration[m] == np.argmin(losses) + 1
        lengths.add(len(losses))
    assert len(lengths) > 1, "the members should stop at different epochs"


def test_training_error_is_the_mean_squared_error():
    X, y = blobs()
    still = MLP(epochs=1, learning_rate=1e-12, early_stopping=False)
    model = quick(still, p_hat=0).fit(X, y)
    expected = ((model.predict_members_proba(X) - np.eye(3)[y]) ** 2).mean(axis=(1, 2))
    np.testing.assert_allclose(model.train_loss_[:, 0], expected, rtol=1e-5)


def test_first_weights_are_uniform_within_a_fifth():
    model = quick(MLP(hidden=20, epochs=1, learning_rate=1e-12), n_estimators=100).fit(*blobs())
    assert [tuple(p.shape) for p in model.network_.parameters()] == [
        (100, 4, 20), (100, 20), (100, 20, 3), (100, 3),
    ]  # fmt: skip
    weights = model.network_.flat().cpu().numpy().ravel()
    shares = np.linspace(0, 1, 9)
    np.testing.assert_allclose(np.quantile(weights, shares), 0.4 * shares - 0.2, atol=0.004)


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_unlike_tasks_train_together_as_they_do_alone(backend, optimizer):
    runtime = Runtime(backend=backend)
    tasks = [
        unswitched_task(
            MLP(hidden, epochs, optimizer=optimizer), training_set(*blobs(rows, inputs)), 2, key
        )
        for key, (hidden, epochs, rows, inputs) in enumerate(
            [(3, 9, 40, 2), (20, 4, 95, 5), (7, 6, 41, 17)]
        )
    ]
    for task, (together, *_) in zip(tasks, MLP._fit_tasks(tasks, runtime), strict=True):
        alone = MLP._fit_tasks([task], runtime)[0].members
        np.testing.assert_allclose(together.weights, alone.weights, atol=1e-5)
        np.testing.assert_allclose(together.history.losses, alone.history.losses, atol=1e-6)


def test_checkpoints_equal_shorter_runs():
    sample, runtime = training_set(*blobs(90)), Runtime()
    recipes = [MLP(hidden, epochs) for hidden in (2, 18) for epochs in (1, 4, 40)]
    test = np.random.default_rng(0).normal(size=(300, 4)).astype(np.float32)
    (tried,) = MLP._predict_grid(
        recipes, [unswitched_task(recipes[0], sample, 1, 3)], [test], runtime
    )
    for recipe, labels in zip(recipes, tried, strict=True):
        alone = MLP._fit_tasks([unswitched_task(recipe, sample, 1, 3)], runtime)[0].members
        assert (labels == alone.predict_each(test, runtime).labels[0]).all()
    assert len(np.unique(tried, axis=0)) == len(recipes)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_chunks_and_stack_sizes_do_not_change_the_result(monkeypatch, optimizer):
    base = MLP(epochs=40, patience=3, learning_rate=0.1, optimizer=optimizer)
    whole = quick(base, device="cpu").fit(*blobs())
    monkeypatch.setattr(launch, "_WORK_PER_THREAD_AND_CHUNK", 1)
    monkeypatch.setattr(stack, "_CPU_CELLS", 500)
    assert_same_training(whole, quick(base, device="cpu").fit(*blobs()), tolerance=0)


def test_without_early_stopping_all_rows_train_and_the_last_weights_stay():
    model = quick(MLP(epochs=12, patience=1, early_stopping=False)).fit(*blobs())
    assert (model.best_epochs_ == 12).all()
    assert np.isnan(model.validation_loss_).all()
    assert np.isnan(model.oob_score_)


def test_switched_validation_labels_are_harder_to_match():
    X, y = blobs(200)
    losses = [
        np.nanmin(quick(MLP(validation_labels=labels), p_hat=0.6).fit(X, y).validation_loss_, 1)
        for labels in ("original", "switched")
    ]
    assert losses[0].mean() + 0.02 < losses[1].mean()


@pytest.mark.parametrize("backend", ["torch", "numba"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_huge_learning_rate_is_named_as_divergence(backend, optimizer):
    with pytest.raises(DivergenceError, match=r"diverged.*learning_rate"):
        quick(MLP(epochs=3, learning_rate=1e30, optimizer=optimizer), backend=backend).fit(*blobs())


def test_a_member_that_blows_up_late_keeps_its_best_and_spares_the_others(monkeypatch):
    X, y = blobs()
    base, advance = MLP(epochs=6, patience=None), launch.advance
    sound = quick(base, device="cpu").fit(X, y)

    def sabotage(packed, chunk, *rest):
        if chunk.first_epoch == 3:
            packed.weights[0] = torch.nan
        advance(packed, chunk, *rest)

    monkeypatch.setattr(launch, "_WORK_PER_THREAD_AND_CHUNK", 1)
    monkeypatch.setattr(launch, "advance", sabotage)
    hurt = quick(base, device="cpu").fit(X, y)
    assert hurt.best_epochs_[0] == 3
    assert hurt.network_.flat()[1:].equal(sound.network_.flat()[1:])
    assert np.isfinite(hurt.predict_proba(X)).all()
    assert np.isfinite(hurt.oob_score_)
