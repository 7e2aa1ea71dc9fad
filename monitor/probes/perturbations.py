"""Slightly changed copies of records. A model is often surer of a member than of its neighbours.

Every value of a copy is a value of some record, so it keeps its type and its range.
"""

import math
from collections.abc import Callable, Iterator
from itertools import chain, count, cycle

import numpy as np

from ...attacks.scores.margin import mean_margin
from ...streams.batch import Array

FEW, MANY = 4, 16
"""Copies of a record. Only a table without a reference model gains much from more than a few."""
DISTANT = 16
"""Copies of a table's row that reach further, after every `MANY` near ones."""
_MOVES = ((True, 0, 0), (False, 2, 2), (False, -2, -2), (False, 0, 3))
"""Whether an image is mirrored, and its steps down and to the right."""
_STEP = 1 / 32
"""Of an image's side."""
_REACH = 0.015
"""How far a cell's new value is from its own, as a share of the records in that column's order."""
_FAR = (0.2, 0.1)
"""The reaches of distant copies. A near copy of a member still has that member among its nearest
neighbours, so a model that votes among those answers both alike."""
_REACHES = (_REACH,) * MANY + _FAR * (DISTANT // len(_FAR))

AskPerturbed = Callable[[Array, np.random.Generator], Iterator[Array]]
"""Given rows of the pool, yields the logits of one copy of them after another."""


def perturbed(x: Array, random: np.random.Generator, *, image: bool) -> Iterator[Array]:
    """Copies without end. Images have channels first, last or not at all."""
    if image:
        return _moved(x, 2 if x.ndim == 4 and x.shape[1] < x.shape[3] else 1, random)
    flat = x.reshape(len(x), -1)
    return (np.take_along_axis(flat, at, 0).reshape(x.shape) for at in neighbours(flat, random))


def neighbours(values: Array, random: np.random.Generator) -> Iterator[Array]:
    """For each cell of a matrix, a row whose value in that column is near its own. NaN is last."""
    order, last = np.argsort(values, axis=0), len(values) - 1
    ordered = np.take_along_axis(values, order, 0).T
    low, high = (
        np.column_stack(
            [each.searchsorted(own, side) for each, own in zip(ordered, values.T, strict=True)]
        ).astype(np.float32)
        for side in ("left", "right")
    )
    for reach in cycle(_REACHES):
        place = low + (high - low) * random.random(values.shape, np.float32)
        place += reach * last * random.standard_normal(values.shape, np.float32)
        reflected = last - np.abs(last - np.abs(place.astype(np.intp)))
        yield np.take_along_axis(order, reflected.clip(0, last), 0)


def near_and_distant(margins: Array) -> tuple[Array, Array | None]:
    """The margins of a table's copies, in the order made, as `Evidence` takes them."""
    reaches = np.resize(_REACHES, len(margins))
    distant = [mean_margin(margins[reaches == far]) for far in _FAR if far in reaches]
    return margins[reaches == _REACH], np.stack(distant) if distant else None


def _moved(images: Array, axis: int, random: np.random.Generator) -> Iterator[Array]:
    further = ((random.random() < 0.5, *random.integers(-3, 4, 2)) for _ in count())
    for mirrored, *steps in chain(_MOVES, further):
        copy = np.flip(images, axis + 1) if mirrored else images
        for along, step in enumerate(steps, axis):
            side = images.shape[along]
            shift = int(np.sign(step)) * math.ceil(abs(step) * _STEP * side)
            copy = copy.take((np.arange(side) + shift).clip(0, side - 1), along)
        yield copy
