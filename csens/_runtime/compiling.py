"""How csens compiles Numba code: once per machine, and never silently."""

import contextlib
import hashlib
import logging
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event

log = logging.getLogger(__name__)

# Kernels run on our own threads, and check neither indices nor divisors.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_INTERNAL = _OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    # Numba misses edits to helpers in other files, so their digest goes into the cache's name.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No writable folder: compile in each process.
        compiled._cache = _Cache(function)
    return compiled


def subroutine(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call."""
    return numba.njit(**_INTERNAL)(function)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a piece of a hot loop. It cannot allocate, and so counts no references."""
    return numba.njit(forceinline=True, _nrt=False, **_INTERNAL)(function)


class _Cache(caching.FunctionCache):
    """Numba's own would fail the fit if the disk were full."""

    def save_overload(self, *arguments: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(*arguments)


def _source_digest(module: str) -> str:
    """Digest the source of a module and of all that it imports from csens."""
    modules = [module]
    for name in modules:
        values = vars(sys.modules[name]).values()
        origins = {str(getattr(value, "__module__", "")) for value in values} - set(modules)
        modules += [origin for origin in origins if origin.startswith("csens.")]
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(modules))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


class _Watcher(event.Listener):
    """Explains the pause, once, and times it. Numba sends no event when the cache answers."""

    announced = False
    depth = 0  # Compiling nests, but happens on one thread at a time.
    started = seconds = 0.0

    def on_start(self, compilation: event.Event) -> None:
        if not self.depth:
            self.started = time.monotonic()
        self.depth += 1
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("csens.") and not self.announced:
            self.announced = True
            log.warning("Compiling csens's CPU kernels. This takes seconds, once per machine.")

    def on_end(self, compilation: event.Event) -> None:
        if self.depth == 1:
            self.seconds += time.monotonic() - self.started
        self.depth -= 1


_WATCHER = _Watcher()
event.register("numba:compile", _WATCHER)


def clock() -> float:
    """Seconds for time limits. It stops for compiling, which would otherwise spoil a first fit."""
    return (_WATCHER.started if _WATCHER.depth else time.monotonic()) - _WATCHER.seconds
