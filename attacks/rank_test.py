"""Whether members outscore non-members at all, for groups of any size, and for many at once."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import TypeVar

import numpy as np

from .evidence import Array
from .roc import twice_below

Key = TypeVar("Key")
_MOST_STEPS = 2e6
"""Of the exact count, which covers some 25 units a side. Past it the normal law takes over."""


def rank_p_value(members: Array, nonmembers: Array) -> float:
    """The share of all ways to deal these scores in which the members rank at least as high.

    This is the one-sided test of Mann and Whitney, with ties.

    >>> round(rank_p_value(np.array([3, 4, 5]), np.array([0, 1, 2])), 4)  # one way of 20
    0.05
    """
    if len(members) > len(nonmembers):
        members, nonmembers = -nonmembers, -members
    scores = np.concatenate([members, nonmembers])
    n, total = len(members), len(scores)
    # Twice each mid-rank, counted from the top, so that the tail is the low end of the sums.
    ranks = 2 * total - twice_below(scores, scores)
    observed = int(ranks[:n].sum())
    if total * n * observed > _MOST_STEPS:
        deviation = math.sqrt(n * (total - n) / (total - 1) * ranks.var())
        return NormalDist().cdf((observed + 1 - n * total) / deviation) if deviation else 1.0
    ways = np.zeros((n + 1, observed + 1))
    ways[0, 0] = 1
    for rank in ranks[ranks <= observed]:
        ways[1:, rank:] += ways[:-1, : observed + 1 - rank].copy()
    return min(1.0, float(ways[n].sum() / math.comb(total, n)))


def can_reach(members: int, nonmembers: int, alpha: float) -> bool:
    """Whether any scores could give so small a p-value. A test that cannot needs no correction."""
    return min(members, nonmembers) > 30 or alpha * math.comb(members + nonmembers, members) >= 1


def holm(p_values: Mapping[Key, float], tests: int, alpha: float) -> list[Key]:
    """Those that are significant among so many `tests`, by Holm's step-down correction.

    >>> holm({"a": 0.02, "b": 0.01, "c": 0.06}, 3, 0.05)
    ['b', 'a']
    """
    significant = []
    for key in sorted(p_values, key=p_values.__getitem__):
        if p_values[key] * (tests - len(significant)) > alpha:
            break
        significant.append(key)
    return significant
