"""The whole training run as one JAX program: jit, vmap over members, scan over epochs and steps."""

import os
from collections.abc import Callable
from typing import Any

from scripts.benchmark.work import LEARNING_RATE, Work


def jit_vmap_scan(work: Work) -> Callable[[], float]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leave torch some of the GPU.
    import jax
    import jax.numpy as jnp

    def errors(weights: Any, X: Any, rows: Any, labels: Any) -> Any:
        w1, b1, w2, b2 = weights
        proba = jax.nn.softmax(jnp.tanh(X[rows] @ w1 + b1) @ w2 + b2)
        return (proba - jax.nn.one_hot(labels, work.n_classes)) ** 2

    def member(X: Any, orders: Any, initial: Any, train: Any, held: Any) -> Any:
        def step(weights: Any, slots: Any) -> Any:
            batch = train[0][slots], train[1][slots]
            gradients = jax.grad(lambda w: errors(w, X, *batch).sum() / 2)(weights)
            return jax.tree.map(lambda w, g: w - LEARNING_RATE * g, weights, gradients), None

        def epoch(state: Any, order: Any) -> Any:
            weights, best, best_loss = state
            whole = len(order) // work.batch * work.batch
            weights, _ = jax.lax.scan(step, weights, order[:whole].reshape(-1, work.batch))
            if whole < len(order):
                weights, _ = step(weights, order[whole:])
            loss = errors(weights, X, *held).mean()
            best = jax.tree.map(lambda w, b: jnp.where(loss < best_loss, w, b), weights, best)
            return (weights, best, jnp.minimum(loss, best_loss)), None

        return jax.lax.scan(epoch, (initial, initial, jnp.inf), orders)[0][1:]

    train_all = jax.jit(jax.vmap(member, in_axes=(None, None, 0, 0, 0)))
    train, held = (
        (work.train_rows, work.train_labels),
        (work.validation_rows, work.validation_labels),
    )
    device = jax.devices("cpu" if work.device == "cpu" else "gpu")[0]
    inputs = jax.device_put((work.X, work.orders, work.weights, train, held), device)
    return lambda: float(train_all(*inputs)[1].mean())
