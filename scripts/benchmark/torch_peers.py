"""Batched autograd in torch: eager, compiled, and replayed as a CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from scripts.benchmark.work import LEARNING_RATE, Work


def _errors(weights: list[Tensor], X: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
    w1, b1, w2, b2 = weights
    proba = torch.baddbmm(b2, torch.baddbmm(b1, X[rows], w1).tanh(), w2).softmax(dim=-1)
    targets = labels[..., None] == torch.arange(proba.shape[-1], device=X.device)
    return (proba - targets.float()).square()


def _loss(weights: list[Tensor], X: Tensor, rows: Tensor, labels: Tensor) -> Tensor:
    return _errors(weights, X, rows, labels).sum() / 2


def _eager_step(weights: list[Tensor], X: Tensor, rows: Tensor, labels: Tensor) -> None:
    leaves = [layer.detach().requires_grad_() for layer in weights]
    gradients = torch.autograd.grad(_loss(leaves, X, rows, labels), leaves)
    torch._foreach_add_(weights, gradients, alpha=-LEARNING_RATE)


def _traceable_step(weights: list[Tensor], X: Tensor, rows: Tensor, labels: Tensor) -> None:
    """Gradient and update as one graph, which is quicker than compiling the forward pass alone."""
    gradients = torch.func.grad(_loss)(weights, X, rows, labels)
    for layer, gradient in zip(weights, gradients, strict=True):
        layer.sub_(gradient, alpha=LEARNING_RATE)


def _trainer(
    work: Work, step: Callable[..., None], errors: Callable[..., Tensor], graph: bool = False
) -> Callable[[], float]:
    X, rows, labels, held_rows, held_labels, orders, *initial = (
        torch.tensor(array, device=work.device)
        for array in (
            work.X, work.train_rows, work.train_labels, work.validation_rows,
            work.validation_labels, work.orders, *work.weights,
        )
    )  # fmt: skip
    weights, best = ([layer.clone() for layer in initial] for _ in range(2))
    best_loss = torch.zeros(work.members, device=work.device)
    order = orders[0].clone()

    def epoch() -> None:
        for batch in zip(
            rows[:, order].split(work.batch, 1), labels[:, order].split(work.batch, 1), strict=True
        ):
            step(weights, X, *batch)
        loss = errors(weights, X, held_rows, held_labels).mean(dim=(1, 2))
        better = (loss < best_loss)[:, None, None]
        for kept, layer in zip(best, weights, strict=True):
            torch.where(better, layer, kept, out=kept)
        torch.minimum(best_loss, loss, out=best_loss)

    run_epoch = _captured(epoch) if graph else epoch

    def run() -> float:
        torch._foreach_copy_(weights, initial)
        best_loss.fill_(torch.inf)
        for next_order in orders:
            order.copy_(next_order)
            run_epoch()
        return best_loss.mean().item()

    return run


def _captured(function: Callable[[], None]) -> Callable[[], None]:
    with torch.cuda.stream(torch.cuda.Stream()):  # Capture needs a warm-up off the main stream.
        function()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        function()
    return graph.replay


def autograd(work: Work) -> Callable[[], float]:
    return _trainer(work, _eager_step, _errors)


def compiled(work: Work) -> Callable[[], float]:
    torch.compiler.reset()
    step = torch.compile(_traceable_step, dynamic=False)
    return _trainer(work, step, torch.compile(_errors, dynamic=False))


def cuda_graph(work: Work) -> Callable[[], float]:
    """A whole epoch is one graph."""
    return _trainer(work, _eager_step, _errors, graph=True)
