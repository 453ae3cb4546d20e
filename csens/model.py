"""Everything that a fit produces: what the estimator holds and a model file stores."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from csens.data.encoding import Encoder, Verbatim
from csens.data.options import AUTOMATIC, ReadOptions
from csens.data.schema import Schema
from csens.ensemble.fitting import make_query
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.members.contract import Query
from csens.members.recipes import Recipe
from csens.runtime import Runtime


@dataclass(frozen=True)
class Model:
    schema: Schema
    classes: np.ndarray
    recipe: Recipe
    encoder: Encoder | Verbatim
    ensemble: Ensemble
    out_of_bag: OutOfBag
    reading: ReadOptions = AUTOMATIC
    """How the training file spelt its values, which holds for files to predict as well."""

    def to(self, device: torch.device) -> "Model":
        return replace(self, ensemble=self.ensemble.to(device))

    def query(self, codes: np.ndarray, runtime: Runtime) -> Query:
        return make_query(codes, self.encoder, self.recipe, runtime)
