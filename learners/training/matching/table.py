"""Rows of partners: records of one kind, each from another domain.

A table holds places in a training set. A row starts with its base record, and ends in `NOBODY`
where it has fewer domains than the widest.
"""

import numpy as np
import torch
from torch import Tensor

from ....streams.batch import Array

NOBODY = -1
WIDEST = 16
"""Domains in a row. Pairs grow with its square, and small domains repeat to fill large ones'."""
_DISTANCES = 1 << 22
"""In memory at one time."""


def draw_table(
    kinds: Array, domains: Array, most: int, seed: int, *, with_replacement: bool = False
) -> Array:
    """One row for each record of a kind's largest domain, with a random partner from each other.

    A kind is a class, or an object. Partners take turns, so that every record is in some row,
    unless they are drawn with replacement. A kind that spans more than `most` domains, or `WIDEST`,
    is divided among domains of like size.

    >>> draw_table(np.array([0, 0, 1]), np.array([7, 9, 9]), 16, seed=0).tolist()
    [[0, 1], [2, -1]]
    """
    random = np.random.default_rng(seed)
    # A cell is one kind in one domain.
    members = np.lexsort((random.random(len(kinds)), domains, kinds))
    starts, sizes = _runs(kinds[members], domains[members])
    ranked = np.lexsort((-sizes, kinds[members[starts]]))
    starts, sizes = starts[ranked], sizes[ranked]
    # A band is the cells that share rows.
    kind = kinds[members[starts]]
    _, spans = _runs(kind)
    span = np.repeat(spans, spans)
    bases, widths = _runs(kind, _counting(spans) * -(-span // min(most, WIDEST)) // span)
    heights = sizes[bases]
    top, height = (np.repeat(each, widths) for each in (heights.cumsum() - heights, heights))
    cell, turn = np.repeat(np.arange(len(sizes)), height), _counting(height)
    column, chosen = _counting(widths)[cell], turn % sizes[cell]
    if with_replacement:
        chosen = np.where(column == 0, chosen, random.integers(sizes[cell]))
    table = np.full((heights.sum(), widths.max()), NOBODY)
    table[top[cell] + turn, column] = members[starts[cell] + chosen]
    return table


def nearest_table(table: Array, features: Tensor, y: Array, domains: Array) -> Array:
    """Each partner replaced by the record of its class and domain that is nearest to its base."""
    members = np.lexsort((domains, y))
    starts, sizes = _runs(y[members], domains[members])
    cell_of = np.empty(len(y), np.int64)
    cell_of[members] = np.repeat(np.arange(len(sizes)), sizes)
    rows, columns = np.nonzero(table[:, 1:] != NOBODY)
    cells = cell_of[table[rows, columns + 1]]
    order, nearest = np.argsort(cells, kind="stable"), table.copy()
    for first, count in zip(*_runs(cells[order]), strict=True):
        slots, cell = order[first : first + count], cells[order[first]]
        candidates = members[starts[cell] : starts[cell] + sizes[cell]]
        bases, others = features[table[rows[slots], 0]], features[candidates]
        parts = bases.split(max(1, _DISTANCES // len(others)))
        best = torch.cat([distances(part, others).argmin(dim=1) for part in parts])
        nearest[rows[slots], columns[slots] + 1] = candidates[best.cpu().numpy()]
    return nearest


def distances(one: Tensor, other: Tensor) -> Tensor:
    """Euclidean. Centred first, since a large common part would drown the differences."""
    centre = other.mean(dim=0)
    return torch.cdist(one - centre, other - centre)


def _runs(*columns: Array) -> tuple[Array, Array]:
    """Where each stretch of equal rows starts, and its length."""
    first = np.ones(len(columns[0]), bool)
    first[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    starts = np.flatnonzero(first)
    return starts, np.diff(starts, append=len(first))


def _counting(lengths: Array) -> Array:
    """0, 1, … up to each length in turn."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
