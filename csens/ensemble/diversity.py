"""What makes members differ. Options only: this module does not load torch."""

from dataclasses import dataclass

from csens.errors import InputError
from csens.members.recipes import KNN, MLP, Auto, RandomTree, Recipe, Tree
from csens.rules import FLAG, check_options, number, one_of, option
from csens.settings import P_HAT

_SHARE = number(lambda share: 0 <= share <= 1, "a number from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class Diversity:
    diversity: str = option("switching", one_of("switching", "flipping", "bagging", "boosting"))
    emphasis: bool = option(False, FLAG)
    emphasis_alpha: float = option(0.5, _SHARE)
    emphasis_beta: float = option(0.5, _SHARE)

    def check(self, recipe: Recipe, p_hat: float) -> None:
        """Refuse bad values, and combinations that make no sense."""
        check_options(self)
        if self.diversity != "boosting":
            return
        for clashes, other, reason in (
            (self.emphasis, "emphasis", "boosting already weights the hard rows"),
            (p_hat not in (0, P_HAT), f"p_hat={p_hat}", "boosting switches no labels"),
            (isinstance(recipe, KNN), "base=knn", "each training row is its own nearest neighbour"),
            (
                isinstance(recipe, Tree)
                and (recipe.max_depth, recipe.min_samples_leaf) == (None, 1),
                "an unpruned base=tree",
                "it makes no training errors to boost; set base.max_depth",
            ),
        ):
            if clashes:
                raise InputError(f"diversity=boosting does not combine with {other}: {reason}.")

    def holds_out_rows(self, recipe: Recipe) -> bool:
        """Whether there are out-of-bag predictions."""
        if self.diversity == "boosting":  # Every row's label shapes the later members' weights.
            return False
        if isinstance(recipe, MLP) and recipe.early_stopping:
            return True
        return isinstance(recipe, KNN | RandomTree | Auto) or self.diversity == "bagging"


SWITCHING = Diversity()
