"""Time csens beside its peers, on the same work in one run. Close other programs first."""

import argparse
import platform
from collections.abc import Callable, Iterator
from functools import partial

import torch

from csens._runtime.threads import thread_count
from scripts.benchmark import classifiers, commands, files, growth, knn, mlp, predicting, shapes
from scripts.benchmark.stopwatch import Race, run_races


def suites(device: str, members: list[int], repeats: int) -> dict[str, Callable[[], None]]:
    def table(title: str, races: Iterator[Race]) -> Callable[[], None]:
        return partial(run_races, title, races, repeats)

    return {
        "mlp": partial(mlp.report, device, members, repeats),
        "shapes": table("Training", shapes.races(device)),
        "predict": table("Predicting", predicting.races(device)),
        "knn": table("k-NN", knn.races(device)),
        "growth": growth.report,
        "auto": table("`AutoClassifier`", classifiers.auto_races()),
        "random_tree": table("200 random trees", classifiers.random_tree_races()),
        "boosted_trees": table("Two members of 200 trees", classifiers.boosted_tree_races()),
        "c45": table("`C45Classifier`", classifiers.c45_races()),
        "advisor": table("Advice", classifiers.advisor_races()),
        "reading": table("Reading 20 features", files.reading_races()),
        "storage": table("Fitted on 5,000 × 20", files.storage_races()),
        "commands": partial(commands.report, repeats),
    }


def main() -> None:
    names = list(suites("cpu", [], 0))
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmark", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=names, default=names)
    parser.add_argument("--device", default="cpu", help="of the first four suites")
    parser.add_argument("--members", nargs="+", type=int, default=[200], help="of the mlp suite")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    device = options.device
    card = f", {torch.cuda.get_device_name(device)}" if device.startswith("cuda") else ""
    print(f"{thread_count(None)} {platform.machine()} cores{card}; torch {torch.__version__}")
    for name in options.suites:
        suites(device, options.members, options.repeats)[name]()


if __name__ == "__main__":
    main()
