"""The classifiers to choose from, and the ways to choose."""

from dataclasses import dataclass

from csens._runtime.options import FLAG, NONE, SEED, check_options, one_of, option
from csens.errors import InputError
from csens.learners import C45, KNN, MLP

CLASSIFIERS = ("knn", "mlp", "c45")
GRADERS = ("c45", "mlp")

NEIGHBOURS = tuple(KNN(k) for k in (1, 3, 5, 9, 15, 25, 45))
NETWORK = MLP(hidden=32, learning_rate=0.03)
TREE = C45()


@dataclass(frozen=True)
class Request:
    method: str = option("trial", one_of("trial", "source"))
    grader: str | None = option(None, one_of(*GRADERS) | NONE)
    verify: bool = option(False, FLAG)
    seed: int = option(0, SEED)
    auto: bool = option(True, FLAG)

    def __post_init__(self) -> None:
        check_options(self)
        if self.grader is not None and self.method != "source":
            raise InputError(f"Only method=source has a grader; method is {self.method}.")


def train_options(classifier: str) -> list[str]:
    """What makes the train command cross-validate this classifier."""
    own = {
        "knn": [f"base.k=[{','.join(str(recipe.k) for recipe in NEIGHBOURS)}]"],
        "mlp": [
            f"base.{name}={getattr(NETWORK, name)}"
            for name in ("hidden", "epochs", "learning_rate")
        ],
        "c45": [],
    }
    return [f"base={classifier}", *own[classifier], "p_hat=0", "n_estimators=1"]
