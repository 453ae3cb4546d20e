"""Training MLP members on synthetic tables, with one size after another pushed to its ends."""

from collections.abc import Iterator

from scripts.benchmark.mlp import csens_fit, peers_for
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import Work, synthetic

_USUAL = {"rows": 2000, "features": 20, "classes": 4, "hidden": 15, "batch": 32, "members": 200}
_CHANGES = [
    {},
    {"rows": 100},
    {"rows": 100_000, "members": 50},
    {"features": 2},
    {"features": 256},
    {"classes": 100},
    {"hidden": 3},
    {"hidden": 256},
    {"batch": 1},
    {"batch": 512},
    {"members": 1},
    {"features": 1000, "hidden": 256, "members": 20},
]
# Epochs are set so that each case is about this much work, in weights × rows, up to the default.
_WORK = 10**10
_ROW_OVERHEAD = 500
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 300


def races(device: str) -> Iterator[Race]:
    for change in _CHANGES:
        rows, features, classes, hidden, batch, members = map((_USUAL | change).__getitem__, _USUAL)
        per_row = (features + classes) * hidden * (1 + 16 / batch) + _ROW_OVERHEAD
        epochs = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, round(_WORK / (members * rows * per_row))))
        work = Work(*synthetic(rows, features, classes), hidden, epochs, members, device, batch)
        name = ", ".join(f"{size} {value:,}" for size, value in change.items())
        peers = {name: peer(work) for name, peer in peers_for(device).items()}
        yield Race(f"{name or 'usual'}; {epochs} epochs", csens_fit(work), peers)
