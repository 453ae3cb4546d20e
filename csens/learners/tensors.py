"""Between NumPy's arrays and torch's tensors, for the two learners that use torch."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch

from csens._runtime.devices import Runtime


def exact_dtype(runtime: Runtime) -> torch.dtype:
    """The widest float that the device has."""
    return torch.float32 if runtime.device_type == "mps" else torch.float64


def place(array: np.ndarray, runtime: Runtime) -> torch.Tensor:
    dtype = exact_dtype(runtime) if array.dtype == np.float64 else None
    return torch.from_numpy(np.require(array, requirements="W")).to(runtime.device, dtype)


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Keep torch's own threads to at most `count` for a while.

    Small steps between kernels take one: idle threads would spin on the cores that kernels need.
    """
    before = torch.get_num_threads()
    if count >= before:
        yield
        return
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
