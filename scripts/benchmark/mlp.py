"""Training MLP members."""

import importlib.util
import statistics
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from joblib import Parallel, delayed
from sklearn.neural_network import MLPClassifier

from csens import MLP, ClassSwitchingClassifier
from scripts.benchmark import jax_peer, torch_peers
from scripts.benchmark.work import BATCH, CASES, LEARNING_RATE, P_HAT, Work, load, measure


def csens_fit(work: Work) -> Callable[[], float]:
    base = MLP(hidden=work.hidden, epochs=work.epochs, patience=None, batch_size=BATCH)
    model = ClassSwitchingClassifier(
        base, p_hat=P_HAT, n_estimators=work.members, device=work.device
    )
    return lambda: float(model.fit(work.raw, work.y).validation_loss_.min(axis=1).mean())


def sklearn_loop(work: Work) -> Callable[[], float]:
    """It has no squared error, so it does the nearest work, with cross-entropy."""
    network = MLPClassifier(
        [work.hidden], "tanh", solver="sgd", batch_size=BATCH, momentum=0, alpha=0,
        learning_rate_init=LEARNING_RATE, max_iter=work.epochs, early_stopping=True,
        validation_fraction=0.2, n_iter_no_change=work.epochs,
    )  # fmt: skip
    X = work.X

    def fit(labels: np.ndarray) -> None:
        with warnings.catch_warnings(action="ignore"):  # It complains of reaching max_iter.
            network.fit(X, labels)

    def run() -> float:
        Parallel(n_jobs=-1)(delayed(fit)(labels) for labels in work.switched)
        return np.nan

    return run


PEERS = {
    "sklearn": sklearn_loop,
    "autograd": torch_peers.autograd,
    "compile": torch_peers.compiled,
    "graph": torch_peers.cuda_graph,
    "jax": jax_peer.jit_vmap_scan,
}
_SLOW = {"sklearn": 0, "autograd": 1}  # Fewer repeats.


def default_peers(device: str) -> list[str]:
    peers = ["sklearn", "autograd", "compile"] if device == "cpu" else ["autograd", "graph"]
    if importlib.util.find_spec("jax") is None:
        print("JAX is left out: install the `benchmark` extra to include it.")
        return peers
    return [*peers, "jax"]


def report(device: str, members: int, peers: Sequence[str], repeats: int) -> None:
    ceiling = _matrix_product_gflops(device)
    print(f"\n{members} MLP members. A large float32 matrix product: {ceiling:,.0f} GFLOP/s")
    print(f"{'case':10}{'contender':10}{'seconds':>9}{'× csens':>9}{'warm-up':>9}{'best loss':>11}")
    leads = []
    for case in CASES:
        work = Work(*load(case.dataset), case.hidden, case.epochs, members, device)
        timings = {"csens": measure(csens_fit(work), repeats)}
        timings |= {name: measure(PEERS[name](work), _SLOW.get(name, repeats)) for name in peers}
        ours = timings["csens"].seconds
        for name, (seconds, warm_up, loss) in timings.items():
            print(
                f"{case.dataset:10}{name:10}{seconds:9.4f}{seconds / ours:9.1f}"
                f"{warm_up:9.1f}{loss:11.4f}"
            )
        rate = work.flops / ours / 1e9
        print(f"{'':10}csens ran at {rate:,.0f} GFLOP/s, {rate / ceiling:.0%} of that", flush=True)
        leads.append(min((timings[name].seconds for name in peers), default=ours) / ours)
    mean = statistics.geometric_mean(leads)
    print(f"Against the fastest peer: at least {min(leads):.1f}×, geometric mean {mean:.1f}×")


def _matrix_product_gflops(device: str) -> float:
    """The better of torch's and NumPy's, since each one's BLAS favours some processors."""
    size = 3072 if device == "cpu" else 8192
    tensor = torch.randn(size, size, device=device)
    products = [lambda: (tensor @ tensor)[0, 0].item()]
    if device == "cpu":
        products.append(lambda: (tensor.numpy() @ tensor.numpy().copy())[0, 0])
    return 2 * size**3 / min(measure(product, 3).seconds for product in products) / 1e9
