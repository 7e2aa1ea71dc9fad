"""One budget of false alarms, spread over a run of any length."""

import math


def alpha_spent(alpha: float, audit: int) -> float:
    """The part of `alpha` that audit number `audit`, counted from 1, may spend.

    The first T parts add up to alpha * (1 - 1/log2(T + 2)), so a union bound keeps the whole run
    under `alpha` however its audits depend on each other.

    >>> round(alpha_spent(0.05, 1), 4)
    0.0185
    """
    if audit < 1:
        raise ValueError(f"audits are counted from 1, not {audit}.")
    # The difference of the two reciprocals, written so that it does not cancel in long runs.
    step = math.log1p(1 / (audit + 1)) / math.log(2)
    return alpha * step / (math.log2(audit + 1) * math.log2(audit + 2))
