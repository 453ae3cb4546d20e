"""The defaults and rules of an ensemble's options, which Python and the commands share."""

from collections.abc import Mapping

from csens.rules import NONE, Rule, number, one_of, whole

P_HAT = 0.2
N_ESTIMATORS = 200
VOTING = "soft"
VOTINGS = ("hard", "soft")

_WEIGHTS = Rule(
    lambda given: (
        isinstance(given, Mapping)
        and all(map(number(lambda weight: weight >= 0, "").accepts, given.values()))
    ),
    "a mapping from class to a weight of 0 or more",
)
RULES: dict[str, Rule] = {
    "p_hat": number(lambda p_hat: 0 <= p_hat < 1, "a number from 0 up to, but not including, 1"),
    "n_estimators": whole(1, 1_000_000),
    "voting": one_of(*VOTINGS),
    "class_weight": one_of("balanced") | _WEIGHTS | NONE,
    "backend": one_of("auto", "numba", "torch", "triton"),
    "n_jobs": Rule(
        lambda n_jobs: whole(-4096, 4096).accepts(n_jobs) and n_jobs != 0,
        "a number of threads, -1 for all cores",
    )
    | NONE,
}
SEED = Rule(whole(0, 2**63).accepts, "a whole number, 0 or more")
