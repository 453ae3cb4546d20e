"""Rerun the thesis's study (reproduce), or set other methods beside switching (compare)."""

import argparse
import time
from pathlib import Path

import pandas as pd

from csens import KNN, MLP
from csens._runtime.devices import Runtime
from csens.data import bundled
from scripts.markdown import markdown
from scripts.thesis import figures, runs, tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.thesis", description=__doc__)
    parser.add_argument(
        "experiment", nargs="?", choices=["reproduce", "compare"], default="reproduce"
    )
    parser.add_argument("--repeats", type=int, default=1, help="of five-fold cross-validation")
    parser.add_argument("--members", type=int, default=200)
    parser.add_argument("--datasets", nargs="+", choices=bundled.NAMES, default=bundled.NAMES)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--output", type=Path, default=Path("outputs/thesis"))
    options = parser.parse_args()
    if options.repeats < 1 or options.members < 2:
        parser.error("--repeats must be 1 or more, and --members 2 or more")

    folder, start = options.output, time.perf_counter()
    folder.mkdir(parents=True, exist_ok=True)
    runtime = Runtime.resolve(options.device, "auto", None)
    experiment = runs.study if options.experiment == "reproduce" else runs.compare
    results = {}
    for name in options.datasets:
        results[name] = pd.DataFrame(experiment(name, options.repeats, options.members, runtime))
        print(f"{name} done after {time.perf_counter() - start:.0f} s", flush=True)
    pd.concat(results.values()).to_parquet(folder / f"{options.experiment}.parquet")

    report = _reproduction if options.experiment == "reproduce" else _comparison
    text = "\n\n".join(report(results, folder, options.members)) + "\n"
    (folder / f"{options.experiment}.md").write_text(text, "utf-8")
    print(f"\n{text}\nWrote {folder} in {time.perf_counter() - start:.0f} s on {runtime.device}")


def _reproduction(results: dict[str, pd.DataFrame], folder: Path, members: int) -> list[str]:
    figures.draw_proportions(folder / "switched_labels.png", members)
    claims = {}
    for name, result in results.items():
        figures.draw_panels(folder / f"{name}.png", name, result)
        claims[name] = tables.claims(result) | {
            f"6. Time ÷ one member's, {base.name}": f"{runs.cost_ratio(name, base, members):.1f}"
            for base in (MLP(), KNN())
        }
    errors = {name: tables.study_errors(result) for name, result in results.items()}
    return [
        markdown("Error, hard / soft", pd.DataFrame(errors)),
        markdown("Claim", pd.DataFrame(claims)),
    ]


def _comparison(results: dict[str, pd.DataFrame], folder: Path, members: int) -> list[str]:
    return [
        markdown(
            title,
            pd.DataFrame({name: tables.comparison(r, stopping) for name, r in results.items()}),
        )
        for title, stopping in [("Defaults", True), ("`early_stopping=False`", False)]
    ]


if __name__ == "__main__":
    main()
