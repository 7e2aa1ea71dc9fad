"""Which records each step of an epoch takes."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...streams.batch import Array
from ...streams.seeds import derive_seed
from .matching.table import NOBODY


class Pick(NamedTuple):
    places: Tensor
    """In the training set."""
    pairs: Tensor | None = None
    """Of partners, as places in the step."""
    plain: int = 0


def shuffled(count: int, most: int, device: torch.device) -> list[Pick]:
    """Every record once, in an order that torch's own generator gives."""
    order = torch.randperm(count).to(device)
    # Near-equal steps: a short last one would give its few records an outsized gradient.
    return [Pick(places) for places in order.tensor_split(math.ceil(count / most))]


def by_rows(
    table: Array, most: int, device: torch.device, plain: Array | None = None
) -> list[Pick]:
    """Every row once and whole, at most `most` records a step, and then a share of `plain`."""
    table = table[torch.randperm(len(table)).numpy()]
    present = table != NOBODY
    sizes = present.sum(axis=1)
    before = sizes.cumsum() - sizes
    step = _steps(before, sizes, most)
    firsts = np.flatnonzero(np.diff(step, prepend=-1))
    one, other = np.triu_indices(table.shape[1], 1)
    row, pair = np.nonzero(present[:, other])
    places = np.stack([one[pair], other[pair]]) + (before - before[firsts][step])[row]
    cuts = row.searchsorted(firsts[1:]).tolist()
    pairs = torch.tensor(places, device=device).tensor_split(cuts, 1)
    records = torch.tensor(table[present], device=device).tensor_split(before[firsts[1:]].tolist())
    if plain is None:
        return [Pick(*each) for each in zip(records, pairs, strict=True)]
    extras = torch.tensor(plain, device=device).tensor_split(len(firsts))
    return [
        Pick(torch.cat([own, extra]), partners, len(extra))
        for own, partners, extra in zip(records, pairs, extras, strict=True)
    ]


def plain_turn(count: int, rows: int, epoch: int, epochs: int, key: bytes) -> Array:
    """An epoch's records for the plain batches, which go through shuffles of all `count`.

    There is one for each row, or more if some record would otherwise have no turn in the window.
    """
    each = max(rows, math.ceil(count / epochs))
    done, start = divmod((epoch - 1) * each, count)
    shuffles = [
        np.random.default_rng(derive_seed(key, number)).permutation(count)
        for number in (done, done + 1)
    ]
    return np.concatenate(shuffles)[start : start + each]


def _steps(before: Array, sizes: Array, most: int) -> Array:
    """The step of each row: about as few as hold them, and near-equal."""
    total = sizes.sum()
    count = math.ceil(total / most)
    while np.bincount(step := before * count // total, sizes).max() > most:
        count += 1 + count // 50
    return np.unique(step, return_inverse=True)[1]
