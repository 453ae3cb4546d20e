"""How time and memory grow with the rows. Each size has a process to itself."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import csens
from scripts.benchmark.stopwatch import duration, measure, print_header, print_row
from scripts.benchmark.work import synthetic

_ROWS = {
    "200 MLPs": (10_000, 100_000, 1_000_000),
    "200 k-NN members": (10_000, 20_000, 40_000),
    "rough-set measures": (10_000, 20_000, 40_000),
}


def report() -> None:
    print_header("50 features, 5 classes", "Rows", "Fit", "Predict", "Peak memory")
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
        for name, sizes in _ROWS.items():
            for rows in sizes:
                print_row(name, f"{rows:,}", *pool.submit(_measure, name, rows).result())


def _measure(name: str, rows: int) -> tuple[str, str, str]:
    X, y = synthetic(rows, 50, 5)
    base = csens.MLP(epochs=5) if "MLP" in name else csens.KNN()
    model = csens.ClassSwitchingClassifier(base, device="cpu")

    def seconds(run: Callable[..., Any], *arrays: Any) -> str:
        return duration(measure(lambda: run(*arrays), 3).seconds)

    if "rough" in name:
        fit, predict = seconds(csens.rough_set_measures, X, y), ""
    else:
        fit, predict = seconds(model.fit, X, y), seconds(model.predict, X)
    return fit, predict, f"{_peak_kibibytes() / 2**20:.2f} GiB"


def _peak_kibibytes() -> int:
    """Linux only. `getrusage` would report the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
