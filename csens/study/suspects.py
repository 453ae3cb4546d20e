"""Rows whose labels look wrong."""

import numpy as np
import pandas as pd

# How far the likeliest class must lead the given one. A bare lead mostly marks a hard row.
_SMALLEST_LEAD = 0.3
# Against the usual probability of a row's class, or most of a rare class would be suspect.
_LARGEST_SHARE_OF_USUAL = 0.5


def find_suspects(proba: np.ndarray, y: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """From held-out probabilities [N, K]: the suspects, worst first, indexed by position."""
    own, best = proba[np.arange(len(y)), y], proba.max(axis=1)
    usual = pd.Series(own).groupby(y).transform("mean").to_numpy()
    rows = np.flatnonzero((best - own > _SMALLEST_LEAD) & (own < _LARGEST_SHARE_OF_USUAL * usual))
    rows = rows[np.argsort((own - best)[rows], kind="stable")]
    columns = {
        "label": classes[y[rows]],
        "likelier_label": classes[proba[rows].argmax(axis=1)],
        "label_probability": own[rows],
        "likelier_probability": best[rows],
    }
    return pd.DataFrame(columns, index=rows)
