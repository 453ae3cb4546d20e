"""The published protocol: folds, selection, baseline and test errors, and its reports."""
