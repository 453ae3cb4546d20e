"""Compare predicted probabilities with observed rates, on imbalanced two-class tables."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.calibration import calibration_curve
from sklearn.model_selection import cross_val_predict

from csens import KNN, MLP, AutoClassifier, ClassSwitchingClassifier, RandomTree
from csens.data.files import Dataset
from csens.data.problem import Problem
from csens.splits import k_fold
from scripts.corpus import read_corpus

MODELS = {
    "auto": AutoClassifier(),
    "MLP": ClassSwitchingClassifier(MLP()),
    "k-NN": ClassSwitchingClassifier(KNN()),
    "random trees": ClassSwitchingClassifier(RandomTree()),
}
_RAREST = 0.1
_ROWS = range(5000, 20_001)


def held_out_probabilities(dataset: Dataset) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Whether each row is of the rare class, and each model's probability that it is."""
    problem = Problem.of(dataset)
    is_rare = problem.y == np.bincount(problem.y).argmin()
    folds = [fold[:2] for fold in k_fold(problem.y, problem.split_dependence, 3, seed=0)]
    with warnings.catch_warnings(action="ignore"):
        return is_rare, {
            name: cross_val_predict(
                clone(model), dataset.features, is_rare, cv=folds, method="predict_proba"
            )[:, 1]
            for name, model in MODELS.items()
        }


def is_imbalanced(dataset: Dataset) -> bool:
    shares = pd.Series(dataset.labels).value_counts(normalize=True)
    return len(shares) == 2 and shares.min() < _RAREST and len(dataset.labels) in _ROWS


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.measure_calibration", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("figure", type=Path, help="a PNG file for the reliability diagrams")
    options = parser.parse_args()

    datasets = list(filter(is_imbalanced, read_corpus(options.folder)))
    figure = Figure((10, 3.3 * -(-len(datasets) // 3)), layout="constrained")
    print("| Mean probability over the true rate | Rare class |", " | ".join(MODELS), "|")
    print("|---|--:|" + "--:|" * len(MODELS))
    for i, dataset in enumerate(datasets):
        is_rare, probabilities = held_out_probabilities(dataset)
        ratios = (f"{own.mean() / is_rare.mean():.2f}" for own in probabilities.values())
        print(f"| {dataset.name} | {is_rare.mean():.1%} |", " | ".join(ratios), "|", flush=True)
        axes = figure.add_subplot(-(-len(datasets) // 3), 3, i + 1, title=dataset.name)
        axes.plot([0, 1], [0, 1], color="0.7", linestyle=":")
        for name, own in probabilities.items():
            observed, predicted = calibration_curve(is_rare, own, n_bins=10, strategy="quantile")
            axes.plot(predicted, observed, marker="o", markersize=3, label=name)
        for set_scale in axes.set_xscale, axes.set_yscale:
            set_scale("symlog", linthresh=0.01)
        axes.set(xlim=(0, 1), ylim=(0, 1))
    figure.axes[0].legend()
    figure.supxlabel("Mean predicted probability in each tenth of the rows")
    figure.supylabel("Observed rate")
    figure.savefig(options.figure, dpi=90)


if __name__ == "__main__":
    main()
