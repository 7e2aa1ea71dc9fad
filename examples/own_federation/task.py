"""The data and the model of both federations: a logistic regression that comes to memorise."""

import numpy as np
from numpy.typing import NDArray

CLIENTS, ROUNDS, FEATURES = 2, 3, 1000
Records = dict[str, NDArray]


def shard(client: int) -> Records:
    """Made-up records of client 1, 2, ... Their ids are unique across the clients."""
    rng, size = np.random.default_rng(client), 500
    x = rng.normal(size=(size, FEATURES)).astype(np.float32)
    y = (x[:, 0] + rng.normal(scale=2, size=size) > 0).astype(int)
    x[:, 1:] /= 10  # faint noise, which the model comes to fit
    return {"id": client * size + np.arange(size), "x": x, "y": y}


def pooled() -> Records:
    """The server's copy of the records. It can audit only those that it has."""
    shards = [shard(client) for client in range(1, CLIENTS + 1)]
    return {name: np.concatenate([each[name] for each in shards]) for name in shards[0]}


def select(records: Records, keep: NDArray) -> Records:
    return {name: column[keep] for name, column in records.items()}


def train(weights: NDArray, records: Records, steps: int = 50) -> NDArray:
    x, y = records["x"], records["y"]
    for _ in range(steps):
        errors = 1 / (1 + np.exp(-x @ weights)) - y
        weights = weights - 4 * (errors.astype(x.dtype) @ x) / len(y)
    return weights
