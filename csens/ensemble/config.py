"""What an ensemble is asked to be. Python and the commands share these defaults and rules."""

from dataclasses import dataclass

from csens._runtime.options import FLAG, check_options, number, one_of, option, whole
from csens.errors import InputError
from csens.learners import Learner

VOTINGS = ("hard", "soft")
VOTING = one_of(*VOTINGS)

_P_HAT = number(lambda p_hat: 0 <= p_hat < 1, "a number from 0 up to, but not including, 1")
_SHARE = number(lambda share: 0 <= share <= 1, "a number from 0 to 1")


@dataclass(frozen=True)
class EnsembleConfig:
    learner: Learner
    p_hat: float = option(0.2, _P_HAT)
    n_estimators: int = option(200, whole(1, 1_000_000))
    diversity: str = option("switching", one_of("switching", "flipping", "bagging", "boosting"))
    emphasis: bool = option(False, FLAG)
    emphasis_alpha: float = option(0.5, _SHARE)
    emphasis_beta: float = option(0.5, _SHARE)

    def __post_init__(self) -> None:
        check_options(self)
        if self.diversity != "boosting":
            return
        obstacle = self.learner._boosting_obstacle
        if self.emphasis:
            obstacle = "emphasis: boosting already weights the hard rows"
        elif self.p_hat not in (0, EnsembleConfig.p_hat):
            obstacle = f"p_hat={self.p_hat}: boosting switches no labels"
        if obstacle:
            raise InputError(f"diversity=boosting does not combine with {obstacle}.")
        object.__setattr__(self, "p_hat", 0)  # So that reports say what was done.

    @property
    def has_out_of_bag(self) -> bool:
        if self.diversity == "boosting":  # Every row's label shapes the later members' weights.
            return False
        return self.learner._validates or self.learner.is_lazy or self.diversity == "bagging"
