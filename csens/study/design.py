"""What a study is asked to do. Options only: this module does not load torch."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from csens import settings
from csens.ensemble.diversity import SWITCHING, Diversity
from csens.ensemble.portfolio.entries import PORTFOLIO
from csens.errors import InputError
from csens.members.recipes import Auto, Recipe
from csens.rules import check_options, one_of, option, whole


@dataclass(frozen=True)
class Design(Diversity):
    candidates: tuple[Recipe, ...]
    """The recipes to select from. On equal errors the earlier wins."""
    p_hat: float = option(settings.P_HAT, settings.RULES["p_hat"])
    n_estimators: int = option(settings.N_ESTIMATORS, settings.RULES["n_estimators"])
    voting: str = option(settings.VOTING, settings.RULES["voting"])
    class_weight: str | Mapping | None = option(None, settings.RULES["class_weight"])
    seed: int = option(0, settings.SEED)
    repeats: int = option(1, whole(1, 1000))
    evaluate: str = option("cv", one_of("cv", "oob"))

    def __post_init__(self) -> None:
        check_options(self)
        for recipe in self.candidates:
            check_options(recipe, prefix="base.")
            self.check(recipe, self.p_hat)
        if self.diversity == "boosting":
            object.__setattr__(self, "p_hat", 0)  # So that reports say what was done.
        if self.is_auto:
            self._leave_to_auto()
        if self.evaluate == "oob":
            if self.repeats != 1:
                raise InputError("evaluate=oob is a single fit; repeats must be 1.")
            if not all(map(self.holds_out_rows, self.candidates)):
                raise InputError(
                    "evaluate=oob needs members that hold rows out: MLPs with early stopping, "
                    "k-NN, random trees, or diversity=bagging, and no boosting."
                )

    @property
    def base(self) -> str:
        return self.candidates[0].name

    @property
    def is_auto(self) -> bool:
        return isinstance(self.candidates[0], Auto)

    @property
    def title(self) -> str:
        if self.is_auto:
            return self.base
        extras = [self.diversity] * (self.diversity != "switching") + ["emphasis"] * self.emphasis
        return ", ".join([self.base, *extras, f"p_hat {self.p_hat:g}"])

    @property
    def grid(self) -> dict[str, list[Any]]:
        """Each of the members' options, with the values that it takes."""
        options = [asdict(recipe) for recipe in self.candidates]
        return {name: list(dict.fromkeys(o[name] for o in options)) for name in options[0]}

    def as_options(self) -> dict[str, Any]:
        """Flat, and named as on the command line."""
        grid = {f"base.{name}": v if len(v) > 1 else v[0] for name, v in self.grid.items()}
        own = {name: value for name, value in vars(self).items() if name != "candidates"}
        chosen_by_auto = dict.fromkeys(["p_hat", "n_estimators"]) if self.is_auto else {}
        return {"base": self.base, **own, **chosen_by_auto, **grid}

    def _leave_to_auto(self) -> None:
        if len(self.candidates) > 1:
            raise InputError("base.time_limit takes one number, not a list.")
        for name in "p_hat", "n_estimators", "voting", *vars(SWITCHING):
            if getattr(self, name) != getattr(Design, name):
                raise InputError(f"base=auto chooses {name} itself; leave {name} out.")
        object.__setattr__(self, "n_estimators", len(PORTFOLIO))
