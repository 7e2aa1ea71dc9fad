"""The test that confirms a detector's signal: did the error rate really rise?"""

import math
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
    evidence: float
    """Log likelihood ratio of two error rates against one."""


def find_rises(errors: Array, starts: Sequence[int], level: float, least: float) -> list[Rise]:
    """Stretches at the end of `errors` whose rate is above that of a stretch just before them.

    Tries `starts` and stretches of doubling lengths, and shares `level` among all pairs. The
    one-sided p-value is taken as exp(-evidence), Chernoff's bound, which is larger than Fisher's.
    """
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
        evidence = _fit(old, start - first) + _fit(new, end - start) - _fit(old + new, end - first)
        if after - before > least and evidence > math.log(len(pairs) / level):
            rises.append(Rise(start, before, after, evidence))
    return rises


def _doubling(limit: int) -> list[int]:
    return [BLOCK << power for power in range(limit.bit_length()) if BLOCK << power < limit]


def _fit(wrong: int, size: int) -> float:
    """Log likelihood of the outcomes at their own error rate."""
    return sum(count * math.log(count / size) for count in (wrong, size - wrong) if count)
