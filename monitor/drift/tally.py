"""Sums over records, kept apart for each series: a feature, the classes or the images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...streams.batch import Array
from ..packing import pack, unpack


@dataclass(frozen=True)
class Tally:
    sizes: Array
    """How many records each series has counted."""
    counts: Array
    """A row of whole numbers for each series. They add up from block to block."""

    @classmethod
    def of(cls, size: int, counts: Array) -> "Tally":
        return cls(np.full(len(counts), size, np.int64), counts.astype(np.int32))

    @classmethod
    def read(cls, state: list[Any]) -> "Tally":
        return cls(*map(unpack, state))

    def state(self) -> list[Any]:
        return [pack(self.sizes), pack(self.counts)]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sizes + other.sizes, self.beside(other) + other.beside(self))

    def __getitem__(self, series: Array) -> "Tally":
        return Tally(self.sizes[series], self.counts[series])

    def only(self, kept: Array) -> "Tally":
        """Emptied for each series where `kept` is false."""
        return Tally(self.sizes * kept, self.counts * kept[:, None])

    def replaced(self, series: Array, other: "Tally") -> "Tally":
        """With `other`, which has a row for each of `series`, in their places."""
        sizes, counts = self.sizes.copy(), self.beside(other).copy()
        sizes[series], counts[series] = other.sizes, other.beside(self)
        return Tally(sizes, counts)

    def beside(self, other: "Tally") -> Array:
        """The counts, at least as wide as the other's. A class may first appear late."""
        lacking = other.counts.shape[1] - self.counts.shape[1]
        return np.pad(self.counts, ((0, 0), (0, lacking))) if lacking > 0 else self.counts
