"""How csens compiles Numba code: once per machine, and never silently."""

import contextlib
import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)

# Kernels run on our own threads, and check neither indices nor divisors.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    # Numba misses edits to helpers in other files, so their digest goes into the cache's name.
    function.__qualname__ += "_" + _source_digest(Path(function.__code__.co_filename).parent)
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No writable folder: compile in each process.
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


@functools.cache
def _source_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


class _Announcer(event.Listener):
    """Explains the pause, once. Numba sends no compile event when the cache answers."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("csens.") and not self.announced:
            self.announced = True
            log.warning("Compiling csens's CPU kernels. This takes seconds, once per machine.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
