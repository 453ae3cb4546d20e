"""Each command as a whole process, on a table and on one with ten times the rows."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import labelled_frame

_LIBRARIES = "torch, numba, sklearn, pandas, hydra, matplotlib.figure, torch.utils.tensorboard"
_BUNDLED = [
    "train --help",
    "train dataset=glass base=mlp",
    "train -m dataset=glass,wine base=knn p_hat=0,0.2,0.4 outputs=scores",
]
# The rows of the smaller table, and the command.
_ON_TABLES = [
    (2000, "train dataset=TABLE outputs=scores"),
    (2000, "train dataset=TABLE hydra.run.dir=run"),
    (2000, "train dataset=TABLE group=patient"),
    (20_000, "predict model=run data=TABLE"),
    (20, "predict model=run data=TABLE explain=true"),
    (20_000, "recommend dataset=TABLE auto=false"),
]


def races() -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as folder:

        def python(*arguments: str) -> None:
            done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
            if done.returncode:
                raise RuntimeError(done.stderr.decode())

        def command(line: str, rows: int = 0) -> partial:
            if rows:
                table = labelled_frame(rows, 20, 4)
                if "patient" in line:
                    table.insert(0, "patient", np.arange(rows) // 5)
                table.to_csv(Path(folder, f"{rows}.csv"), index=False)
            return partial(python, "-m", "csens", *line.replace("TABLE", f"{rows}.csv").split())

        yield Race(
            "Only importing the libraries", partial(python, "-c", f"import {_LIBRARIES}"), {}
        )
        for line in _BUNDLED:
            yield Race(f"`{line}`", command(line), {})
        for rows, line in _ON_TABLES:
            larger = {f"{10 * rows:,} rows": command(line, 10 * rows)}
            yield Race(f"`{line}`, {rows:,} rows", command(line, rows), larger)
        yield Race("`export model=run`", command("export model=run"), {})
