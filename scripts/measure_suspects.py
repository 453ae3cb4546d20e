"""How well csens and cleanlab over a random forest find corrupted labels, over a folder of sets."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.ensemble import RandomForestClassifier

from csens import MLP
from csens._runtime.devices import Runtime
from csens.data.encoding import StandardEncoder
from csens.data.problem import Problem
from csens.study.design import Design
from csens.study.evaluation import outer_folds
from csens.study.protocol import run_study
from csens.study.suspects import find_suspects
from scripts.corpus import read_corpus

CORRUPTED_SHARE = 0.1


def corrupt(problem: Problem) -> Problem:
    rng, y, n_classes = np.random.default_rng(0), problem.y.copy(), len(problem.classes)
    rows = rng.choice(len(y), round(CORRUPTED_SHARE * len(y)), replace=False)
    y[rows] = (y[rows] + rng.integers(1, n_classes, len(rows))) % n_classes
    return replace(problem, y=y)


def csens_suspects(problem: Problem) -> np.ndarray:
    result = run_study(problem, Design.of_ensemble((MLP(),)), Runtime.resolve("auto", "auto", None))
    return find_suspects(result.scores.held_out_proba, problem.y, problem.classes).index.to_numpy()


def cleanlab_suspects(problem: Problem) -> np.ndarray:
    proba = np.zeros((len(problem.y), len(problem.classes)))
    X = StandardEncoder.fit(problem.codes, problem.schema.n_categories).transform(
        problem.codes, float
    )
    for train, test, _ in outer_folds(problem, seed=0, repeats=1):
        forest = RandomForestClassifier(200, n_jobs=-1, random_state=0).fit(
            X[train], problem.y[train]
        )
        proba[np.ix_(np.asarray(test), forest.classes_)] = forest.predict_proba(X[test])
    with warnings.catch_warnings(action="ignore"):  # It warns of every small class.
        return find_label_issues(
            problem.y, proba, return_indices_ranked_by="normalized_margin", n_jobs=1
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    rows = []
    for dataset in read_corpus(parser.parse_args().folder):
        clean = Problem.of(dataset)
        noisy = corrupt(clean)
        wrong = noisy.y != clean.y
        lists = {"csens": csens_suspects(noisy), "cleanlab": cleanlab_suspects(noisy)}
        shorter = max(1, min(map(len, lists.values())))
        for method, listed in lists.items():
            hits = wrong[listed]
            rows.append({
                "dataset": dataset.name,
                "method": method,
                "precision": hits.sum() / max(1, len(hits)),
                "recall": hits.sum() / wrong.sum(),
                "precision at equal length": hits[:shorter].sum() / shorter,
            })  # fmt: skip
    table = pd.DataFrame(rows).pivot(index="dataset", columns="method")
    print(table.round(2).to_string(), table.mean().unstack().round(3), sep="\n\nMeans\n")
    equal = table["precision at equal length"]
    lead = np.sign(equal["csens"] - equal["cleanlab"])
    print(f"At equal length csens leads on {sum(lead > 0)} sets and trails on {sum(lead < 0)}.")


if __name__ == "__main__":
    main()
