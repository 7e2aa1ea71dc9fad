"""How uncertain a TPR is when its threshold comes from the same scores.

Nothing here assumes a shape for the scores. `found(k)` is the number of members above the k-th
highest non-member.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from .evidence import Array

Found = Callable[[Array], Array]

_FISHER = 0.0038042
"""The product of two independent p-values is below c with probability c(1 - ln c): here 0.025."""

_BLOCKS = 48


def allowed_errors(fpr: float, nonmembers: int) -> int:
    """The most non-members that may be accused at this rate."""
    if not 0 < fpr < 1:
        raise ValueError(f"a false positive rate must lie between 0 and 1, not {fpr}.")
    # 0.29 * 100 is just under 29 in floating point.
    return math.floor(fpr * nonmembers * (1 + 1e-12))


def tpr_bounds(found: Found, members: int, nonmembers: int, fpr: float) -> tuple[float, float]:
    """A 95% interval for the TPR at the true threshold.

    Above that threshold lie K ~ Binomial(nonmembers, fpr) non-members and, independently,
    V ~ Binomial(members, TPR) members, and (K, V) is a point of the observed curve. A TPR is ruled
    out if Fisher's combination of the two binomial tests rejects every such point.
    """
    from scipy.special import betaincinv

    fewest, low_tails, most, high_tails = _thresholds(nonmembers, fpr)
    hits = found(fewest)
    low = betaincinv(hits, members - hits + 1, low_tails).min() if hits.all() else 0.0
    misses = members - found(most + 1)
    missed = betaincinv(misses, members - misses + 1, high_tails).min() if misses.all() else 0.0
    return float(low), 1 - float(missed)


@lru_cache(maxsize=256)
def _thresholds(nonmembers: int, fpr: float) -> tuple[Array, Array, Array, Array]:
    """Plausible values of K for each end, and the error that each leaves for V.

    Where there are many, a block of them stands as one, with the worst count and the worst error.
    """
    from scipy.special import bdtr, bdtrc

    mean = nonmembers * fpr
    reach = 3 * math.sqrt(mean * (1 - fpr)) + 4
    first, last = max(math.floor(mean - reach), 0), min(math.ceil(mean + reach), nonmembers)
    edges = np.unique(np.linspace(first, last + 1, _BLOCKS).astype(np.int64))
    starts, ends = edges[:-1], edges[1:] - 1
    at_most = np.append(bdtr(ends[:-1], nonmembers, fpr), 1.0)
    at_least = np.append(1.0, bdtrc(starts[1:] - 1, nonmembers, fpr))
    few, many = at_most > _FISHER, at_least > _FISHER
    return starts[few], _FISHER / at_most[few], ends[many], _FISHER / at_least[many]


def exposure_p_value(found: Found, members: int, nonmembers: int, fpr: float, tpr: float) -> float:
    """The p-value of "no attacker using these scores finds more than `tpr` at `fpr`".

    An attacker can trade a looser threshold for `fpr` by dropping accusations at random, so under
    that claim the curve lies below tpr * max(1, FPR / fpr). The FPR of the k-th highest non-member
    is a beta variable, which gives each count's exact law on that curve. Three ranks are tried,
    and paid for: the highest sees a few fully exposed members, the lowest a broad shift.
    """
    from scipy.special import bdtrc

    ranks, rates, masses = _rates(nonmembers, fpr)
    ceiling = np.minimum(tpr * np.maximum(rates / fpr, 1), 1)
    p_values = bdtrc(found(ranks)[:, None] - 1, members, ceiling) @ masses
    return min(float(p_values.min()) * len(ranks), 1.0)


@lru_cache(maxsize=256)
def _rates(nonmembers: int, fpr: float) -> tuple[Array, Array, Array]:
    """The ranks to try, and their FPRs' laws in cells, each cell at its highest FPR."""
    from scipy.special import betainccinv

    errors = allowed_errors(fpr, nonmembers)
    ranks = np.unique([1, errors // 3 + 1, min(errors + 1, nonmembers)])
    tails = np.concatenate([np.geomspace(1, 1e-6, 41), np.geomspace(1e-6, 1e-16, 21)[1:], [0]])
    rates = betainccinv(ranks[:, None], nonmembers - ranks[:, None] + 1, tails[1:])
    return ranks, rates, -np.diff(tails)
