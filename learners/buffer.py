"""An even sample of all windows so far, to be trained on again."""

from dataclasses import dataclass

import numpy as np

from ..streams.batch import Array


@dataclass(frozen=True)
class ReplayBuffer:
    """Each record draws a lot, and the lowest lots stay, so every record has the same chance."""

    x: Array
    y: Array
    lots: Array


def refill(buffer: ReplayBuffer | None, x: Array, y: Array, size: int, seed: int) -> ReplayBuffer:
    columns = [x, y, np.random.default_rng(seed).random(len(y))]
    if buffer is not None:
        held = buffer.x, buffer.y, buffer.lots
        columns = [np.concatenate(pair) for pair in zip(held, columns, strict=True)]
    kept = np.argsort(columns[2])[:size]
    return ReplayBuffer(*(column[kept] for column in columns))
