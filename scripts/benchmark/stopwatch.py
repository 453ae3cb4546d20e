"""Timing calls side by side."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

OURS = "csens"

_ENOUGH_SECONDS = 0.5
_TOO_SLOW_TO_REPEAT = 3


class Race(NamedTuple):
    case: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    tolerance: float | None = None
    """If given, the calls return numbers that must agree this closely."""


class Timing(NamedTuple):
    case: str
    contender: str
    seconds: float


def measure(run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time of the calls after a first, and the result.

    There are `repeats` of them, or more if they are quick and fewer if they are slow.
    """

    def timed() -> tuple[float, Any]:
        start = time.perf_counter()
        result = run()
        return time.perf_counter() - start, result

    _, result = timed()
    times: list[float] = []
    while len(times) < repeats or sum(times) < _ENOUGH_SECONDS:
        times.append(timed()[0])
        if times[-1] > _TOO_SLOW_TO_REPEAT:
            break
    return statistics.median(times), result


def run_races(races: Iterable[Race], repeats: int) -> Iterator[Timing]:
    for case, ours, peers, tolerance in races:
        seconds, expected = measure(ours, repeats)
        yield Timing(case, OURS, seconds)
        for name, peer in peers.items():
            seconds, result = measure(peer, repeats)
            if tolerance and abs(result / expected - 1) > tolerance:
                raise RuntimeError(f"{case}: {name} gives {result}, and csens {expected}.")
            yield Timing(case, name, seconds)
