"""Time csens beside its peers, on the same work in one run. Close other programs first."""

import argparse
import platform
import warnings
from pathlib import Path

import pandas as pd
import torch

from csens import InputWarning
from csens._runtime.threads import thread_count
from csens.data.files import write_table
from scripts.benchmark.stopwatch import run_races
from scripts.benchmark.suites import SUITES, table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--device", default="cpu", help="for MLPs and k-NN")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--results", type=Path, help="a CSV file; its other suites are kept")
    options = parser.parse_args()

    device, path = options.device, options.results
    card = f", {torch.cuda.get_device_name(device)}" if device.startswith("cuda") else ""
    print(f"{thread_count(None)} {platform.machine()} cores{card}; torch {torch.__version__}")
    warnings.simplefilter("ignore", InputWarning)
    for name in options.suites:
        suite = SUITES[name]
        races = suite.races(device) if suite.takes_device else suite.races()
        timings = pd.DataFrame(run_races(races, options.repeats))
        print("", table(name, timings), sep="\n", flush=True)
        if path:
            timings.insert(0, "suite", name)
            kept = [pd.read_csv(path).query("suite != @name")] if path.exists() else []
            write_table(pd.concat([*kept, timings]).round(7), path)


if __name__ == "__main__":
    main()
