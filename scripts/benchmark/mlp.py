"""Training MLP members."""

import importlib.util
import itertools
import statistics
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import torch
from joblib import Parallel, delayed
from sklearn.neural_network import MLPClassifier

from csens import MLP, ClassSwitchingClassifier
from scripts.benchmark import jax_peer, torch_peers
from scripts.benchmark.stopwatch import measure, print_header, print_row
from scripts.benchmark.work import CASES, LEARNING_RATE, P_HAT, Work, load


def csens_fit(work: Work, backend: str = "auto") -> Callable[[], float]:
    base = MLP(hidden=work.hidden, epochs=work.epochs, patience=None, batch_size=work.batch)
    model = ClassSwitchingClassifier(
        base, p_hat=P_HAT, n_estimators=work.members, backend=backend, device=work.device
    )
    return lambda: float(model.fit(work.raw, work.y).validation_loss_.min(axis=1).mean())


def sklearn_loop(work: Work) -> Callable[[], float]:
    """It has no squared error, so it does the nearest work, with cross-entropy."""
    network = MLPClassifier(
        [work.hidden], "tanh", solver="sgd", batch_size=work.batch, momentum=0, alpha=0,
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


_SLOW = {"scikit-learn": 0, "autograd": 1}  # Fewer repeats.


def peers_for(device: str) -> dict[str, Callable[[Work], Callable[[], float]]]:
    """All but scikit-learn, which is never near the fastest. JAX needs the `benchmark` extra."""
    peers = {"autograd": torch_peers.autograd}
    peers |= (
        {"compile": torch_peers.compiled}
        if device == "cpu"
        else {"CUDA graph": torch_peers.cuda_graph}
    )
    return peers | ({"JAX": jax_peer.jit_vmap_scan} if importlib.util.find_spec("jax") else {})


def report(device: str, sizes: Sequence[int], repeats: int) -> None:
    peers = ({"scikit-learn": sklearn_loop} if device == "cpu" else {}) | peers_for(device)
    print_header("Case", "Members", "csens", *peers, "Lead over the fastest", "GFLOP/s")
    leads, gaps, warm_ups = [], [], []
    for members, case in itertools.product(sizes, CASES):
        work = Work(*load(case.dataset), case.hidden, case.epochs, members, device)
        ours = measure(csens_fit(work), repeats)
        others = [measure(peer(work), _SLOW.get(name, repeats)) for name, peer in peers.items()]
        leads.append(min(other.seconds for other in others) / ours.seconds)
        gaps += [abs(other.result / ours.result - 1) for other in others]
        warm_ups.append(ours.warm_up)
        print_row(
            f"{case.dataset}, H {case.hidden}, {case.epochs} epochs",
            f"{members:,}",
            *(f"{timing.seconds:.3g}" for timing in (ours, *others)),
            f"{leads[-1]:.1f}×",
            f"{work.flops / ours.seconds / 1e9:,.0f}",
        )
    print(
        f"\nThe lead is {statistics.geometric_mean(leads):.1f}× in geometric mean.",
        f"Best validation errors agree within {np.nanmax(gaps):.1%}.",
        f"Compiling or loading the kernels took csens {sum(warm_ups):.1f} s.",
        f"A large float32 matrix product runs at {_matrix_product_gflops(device):,.0f} GFLOP/s.",
    )


def _matrix_product_gflops(device: str) -> float:
    """The better of torch's and NumPy's, since each one's BLAS favours some processors."""
    size = 3072 if device == "cpu" else 8192
    tensor = torch.randn(size, size, device=device)
    products = [lambda: (tensor @ tensor)[0, 0].item()]
    if device == "cpu":
        products.append(lambda: (tensor.numpy() @ tensor.numpy().copy())[0, 0])
    return 2 * size**3 / min(measure(product, 3).seconds for product in products) / 1e9
