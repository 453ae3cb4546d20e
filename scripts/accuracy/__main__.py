"""Cross-validate AutoClassifier and its peers on a folder of data sets."""

import argparse
import itertools
from pathlib import Path

import pandas as pd

from csens.data.files import write_table
from scripts.accuracy.contenders import CONTENDERS, USUAL
from scripts.accuracy.report import tables
from scripts.accuracy.trial import NOISES, run_trial, set_aside
from scripts.corpus import read_corpus


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.accuracy", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path, help="a CSV file; trials already in it are kept")
    parser.add_argument("--contenders", nargs="*", choices=CONTENDERS, default=USUAL)
    parser.add_argument("--noises", nargs="+", type=float, choices=NOISES, default=NOISES)
    parser.add_argument("--most-rows", type=int, default=2**63, help="skip larger sets")
    parser.add_argument("--group", choices=["aside", "tuning"], default="tuning")
    options = parser.parse_args()

    datasets = sorted(read_corpus(options.folder), key=lambda dataset: len(dataset.labels))
    aside = set_aside({dataset.name: len(dataset.labels) for dataset in datasets})
    datasets = [own for own in datasets if (own.name in aside) == (options.group == "aside")]
    trials = pd.read_csv(options.results).to_dict("records") if options.results.exists() else []
    done = {(trial["set"], trial["noise"], trial["contender"]) for trial in trials}
    for dataset, noise, name in itertools.product(datasets, options.noises, options.contenders):
        if (dataset.name, noise, name) in done or len(dataset.labels) > options.most_rows:
            continue
        trial = run_trial(dataset, name, noise)
        print(f"{dataset.name:20}{noise:4.0%} wrong  {name:10}{trial.error:6.1f}%", flush=True)
        facts = {"set": dataset.name, "rows": len(dataset.labels)}
        trials.append({**facts, "noise": noise, "contender": name, **trial._asdict()})
        write_table(pd.DataFrame(trials).round(4), options.results)
    print(*tables(pd.read_csv(options.results)).values(), sep="\n\n")


if __name__ == "__main__":
    main()
