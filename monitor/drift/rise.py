"""The test that confirms a detector's signal: did the error rate really rise?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...streams.batch import Array
from .episode import BLOCK


@dataclass(frozen=True)
class Rise:
    start: int
    """Where the risen stretch begins. It runs to the end."""
    before: float
    after: float
    p_value: float


def find_rises(errors: Array, starts: Sequence[int], level: float, least: float) -> list[Rise]:
    """Stretches at the end of `errors` whose rate is above that of a stretch just before them.

    Tries `starts` and stretches of doubling lengths, and shares `level` among all pairs,
    each of which takes Fisher's exact test.
    """
    from scipy.stats import hypergeom  # Slow to import.

    end = len(errors)
    total = np.concatenate([[0], np.cumsum(errors)]).tolist()
    starts = sorted({*starts, *(end - length for length in _doubling(end))})
    pairs = [
        (start - length, start)
        for start in starts
        if BLOCK <= start <= end - BLOCK
        for length in (*_doubling(start), start)
    ]
    rises = []
    for first, start in pairs:
        old, new = total[start] - total[first], total[end] - total[start]
        before, after = old / (start - first), new / (end - start)
        if after - before > least:
            p_value = float(hypergeom.sf(new - 1, end - first, old + new, end - start))
            if p_value < level / len(pairs):
                rises.append(Rise(start, before, after, p_value))
    return rises


def _doubling(limit: int) -> list[int]:
    return [BLOCK << power for power in range(limit.bit_length()) if BLOCK << power < limit]
