"""Fitted members, and how their outputs become one answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from csens.ensemble.portfolio.blending import sharpen
from csens.ensemble.switching import unflatten
from csens.members.contract import LABEL_DTYPE, NO_VOTE, Members, Outputs, Query, tied_for_first
from csens.members.knn import KNNMembers
from csens.runtime import Runtime, torch_threads
from csens.threads import blocks

_CELLS_PER_SUM = 2**19
# Lifts the winner of a tie, so that it is the argmax of the probabilities too.
_NUDGE = 1e-9


@dataclass(frozen=True)
class Ensemble:
    members: Members
    tie_breaker: Members | None  # One more member, trained on unswitched labels.
    flattening: float  # The p̂ by which members' probabilities are flattened.
    tilt: np.ndarray | None = None  # [K], how far flipping pulls them from flat, to large classes
    member_weights: np.ndarray | None = None  # [M], from boosting or the portfolio
    sharpness: np.ndarray | None = None  # [1], the power that calibrates the portfolio

    def to(self, device: torch.device) -> "Ensemble":
        tie_breaker = self.tie_breaker and self.tie_breaker.to(device)
        return replace(self, members=self.members.to(device), tie_breaker=tie_breaker)

    def proba(self, query: Query, voting: str, runtime: Runtime) -> np.ndarray:
        """Probabilities [Q, K] whose argmax is the vote. NaN where every member is silent."""
        proba = np.empty((len(query), self.members.n_classes))
        is_plain_sum = voting == "soft" and self.member_weights is None
        size = _CELLS_PER_SUM // proba.shape[1] if is_plain_sum else self._block_rows(runtime)
        for rows in blocks(len(query), size):
            if is_plain_sum:
                tallies = self._levelled(self.members.total_proba(query[rows], runtime))
            else:
                tallies = self._ballots(self.members.outputs(query[rows], runtime), voting).sum(0)
            # A k-NN tie-breaker searches all rows again; otherwise this is a small step.
            with torch_threads(runtime.n_threads if isinstance(self.members, KNNMembers) else 1):
                winners = self._winners(tallies[None], query[rows], runtime)[0]
            proba[rows] = self._as_proba(tallies, winners, voting)
        return proba

    def staged_proba(self, query: Query, voting: str, runtime: Runtime) -> np.ndarray:
        """`proba` of the first 1, 2, …, M members: [M, Q, K]."""
        parts = []
        for rows, outputs in self.outputs(query, runtime):
            tallies = self._ballots(outputs, voting).cumsum(dim=0)
            winners = self._winners(tallies, query[rows], runtime)
            parts.append(self._as_proba(tallies, winners, voting))
        return np.concatenate(parts, axis=1)

    def staged_labels(self, query: Query, votings: tuple[str, ...], runtime: Runtime) -> np.ndarray:
        """Each vote of the first 1, 2, …, M members: [votings, M, Q]. NO_VOTE until one speaks."""
        labels = np.empty((len(votings), len(self.members), len(query)), LABEL_DTYPE)
        for rows, outputs in self.outputs(query, runtime):
            tallies = torch.stack(
                [self._ballots(outputs, voting).cumsum(dim=0) for voting in votings]
            )
            winners = self._winners(tallies.flatten(0, 1), query[rows], runtime)
            labels[..., rows] = winners.unflatten(0, tallies.shape[:2]).cpu().numpy()
        return labels

    def disagreement(self, query: Query, voting: str, runtime: Runtime) -> np.ndarray:
        """The share of members whose own label is not the vote, [Q]."""
        shares = np.empty(len(query))
        for rows, outputs in self.outputs(query, runtime):
            tallies = self._ballots(outputs, voting).sum(dim=0, keepdim=True)
            dissents = outputs.labels != self._winners(tallies, query[rows], runtime)
            shares[rows] = dissents.cpu().numpy().mean(axis=0)
        return shares

    def outputs(self, query: Query, runtime: Runtime) -> Iterator[tuple[slice, Outputs]]:
        """The members' outputs, for one block of rows after another."""
        for rows in blocks(len(query), self._block_rows(runtime)):
            yield rows, self.members.outputs(query[rows], runtime)

    def _block_rows(self, runtime: Runtime) -> int:
        return 2 * runtime.block_cells // (len(self.members) * self.members.n_classes)

    def _ballots(self, outputs: Outputs, voting: str) -> Tensor:
        """What each member adds to the tally, [M, Q, K]."""
        ballots = self._levelled(outputs.proba) if voting == "soft" else _one_hot(outputs)
        if self.member_weights is None:
            return ballots
        return ballots * ballots.new_tensor(self.member_weights)[:, None, None]

    def _levelled(self, proba: Tensor) -> Tensor:
        if self.tilt is None:
            return proba
        return proba - proba.sum(dim=-1, keepdim=True) * proba.new_tensor(self.tilt)

    def _winners(self, tallies: Tensor, query: Query, runtime: Runtime) -> Tensor:
        """The leading class of tallies [stages, Q, K]. The tie-breaker chooses among equals."""
        leaders = tied_for_first(tallies)
        spoken = tallies.sum(dim=-1) > 0
        ranks = leaders.to(tallies.dtype)
        contested = ((ranks.sum(dim=-1) > 1) & spoken).any(dim=0)
        if self.tie_breaker and contested.any():
            # Training rows are named by their place in a run, so they cannot be picked out.
            rows = contested if query.first_training_row is None else slice(None)
            opinion = self.tie_breaker.outputs(replace(query, X=query.X[rows]), runtime)
            # Its own label goes first, which matters when its probabilities tie as well.
            ranks[:, rows] *= 1 + opinion.proba + _one_hot(opinion)
        return ranks.argmax(dim=-1).masked_fill(~spoken, NO_VOTE)

    def _as_proba(self, tallies: Tensor, winners: Tensor, voting: str) -> np.ndarray:
        scores, won = tallies.cpu().numpy().astype(float), winners.cpu().numpy()[..., None]
        np.put_along_axis(scores, won, scores.max(axis=-1, keepdims=True) * (1 + _NUDGE), axis=-1)
        with np.errstate(invalid="ignore"):
            shares = scores / scores.sum(axis=-1, keepdims=True)
        if self.sharpness is not None:
            return sharpen(shares, self.sharpness[0])
        # Switching flattens members' probabilities, not their choice of label.
        return unflatten(shares, self.flattening if voting == "soft" else 0)


def _one_hot(outputs: Outputs) -> Tensor:
    classes = torch.arange(outputs.proba.shape[-1], device=outputs.labels.device)
    return (outputs.labels[..., None] == classes).to(outputs.proba.dtype)
