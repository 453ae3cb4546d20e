"""A fitted portfolio: base models and their blend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from csens._runtime.devices import Runtime
from csens._runtime.threads import blocks
from csens.auto.blend import Blend
from csens.auto.derived import DerivedColumns
from csens.ensemble.voting import BaseModel, Model, Vote
from csens.learners.base import LABEL_DTYPE, NO_VOTE

_BLOCK_CELLS = 2**17
_INPUT_CELLS = 2**21


@dataclass(frozen=True)
class AutoModel(Model):
    derived: DerivedColumns
    base_models: tuple[BaseModel, ...]
    blend: Blend
    portfolio: list[dict[str, Any]]
    """What was tried, heaviest first. Those with any weight are the base models."""

    def vote(self, codes: np.ndarray, runtime: Runtime) -> "BlendedVote":
        def predict(rows: slice) -> np.ndarray:
            given, parts = codes[rows], []
            for block in blocks(len(given), _INPUT_CELLS // width):
                own = self.derived.append_to(given[block])
                parts.append([model.vote(own, runtime).proba("soft") for model in self.base_models])
            return np.concatenate(parts, axis=1)

        width = max(
            codes.shape[1] + self.derived.n_columns,
            *(model.encoder.n_inputs for model in self.base_models),
        )
        n_classes = self.base_models[0].ensemble.members.n_classes
        return BlendedVote(self.blend, predict, len(codes), n_classes, len(self.portfolio))

    def facts(self, runtime: Runtime) -> dict[str, Any]:
        return {"portfolio": self.portfolio, "backend": "numba"}


@dataclass(frozen=True)
class BlendedVote(Vote):
    """Each base model counts as one member, and there is only a soft vote to deploy."""

    blend: Blend
    predict: Callable[[slice], np.ndarray]
    """The base models' probabilities for some rows, [base models, rows, K]."""
    n_rows: int
    n_classes: int
    n_stages: int

    def proba(self, voting: str) -> np.ndarray:
        return np.concatenate([self.blend.apply(self.predict(rows)) for rows in self._blocks()])

    def labels(self, voting: str) -> np.ndarray:
        return _labels(self.proba(voting))

    def staged_labels(self, votings: Sequence[str]) -> np.ndarray:
        labels = np.empty((len(votings), self.n_stages, self.n_rows), LABEL_DTYPE)
        for rows in self._blocks():
            proba = self.predict(rows)
            ballots = (proba == proba.max(axis=2, keepdims=True)) * self.blend.weights[
                :, None, None
            ]
            for stage in range(self.n_stages):
                soft = self.blend.apply(proba[: stage + 1])
                scores = {"soft": soft, "hard": ballots[: stage + 1].sum(axis=0) + 1e-9 * soft}
                labels[:, stage, rows] = [_labels(scores[voting]) for voting in votings]
        return labels

    def disagreement(self, voting: str) -> np.ndarray:
        parts = map(self.predict, self._blocks())
        return np.concatenate(
            [(_labels(own) != _labels(self.blend.apply(own))).mean(axis=0) for own in parts]
        )

    def _blocks(self) -> list[slice]:
        return blocks(self.n_rows, _BLOCK_CELLS // self.n_classes)


def _labels(proba: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(proba[..., 0]), NO_VOTE, proba.argmax(axis=-1))
