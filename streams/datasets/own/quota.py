"""`data.limit`, counted across the batches of a user's own data."""

from collections import Counter

import numpy as np

from ...batch import Array


class Quota:
    """Admits the first records of each name, or of the whole stream where they have none.

    >>> quota = Quota(2)
    >>> quota.admits(np.array(["a", "b", "a"]), 3), quota.admits(np.array(["a", "b"]), 2)
    (array([ True,  True,  True]), array([False,  True]))
    """

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._seen: Counter[str | None] = Counter()

    @property
    def is_full(self) -> bool:
        """For records without a name."""
        return self._limit is not None and self._seen[None] >= self._limit

    def admits(self, names: Array | None, rows: int) -> Array:
        kept = np.ones(rows, bool)
        if self._limit is not None:
            for row, name in enumerate([None] * rows if names is None else names):
                self._seen[name] += 1
                kept[row] = self._seen[name] <= self._limit
        return kept
