"""Each command as a whole process, beside a process that only imports its libraries."""

import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.benchmark.stopwatch import duration, measure, print_header, print_row
from scripts.benchmark.work import labelled_frame

_LIBRARIES = "torch, numba, sklearn, pandas, hydra, matplotlib.figure, torch.utils.tensorboard"
_COMMANDS = [
    "train --help",
    "train n_estimater=5",
    "train dataset=glass base=mlp",
    "train dataset=glass base=knn",
    "train dataset=glass base=auto",
    "recommend dataset=glass auto=false",
    "train dataset=1000.csv base=auto hydra.run.dir=run",
    "predict model=run data=1000.csv",
    "predict model=run data=100000.csv",
    "recommend dataset=100000.csv auto=false",
]


def report(repeats: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for rows in 1000, 100_000:
            labelled_frame(rows, 20, 4).to_csv(Path(folder, f"{rows}.csv"), index=False)

        def seconds(*arguments: str) -> float:
            def run() -> None:
                done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True)
                if done.returncode and b"Did you mean" not in done.stderr:
                    raise RuntimeError(done.stderr.decode())

            return measure(run, repeats).seconds

        imports = seconds("-c", f"import {_LIBRARIES}")
        print_header("`python -m csens.…`", "Time", f"Times the imports, {duration(imports)}")
        for command in _COMMANDS:
            own = seconds("-m", *f"csens.{command}".split())
            print_row(f"`{command}`", duration(own), f"{own / imports:.1f}×")
