"""The Triton kernel against autograd: on a GPU, or on CPU tensors under TRITON_INTERPRET=1."""

import os

import numpy as np
import pytest
import torch

from csens import MLP, DivergenceError
from csens._runtime.devices import Runtime
from csens.learners.base import unswitched_task
from tests.support import assert_same_training, blobs, quick, training_set

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
pytestmark = [
    pytest.mark.skipif(
        not (INTERPRETED or torch.cuda.is_available()),
        reason="needs a CUDA GPU; test_without_gpu.py runs these tests in Triton's interpreter",
    ),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # The interpreter computes with NumPy.
]


def both(base, X, y, weights=None, **params):
    return [
        quick(base, n_estimators=2, backend=backend, device=DEVICE, **params).fit(X, y, weights)
        for backend in ("triton", "torch")
    ]


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize(
    ("rows", "inputs", "hidden", "classes", "batch_size"),
    [
        (9, 1, 1, 2, 1),
        (70, 15, 17, 3, 32),
        (61, 16, 16, 17, 7),
        (90, 37, 33, 6, 50),
        (45, 5, 3, 2, 99),
    ],
)
def test_awkward_shapes(rows, inputs, hidden, classes, batch_size, optimizer):
    base = MLP(hidden, epochs=3, batch_size=batch_size, optimizer=optimizer)
    weights = np.random.default_rng(0).uniform(0.2, 2, rows)
    assert_same_training(*both(base, *blobs(rows, inputs, classes), weights), tolerance=1e-4)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_members_stop_at_the_same_epochs_across_chunks(monkeypatch, optimizer):
    from csens.learners.mlp.backends.gpu import launch

    monkeypatch.setattr(launch, "epochs_per_chunk", lambda *sizes: 4)
    base = MLP(6, epochs=30, patience=2, learning_rate=0.05, optimizer=optimizer)
    fused, reference = both(base, *blobs(50), p_hat=0.8)
    assert np.isnan(reference.validation_loss_).any(), "the members should stop at different epochs"
    assert_same_training(fused, reference, tolerance=1e-4)


def test_without_early_stopping():
    assert_same_training(*both(MLP(epochs=3, early_stopping=False), *blobs()), tolerance=1e-4)


def test_unlike_tasks_share_a_launch():
    tasks = [
        unswitched_task(MLP(hidden, epochs), training_set(*blobs(rows, inputs)), 1, key=0)
        for hidden, epochs, rows, inputs in [(3, 4, 40, 2), (20, 2, 75, 5)]
    ]
    runtimes = (Runtime.resolve(DEVICE, backend, 1) for backend in ("triton", "torch"))
    for fused, reference in zip(
        *(MLP._fit_tasks(tasks, runtime) for runtime in runtimes), strict=True
    ):
        torch.testing.assert_close(fused.members.weights, reference.members.weights)


def test_a_very_heavy_row_does_not_overflow():
    X, y = blobs(30)
    sample = training_set(X, y, weights=np.where(np.arange(30) == 3, 1e7, 1))
    task = unswitched_task(
        MLP(epochs=2, learning_rate=1e-8, early_stopping=False), sample, 1, key=0
    )
    fused, reference = (
        MLP._fit_tasks([task], Runtime.resolve(DEVICE, backend, 1))[0]
        for backend in ("triton", "torch")
    )
    torch.testing.assert_close(fused.members.weights, reference.members.weights)


def test_divergence_is_named():
    with pytest.raises(DivergenceError):
        both(MLP(epochs=2, learning_rate=1e30), *blobs())
