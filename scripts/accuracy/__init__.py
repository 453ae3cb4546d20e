"""AutoClassifier against other classifiers, over a folder of data sets."""
