"""AutoClassifier's portfolio: unlike ensembles, each one member of a weighted vote."""
