"""Where work runs: the device, the backend and the threads."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from csens.errors import InputError
from csens.threads import thread_count

CPU = torch.device("cpu")

# OpenMP's threads do not survive a fork, and a child that waits for them hangs.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


@dataclass(frozen=True)
class Runtime:
    device: torch.device = CPU
    backend: str = "auto"
    n_threads: int = 1
    report: Callable[[float], None] = lambda done: None
    """Told now and then what share of the work is done."""
    deadline: float = math.inf
    """When MLP training should stop with what it has, by `time.monotonic`."""

    @classmethod
    def resolve(
        cls, device: str | int | torch.device, backend: str, n_jobs: int | None
    ) -> "Runtime":
        if device == "auto":
            device = "cuda" if backend != "numba" and torch.cuda.is_available() else "cpu"
        return cls(_present_device(device), backend, thread_count(n_jobs))

    @classmethod
    def resolve_or_cpu(
        cls, device: str | int | torch.device, backend: str, n_jobs: int | None
    ) -> "Runtime":
        """For a fitted model, which may have travelled to a machine without its device."""
        try:
            return cls.resolve(device, backend, n_jobs)
        except InputError:
            return cls.resolve(CPU, "auto", n_jobs)

    @property
    def exact_dtype(self) -> torch.dtype:
        """The widest float that the device has."""
        return torch.float32 if self.device.type == "mps" else torch.float64

    @property
    def block_cells(self) -> int:
        """How large a temporary tensor should be: cache-sized on a CPU, enough to fill a GPU."""
        return 2**20 if self.device.type == "cpu" else 2**26

    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def place(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def stage(self, start: float, stop: float) -> "Runtime":
        """The same runtime, for a part of the work that spans these shares of it."""
        return replace(self, report=lambda done: self.report(start + done * (stop - start)))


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


def _present_device(name: str | int | torch.device) -> torch.device:
    try:
        device = torch.device(name)
        if device != CPU:
            probe = torch.zeros(1, device=device)
            probe.item()
            device = probe.device  # "cuda" becomes the card that it now means.
    except (RuntimeError, AssertionError, ImportError, TypeError):  # Each kind fails its own way.
        present = ["auto", "cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
        present += ["mps"] if torch.backends.mps.is_available() else []
        raise InputError(
            f"device {str(name)!r} is not available; this machine has {', '.join(present)}."
        ) from None
    return device
