"""k-NN members. They differ only in labels, so one neighbour search serves them all."""
