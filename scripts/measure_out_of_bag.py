"""How far the out-of-bag score is from true cross-validation, over a folder of data sets."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from csens import KNN, MLP, ClassSwitchingClassifier, InputWarning
from csens.data.files import Dataset
from csens.data.problem import Problem
from csens.learners import Learner
from csens.study.evaluation import outer_folds
from scripts.corpus import read_corpus
from scripts.markdown import markdown


def optimism(dataset: Dataset, base: Learner) -> float:
    """In points: each training fold's out-of-bag accuracy, less the accuracy on its test fold."""
    X, y, gaps = dataset.features, dataset.labels, []
    for train, test, seed in outer_folds(Problem.of(dataset), seed=0, repeats=1):
        model = ClassSwitchingClassifier(base, random_state=seed).fit(X.iloc[train], y[train])
        gaps.append(model.oob_score_ - model.score(X.iloc[test], y[test]))
    return 100 * float(np.mean(gaps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most-rows", type=int, default=1000, help="skip larger sets")
    options = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    gaps = pd.DataFrame(
        {base.title: optimism(dataset, base) for base in (MLP(), KNN())}
        for dataset in read_corpus(options.folder)
        if len(dataset.labels) <= options.most_rows
    )
    summary = {
        "Mean": gaps.mean(),
        "Standard error": gaps.sem(),
        "Mean size": gaps.abs().mean(),
        "Largest size": gaps.abs().max(),
    }
    print(markdown(f"{len(gaps)} sets", pd.DataFrame(summary).round(1)))


if __name__ == "__main__":
    main()
