"""How far the out-of-bag score is from true cross-validation, over a folder of data sets."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from csens import KNN, MLP, ClassSwitchingClassifier
from csens.data.files import Dataset
from csens.data.problem import Problem
from csens.learners import Learner
from csens.study.evaluation import outer_folds
from scripts.corpus import read_corpus

SMALL = 1000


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
    rows = []
    for dataset in read_corpus(parser.parse_args().folder):
        gaps = {base.name: optimism(dataset, base) for base in (MLP(), KNN())}
        print(
            f"{dataset.name:20}", *(f"{name} {gap:+5.1f}" for name, gap in gaps.items()), flush=True
        )
        rows.append({"rows": len(dataset.labels), **gaps})
    table = pd.DataFrame(rows)
    for title, part in ("all", table), (f"up to {SMALL} rows", table[table["rows"] <= SMALL]):
        print(f"\n{len(part)} sets, {title}")
        measures = {"mean": "mean", "standard error": "sem", "mean size": lambda g: g.abs().mean()}
        print(
            pd.DataFrame({k: part[["mlp", "knn"]].apply(f) for k, f in measures.items()}).round(2)
        )


if __name__ == "__main__":
    main()
