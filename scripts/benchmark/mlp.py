"""Training MLP members."""

import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from csens import MLP, ClassSwitchingClassifier
from scripts.benchmark import jax_peer, torch_peers
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import CASES, P_HAT, Work, load

_TOLERANCE = 0.05  # Of the best validation errors, which shows that the work is the same.


def csens_fit(work: Work) -> Callable[[], float]:
    base = MLP(hidden=work.hidden, epochs=work.epochs, patience=None, batch_size=work.batch)
    model = ClassSwitchingClassifier(
        base, p_hat=P_HAT, n_estimators=work.members, device=work.device
    )
    return lambda: float(model.fit(work.raw, work.y).validation_loss_.min(axis=1).mean())


def peers_for(device: str) -> dict[str, Callable[[Work], Callable[[], float]]]:
    """The two fastest. JAX needs the `benchmark` extra."""
    peers: dict[str, Callable[[Work], Callable[[], float]]] = (
        {"torch.compile": torch_peers.compiled}
        if device == "cpu"
        else {"CUDA graph": torch_peers.cuda_graph}
    )
    return peers | ({"JAX": jax_peer.jit_vmap_scan} if importlib.util.find_spec("jax") else {})


def races(device: str) -> Iterator[Race]:
    for name, work in _cases(device):
        peers = peers_for(device) | {"autograd": torch_peers.autograd}
        calls = {peer: make(work) for peer, make in peers.items()}
        yield Race(name, csens_fit(work), calls, _TOLERANCE)


def ceiling_races(device: str) -> Iterator[Race]:
    """Beside large matrix products with as many operations as the networks' own."""
    for name, work in _cases(device):
        size = round((work.flops / 2) ** (1 / 3))
        tensor = torch.randn(size, size, device=device)
        products = {"torch": partial(_product, tensor, tensor)}
        if device == "cpu":  # Each one's BLAS favours some processors.
            products["NumPy"] = partial(_product, tensor.numpy(), tensor.numpy().copy())
        yield Race(name, csens_fit(work), products)


def _product(left: Any, right: Any) -> float:
    return float((left @ right)[0, 0])


def _cases(device: str) -> Iterator[tuple[str, Work]]:
    for members in (200,) if device == "cpu" else (200, 5000):
        for dataset, hidden, epochs in CASES:
            name = f"{dataset}, {hidden} units, {epochs} epochs"
            work = Work(*load(dataset), hidden, epochs, members, device)
            yield name + f", {members:,} members" * (members != 200), work
