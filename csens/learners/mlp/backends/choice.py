"""Which backend runs. Each is imported only when chosen."""

import importlib

from packaging.version import Version

from csens._runtime.devices import Runtime
from csens.errors import InputError
from csens.learners.mlp.backends.contract import Backend, Predictor, StepRule
from csens.learners.mlp.shape import Shape


def backend_name(shape: Shape, runtime: Runtime, is_extended: bool = False) -> str:
    """Resolve "auto", or check that the backend asked for can do this work.

    `is_extended` says that training goes beyond the squared error and the plain weights.
    """
    on_cpu = runtime.device_type == "cpu"
    if runtime.backend == "auto":
        if on_cpu:
            return "numba"
        return "torch" if _triton_obstacle(shape, runtime.device, is_extended) else "triton"
    if runtime.backend == "numba" and not on_cpu:
        raise InputError(f"backend 'numba' runs on the CPU, not on device '{runtime.device}'.")
    if runtime.backend == "triton" and (
        obstacle := _triton_obstacle(shape, runtime.device, is_extended)
    ):
        raise InputError(f"backend 'triton' {obstacle}; use backend 'auto'.")
    return runtime.backend


def training_backend(shape: Shape, rule: StepRule, runtime: Runtime) -> Backend:
    name = backend_name(shape, runtime, rule.cross_entropy or rule.averaging)
    if name == "numba":
        from csens.learners.mlp.backends.cpu import launch

        return launch
    if name == "triton":
        from csens.learners.mlp.backends.gpu import launch as gpu_launch

        return gpu_launch
    from csens.learners.mlp.backends import reference

    return reference


def predicting_backend(runtime: Runtime) -> Predictor:
    if runtime.device_type == "cpu" and runtime.backend in ("auto", "numba"):
        from csens.learners.mlp.backends.cpu import launch

        return launch
    from csens.learners.mlp.backends import reference

    return reference


def _triton_obstacle(shape: Shape, device: str, is_extended: bool) -> str | None:
    if is_extended:
        return "has neither cross-entropy nor averaging"
    try:
        is_recent = Version(importlib.import_module("triton").__version__) >= Version("3.6")
    except ImportError:
        is_recent = False
    if not is_recent:
        return "needs Triton 3.6 or later, which comes with torch's recent CUDA builds for Linux"
    from csens.learners.mlp.backends.gpu import launch

    return launch.obstacle(shape, device)
