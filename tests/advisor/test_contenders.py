import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from csens.advisor.choices import NEIGHBOURS
from csens.advisor.contenders import score_classifiers, score_grid
from csens.c45 import C45Classifier
from csens.study.evaluation import outer_folds


def test_scores_agree_with_scikit_learns_cross_validation(problem_of, runtime):
    X, y = make_classification(200, 6, flip_y=0.2, random_state=0)
    problem = problem_of(X, y)
    folds = outer_folds(problem, 0, 1)
    cv = [(fold.train, fold.test) for fold in folds]

    by_k = np.column_stack([
        cross_val_score(make_pipeline(StandardScaler(), KNeighborsClassifier(knn.k)), X, y, cv=cv)
        for knn in NEIGHBOURS
    ])  # fmt: skip
    assert score_grid(problem, folds, NEIGHBOURS, runtime) == pytest.approx(by_k)
    knn, _, tree = score_classifiers(problem, folds, runtime).T
    assert tree == pytest.approx(cross_val_score(C45Classifier(), X, y, cv=cv))
    assert knn.mean() > by_k[:, 0].mean(), "noisy labels call for a k above 1"


def test_the_network_learns_what_no_line_separates(problem_of, runtime):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    problem = problem_of(X, X.prod(axis=1) > 0)
    assert score_classifiers(problem, outer_folds(problem, 0, 1), runtime)[:, 1].mean() > 0.93
