"""Build the recommender's meta-data from a folder of CSV files, each with its label last.

python -m scripts.build_meta_data FOLDER mine.csv
python -m csens.recommend dataset=new.csv meta_data=mine.csv
"""

import argparse
from pathlib import Path

import pandas as pd

from csens._runtime.devices import Runtime
from csens.advisor.meta_data import ACCURACY_COLUMNS, describe_set
from csens.cli.app import plain_errors
from csens.data.files import write_table
from csens.data.problem import Problem
from csens.errors import InputError
from scripts.corpus import read_corpus


def build(folder: Path, output: Path, seed: int) -> None:
    if output.suffix != ".csv" or output.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The output must be a .csv file outside {folder}; got {output}.")
    # Reading everything first finds a bad file before the long part begins.
    problems = [(dataset.name, Problem.of(dataset)) for dataset in read_corpus(folder)]
    if not problems:
        raise InputError(f"There is no CSV file in {folder}.")
    runtime, parts = Runtime.resolve("auto", "auto", None), []
    for name, problem in problems:
        parts.append(describe_set(name, problem, seed, runtime))
        print(name, parts[-1][ACCURACY_COLUMNS].mean().round(3).to_dict(), flush=True)
    write_table(pd.concat(parts), output)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    with plain_errors():
        build(**vars(parser.parse_args()))


if __name__ == "__main__":
    main()
