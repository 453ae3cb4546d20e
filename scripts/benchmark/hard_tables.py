"""AutoClassifier beside LightGBM on awkward shapes: time, memory, file size and time limits."""

import argparse
import multiprocessing
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from csens import AutoClassifier
from scripts.accuracy.contenders import CONTENDERS
from scripts.markdown import markdown

SHAPES = {
    "30,000 × 10, six with 3,000 categories": (30_000, 4, [3000] * 6),
    "150 × 12,000": (150, 12_000, []),
    "500,000 × 28, eight nominal": (500_000, 20, [3, 5, 8, 12, 30, 100, 500, 2000]),
}
_LIMITS = 1, 3, 10


def make_table(n_rows: int, n_numbers: int, sizes: list[int]) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    numbers = random.normal(size=(n_rows, n_numbers))
    logits = 2 * numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + np.sin(2 * numbers[:, 3])
    table = pd.DataFrame(numbers).add_prefix("x")
    for i, size in enumerate(sizes):
        codes = random.integers(size, size=n_rows)
        table[f"c{i}"] = pd.Categorical.from_codes(codes, [f"v{code}" for code in range(size)])
        logits += random.normal(0, 0.7, size)[codes]
    return table, logits + random.logistic(size=n_rows) > 0


def measure(shape: str, contender: str, time_limit: float | None) -> dict[str, float]:
    """Fit on the shape's rows, and predict as many new ones. It needs a process of its own."""
    import resource

    warnings.simplefilter("ignore")
    n_rows, *columns = SHAPES[shape]
    X, y = make_table(2 * n_rows, *columns)  # type: ignore[arg-type]
    model = CONTENDERS[contender](True)
    if time_limit:  # A limit covers the loading of libraries too.
        model.set_params(time_limit=time_limit)
    else:
        model.fit(*make_table(2000, 4, [20]))
    start = time.perf_counter()
    model.fit(X[:n_rows], y[:n_rows])
    facts = {"fit": time.perf_counter() - start}
    proba = model.predict_proba(X[n_rows:])[:, 1]
    facts |= {"both": time.perf_counter() - start, "auc": roc_auc_score(y[n_rows:], proba)}
    if isinstance(model, AutoClassifier):
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            facts["file"] = path.stat().st_size / 2**20
    return facts | {"memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    argparse.ArgumentParser("python -m scripts.benchmark.hard_tables", None, __doc__).parse_args()
    context, rows = multiprocessing.get_context("spawn"), {}
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for shape in SHAPES:
            runs = [("auto", None), ("lightgbm", None), *(("auto", limit) for limit in _LIMITS)]
            ours, peer, *limited = (pool.submit(measure, shape, *run).result() for run in runs)
            rows[shape] = {
                "Seconds to fit and predict": f"{ours['both']:.1f}",
                "Times LightGBM's": f"{ours['both'] / peer['both']:.1f}",
                "Peak memory, GiB": f"{ours['memory']:.1f}",
                "File, MiB": f"{ours['file']:.0f}",
                "AUC, and LightGBM's": f"{ours['auc']:.3f}, {peer['auc']:.3f}",
            } | {
                f"`time_limit={limit}`: seconds, AUC": f"{own['fit']:.1f}, {own['auc']:.3f}"
                for limit, own in zip(_LIMITS, limited, strict=True)
            }
    print(markdown("", pd.DataFrame(rows)))


if __name__ == "__main__":
    main()
