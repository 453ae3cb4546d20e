"""Quinlan's C4.5 decision tree.

`C45Classifier` takes any table. `fit_tree` and `predict_proba` work on code matrices and release
the GIL, so many trees can be fitted or asked on threads.
"""

from csens.c45.classifier import C45Classifier
from csens.c45.fitting import fit_tree
from csens.c45.predicting import predict_proba
from csens.c45.rules import Rule
from csens.c45.tree import Tree

__all__ = ["C45Classifier", "Rule", "Tree", "fit_tree", "predict_proba"]
