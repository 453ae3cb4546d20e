"""How much csens takes on, and the quick refusal beyond it."""

from pathlib import Path

import psutil

from csens.errors import InputError

MAX_ROWS = 50_000_000
MAX_COLUMNS = 100_000
MAX_CLASSES = 2_000
MAX_CATEGORIES = 1_000
"""Per column, the commonest get an input each. Rarer ones are treated as unseen."""

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_SURELY_FITS = 2**26


def check_size(rows: int, columns: int, classes: int) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (classes, MAX_CLASSES, "classes"),
    ):
        if count > limit:
            raise InputError(f"The data has {count:,} {what}; csens takes up to {limit:,}.")
    if classes < 2:
        raise InputError("The labels hold only one class; a classifier needs at least two.")


def check_memory(needed: int, purpose: str, remedy: str) -> None:
    if needed > _SURELY_FITS and needed > (free := _free_memory()):
        raise InputError(
            f"{purpose} needs about {needed / 2**30:,.1f} GiB of memory and "
            f"{free / 2**30:,.1f} GiB is free; {remedy}."
        )


def _free_memory() -> int:
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available]
    if psutil.LINUX:
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(cap - used.vms)
        if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            free.append(int(text) - used.rss)
    return min(free)
