"""What `AutoClassifier` adds to ensembles: a portfolio of them, a time budget, and their blend."""
