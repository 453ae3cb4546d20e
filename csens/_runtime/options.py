"""What each option may be, worded so that the same text serves Python and the command line."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from csens.errors import InputError


@dataclass(frozen=True)
class Rule:
    accepts: Callable[[Any], bool]
    allowed: str

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.allowed}, or {other.allowed}",
        )

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            given = "it is not set" if value is None else f"got {value!r}"
            raise InputError(f"{name} must be {self.allowed}; {given}.")


def one_of(*choices: str) -> Rule:
    allowed = repr(choices[0]) if len(choices) == 1 else f"one of {', '.join(choices)}"
    return Rule(lambda value: isinstance(value, str) and value in choices, allowed)


def whole(lowest: int, highest: int = 2**30) -> Rule:
    return Rule(
        lambda value: _is(Integral, value) and lowest <= value <= highest,
        f"a whole number from {lowest} to {highest:,}",
    )


def number(accepts: Callable[[float], bool], allowed: str) -> Rule:
    return Rule(lambda value: _is(Real, value) and math.isfinite(value) and accepts(value), allowed)


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


NONE = Rule(lambda value: value is None, "None (null on the command line)")
FLAG = Rule(lambda value: str(value) in ("True", "False") and value in (0, 1), "true or false")
POSITIVE = number(lambda value: value > 0, "a number above 0")
SEED = Rule(whole(0, 2**63).accepts, "a whole number, 0 or more")
TEXT = Rule(lambda value: isinstance(value, str) and value != "", "a name")


def option(default: Any, rule: Rule) -> Any:
    """Declare a dataclass field that `check_options` checks."""
    return field(default=default, metadata={"rule": rule})


def check_options(holder: Any, prefix: str = "") -> None:
    for declared in fields(holder):
        if rule := declared.metadata.get("rule"):
            rule.check(prefix + declared.name, getattr(holder, declared.name))
