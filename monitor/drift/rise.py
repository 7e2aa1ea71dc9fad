"""The test that confirms a detector's signal: did the error rate really rise?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...streams.batch import Array
from .episode import BLOCK

_LEAST_VARIANCE = 0.05
"""As a share of the most that errors with that mean can have. It allows for rare large ones."""


@dataclass(frozen=True)
class Rise:
    start: int
    """Where the risen stretch begins. It runs to the end."""
    before: float
    after: float
    p_value: float


def find_rises(
    errors: Array,
    starts: Sequence[int],
    level: float,
    least: float,
    factor: float = 1,
    span: int = 1,
) -> list[Rise]:
    """Stretches at the end of `errors` whose mean is above that of a stretch just before them.

    Tries `starts` and stretches of doubling lengths, and shares `level` among all pairs. Each takes
    Fisher's exact test, on as many independent errors of 0 or 1 as would vary as much. Clustered
    records count for `factor` times fewer, and errors between 0 and 1 for more. A stretch shorter
    than `span` is tested on new records more often, and gets that much less of the level.
    """
    from scipy.stats import hypergeom  # Slow to import.

    end, errors = len(errors), errors.astype(float)
    total, squares = (np.r_[0, np.cumsum(values)] for values in (errors, errors**2))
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
            mean = (old + new) / (end - first)
            variance = (squares[end] - squares[first]) / (end - first) - mean**2
            scale = factor * max(variance / (mean * (1 - mean)), _LEAST_VARIANCE)
            sizes = (round(size / scale) for size in (start - first, end - start))
            earlier, later = (max(size, 1) for size in sizes)
            old, new = round(before * earlier), round(after * later)
            p_value = float(hypergeom.sf(new - 1, earlier + later, old + new, later))
            if p_value < level / len(pairs) * min(1, (end - start) / span):
                rises.append(Rise(start, float(before), float(after), p_value))
    return rises


def _doubling(limit: int) -> list[int]:
    return [BLOCK << power for power in range(limit.bit_length()) if BLOCK << power < limit]
