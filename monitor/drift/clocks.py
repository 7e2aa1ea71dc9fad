"""Dates and counters, which move by nature. They are known by never coming back."""

from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack

_STRAY = 0.1
"""The share of a block's records that may be out of order."""
_MARKS = 32
"""How many of a column's current categories are kept, and how many of those that it has left."""


class Clocks:
    """Counts each column's ticks: blocks in a row that lie wholly beyond those before them.

    A block in which the column stands still at one value neither counts nor breaks the row.
    """

    def __init__(self, state: list[Any] | None = None) -> None:
        self._blocks: int = state[0] if state else 0
        arrays = (unpack(array).copy() for array in state[1:]) if state else np.empty((3, 0))
        self._ticks, self._ranges, self._marks = arrays

    def state(self) -> list[Any]:
        return [self._blocks, pack(self._ticks), pack(self._ranges), pack(self._marks)]

    def observe(self, amounts: Array, codes: Array) -> Array:
        """For amounts and then categories: 2 for a clock, 1 if the next block will tell, else 0."""
        # A thinned block is enough for a range, and far cheaper to sort.
        ranges = _ranges(amounts[:: max(1, len(amounts) // 200)])
        if not self._blocks:
            self._ticks, self._ranges = np.zeros(amounts.shape[1] + codes.shape[1]), ranges
            self._marks = np.full((codes.shape[1], 2, _MARKS), np.nan, np.float32)
        steps = np.r_[_steps(self._ranges, ranges), list(map(_step, self._marks, codes.T))]
        if self._blocks:
            onward = np.where(steps * self._ticks < 0, steps, self._ticks + steps)
            self._ticks = np.nan_to_num(onward).clip(-2, 2)
        self._ranges, self._blocks = ranges, min(self._blocks + 1, 3)
        # One tick is a change like any other, unless the column has never been seen at rest.
        ticks = np.abs(self._ticks)
        return ticks if self._blocks == 2 else ticks * (ticks > 1)


def _ranges(amounts: Array) -> Array:
    """Each column's low and high end without its strays, which are NaN if it has no values."""
    present = np.maximum((~np.isnan(amounts)).sum(axis=0), 1)
    strays = (_STRAY * present).astype(np.intp)
    places = np.stack([strays, present - 1 - strays])
    return np.take_along_axis(np.sort(amounts, axis=0), places, axis=0)


def _steps(before: Array, after: Array) -> Array:
    """1 for a tick up, -1 for one down, 0 for standing still, and NaN for anything else.

    The least step that a float can take counts twice. A Unix time moves in such steps, of 128
    seconds, and only seems to stand still between them.
    """
    above, below = after[0] >= before[1], after[1] <= before[0]
    up, down = above & (after[1] > before[1]), below & (after[0] < before[0])
    least = (np.nextafter(before, after) == after).all(axis=0)
    return np.select([up, down, above | below], [1 + least, -1 - least, 0], np.nan)


def _step(marks: Array, codes: Array) -> float:
    """The same for a column of categories, whose `marks` it brings up to date."""
    values, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    current, left = marks
    # A block may begin on the date on which the last one ended.
    carried = (values[:, None] == current).any(axis=1)
    if not len(values) or carried.sum() > 1 or (values[:, None] == left).any():
        step, marks[1] = np.nan, np.nan
    elif counts[carried].sum() >= (1 - _STRAY) * counts.sum():
        return 0
    else:
        step, marks[1] = 1, np.r_[current[~np.isnan(current)], left][:_MARKS]
        values, counts = values[~carried], counts[~carried]
    commonest = values[np.argsort(-counts, kind="stable")[:_MARKS]]
    marks[0] = np.nan
    marks[0, : len(commonest)] = commonest
    return step
