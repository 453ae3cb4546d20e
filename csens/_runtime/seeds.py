"""Random streams named by (key, index), so a draw never depends on what else is drawn or where.

NumPy's generators take longer to create than a small member takes to draw, so kernels use
SplitMix64, whose whole state is one integer that they pass along.
"""

import hashlib

import numpy as np

from csens._runtime.compiling import inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_A = np.uint64(0xBF58476D1CE4E5B9)
_MIX_B = np.uint64(0x94D049BB133111EB)


def derive(key: int, *purpose: str | int) -> int:
    """A key for one use of another key; it fits a signed 64-bit integer."""
    digest = hashlib.sha256("/".join(map(str, (key, *purpose))).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1


@inlined
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_A
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_B
    return bits ^ (bits >> np.uint64(31))


@inlined
def stream(key: int, index: int) -> np.uint64:
    return _mix(np.uint64(key) + np.uint64(index) * _GOLDEN)


@inlined
def below(state: np.uint64, bound: int) -> tuple[np.uint64, np.int64]:
    """The next state, and a uniform whole number in [0, bound) for a bound below 2³²."""
    state += _GOLDEN
    bits, size, half = _mix(state), np.uint64(bound), np.uint64(32)
    low = ((bits & np.uint64(0xFFFFFFFF)) * size) >> half
    return state, np.int64(((bits >> half) * size + low) >> half)


@inlined
def draw_front(state: np.uint64, items: np.ndarray, size: int, count: int) -> np.uint64:
    """Fill items[:size] with range(size), its first `count` a uniform draw in uniform order."""
    for i in range(size):
        items[i] = i
    for i in range(count):
        state, ahead = below(state, size - i)
        items[i], items[i + ahead] = items[i + ahead], items[i]
    return state
