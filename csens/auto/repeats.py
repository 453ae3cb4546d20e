"""Answering for a row that training has seen, in a table whose rows repeat.

Members hold copies out together, so the blend is right for rows that are new. A row that comes
again has more evidence: its copies' labels. The blend's answer is their Dirichlet prior.
"""

from dataclasses import dataclass

import numpy as np

from csens.data.dependence import row_hashes

# The prior's strength, in rows. Copies that were made by hand agree too well to be trusted more.
_STRENGTHS = np.geomspace(0.2, 300, 16)
# All members together deserve more trust than the few that held a row out.
_ALL_MEMBERS = 2
_MOST_CELLS = 2**22


@dataclass(frozen=True)
class Repeats:
    hashes: np.ndarray  # [R], of the distinct training rows, sorted
    counts: np.ndarray  # [R, K], their labels' weights, over the prior's strength

    def update(self, proba: np.ndarray, codes: np.ndarray) -> np.ndarray:
        hashes = row_hashes(codes)
        places = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        posterior = proba + self.counts[places] * (self.hashes[places] == hashes)[:, None]
        return posterior / posterior.sum(axis=1, keepdims=True)


def fit_repeats(
    codes: np.ndarray, y: np.ndarray, weights: np.ndarray, out_of_bag: np.ndarray
) -> Repeats | None:
    """Choose the strength under which each copy is best predicted from the other copies."""
    hashes, places = np.unique(row_hashes(codes), return_inverse=True)
    if len(hashes) * out_of_bag.shape[1] > _MOST_CELLS:
        return None
    counts = np.zeros((len(hashes), out_of_bag.shape[1]))
    np.add.at(counts, (places, y), weights)
    rows = np.flatnonzero((np.bincount(places)[places] > 1) & ~np.isnan(out_of_bag[:, 0]))
    places, y, weights = places[rows], y[rows], weights[rows]
    agreeing, others = (counts[places, y] - weights).clip(0), counts[places].sum(axis=1) - weights
    strengths = _STRENGTHS[:, None]
    likelihoods = np.log((strengths * out_of_bag[rows, y] + agreeing) / (strengths + others))
    if (best := (likelihoods @ weights).argmax()) == len(strengths) - 1 or not len(rows):
        return None
    return Repeats(hashes, (counts / (_ALL_MEMBERS * _STRENGTHS[best])).astype(np.float32))
