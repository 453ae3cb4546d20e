"""Timing calls, and printing the times as Markdown."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

_ENOUGH_SECONDS = 0.5
_TOO_SLOW_TO_REPEAT = 5


class Timing(NamedTuple):
    seconds: float
    warm_up: float  # What the first call took beyond that: compiling, mostly.
    result: Any


class Race(NamedTuple):
    case: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]


def measure(run: Callable[[], Any], repeats: int) -> Timing:
    """The median of the calls after a first: `repeats` of them, more if quick and fewer if slow.

    With 0 repeats, the first call itself.
    """

    def timed() -> tuple[float, Any]:
        start = time.perf_counter()
        result = run()
        return time.perf_counter() - start, result

    first, result = timed()
    times: list[float] = []
    while repeats and (len(times) < repeats or sum(times) < _ENOUGH_SECONDS):
        times.append(timed()[0])
        if times[-1] > _TOO_SLOW_TO_REPEAT:
            break
    seconds = statistics.median(times or [first])
    return Timing(seconds, max(0, first - seconds), result)


def run_races(title: str, races: Iterable[Race], repeats: int) -> None:
    print_header(title, "csens", "Peers", "Lead over the fastest")
    for case, ours, peers in races:
        own = measure(ours, repeats).seconds
        others = {name: measure(peer, repeats).seconds for name, peer in peers.items()}
        listed = ", ".join(f"{name} {duration(seconds)}" for name, seconds in others.items())
        lead = f"{min(others.values()) / own:.1f}×" if others else ""
        print_row(case, duration(own), listed, lead)


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
