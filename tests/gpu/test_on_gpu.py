"""What only a real GPU can show."""

import pickle
import warnings

import numpy as np
import pytest
import torch

from csens import KNN, MLP, ClassSwitchingClassifier
from csens._runtime.devices import Runtime
from csens.data.files import read_dataset
from csens.data.problem import Problem
from csens.learners.mlp.backends.choice import backend_name
from csens.study.design import Design
from csens.study.protocol import run_study
from tests.support import assert_same_training, blobs, bundled_arrays, mixed_table, python, quick

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_auto_takes_the_gpu_and_the_fused_kernel():
    network = quick().fit(*blobs()).network_
    assert network.w1.is_cuda
    assert backend_name(network.shape, Runtime.resolve("auto", "auto", None)) == "triton"


@pytest.mark.parametrize("name", ["glass", "liver", "satimage", "vehicle", "wine"])
def test_a_full_card_agrees_with_the_cpu(name):
    X, y = bundled_arrays(name)
    base = MLP(hidden=27, epochs=2, early_stopping=False)
    models = (quick(base, n_estimators=2000, device=device).fit(X, y) for device in ("cuda", "cpu"))
    assert_same_training(*models, tolerance=1e-4)


def test_the_largest_shapes_agree_with_the_cpu():
    from csens.learners.mlp.backends.gpu.launch import LARGEST

    X, y = blobs(400, LARGEST.inputs, LARGEST.classes)
    base = MLP(LARGEST.hidden, epochs=2, early_stopping=False)
    models = (quick(base, backend=backend).fit(X, y) for backend in ("triton", "numba"))
    assert_same_training(*models, tolerance=1e-4)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_members_repeat_exactly_in_ensembles_of_any_size(optimizer):
    X, y = bundled_arrays("vehicle")
    few, many = (quick(MLP(21, optimizer=optimizer), n_estimators=m).fit(X, y) for m in (300, 3000))
    assert few.network_.flat().equal(many.network_.flat()[:300])


@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("diversity", ["switching", "flipping", "bagging"])
def test_knn_answers_as_on_the_cpu_even_among_ties(voting, diversity):
    X, y = blobs(1500)
    X = X.round()
    gpu, cpu = (
        quick(KNN(4), voting=voting, diversity=diversity, device=device).fit(X, y)
        for device in ("cuda", "cpu")
    )
    assert (gpu.predict_members(X) == cpu.predict_members(X)).all()
    assert (gpu.predict(X) == cpu.predict(X)).all()
    np.testing.assert_allclose(gpu.oob_decision_function_, cpu.oob_decision_function_, atol=1e-9)


@pytest.mark.parametrize("backend", ["triton", "torch"])
def test_the_host_waits_no_more_often_for_more_members_or_steps(backend):
    def waits(n_estimators, batch_size):
        model = quick(
            MLP(epochs=5, batch_size=batch_size), n_estimators=n_estimators, backend=backend
        )
        model.fit(*blobs(300))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            model.fit(*blobs(300))
            torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(warning.message) for warning in caught)

    assert 0 < waits(500, 4) <= waits(50, 32)


@pytest.mark.parametrize("base", [MLP(epochs=20), KNN()], ids=["mlp", "knn"])
def test_a_model_from_a_gpu_predicts_without_one(tmp_path, base):
    X, y = mixed_table()
    model = quick(base, device="cuda", backend="triton").fit(X, y)
    model.save(tmp_path / "model.safetensors")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps((model, X, model.predict_proba(X))))
    script = """
import pathlib, pickle, numpy, torch, csens
assert not torch.cuda.is_available()
pickled, X, expected = pickle.loads(pathlib.Path("model.pickle").read_bytes())
for model in pickled, csens.load("model.safetensors"):
    numpy.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
"""
    result = python("-c", script, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert result.returncode == 0, result.stderr


def test_a_study_is_a_few_large_launches(monkeypatch):
    from csens.learners.mlp.backends.gpu import launch

    sizes, advance = [], launch.advance
    monkeypatch.setattr(launch, "advance", lambda *a: (sizes.append(len(a[0].rows)), advance(*a)))
    grid = tuple(MLP(h, e) for h in (3, 5, 7, 11, 15, 21, 27) for e in (100, 300, 500, 900, 1300))
    runtime = Runtime.resolve("cuda", "auto", None)
    result = run_study(Problem.of(read_dataset("glass")), Design.of_ensemble(grid), runtime)
    assert set(sizes) == {6 * 5 * 7, 5 * 10, 6 * 201}
    assert len(sizes) <= 8
    assert result.scores.errors["soft"][:, -1].mean() == pytest.approx(0.315, abs=0.04)


@pytest.mark.parametrize("base", [MLP(epochs=1), KNN()], ids=["mlp", "knn"])
def test_memory_stays_bounded(base):
    X, y = blobs(300_000, 20)
    torch.cuda.reset_peak_memory_stats()
    ClassSwitchingClassifier(base, n_estimators=1000, voting="hard").fit(X, y).predict(X[:100_000])
    assert torch.cuda.max_memory_allocated() < 6 * 2**30
