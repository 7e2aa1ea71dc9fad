"""A measured number and how far it can be trusted."""

from dataclasses import dataclass
from statistics import NormalDist

MIN_UNITS = 30
"""Units a side below which no interval is given."""

TAIL = 0.025
"""The error of each end of a 95% interval."""

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Estimate:
    """`low` and `high` are a 95% interval, or None where there are too few units for one."""

    value: float
    low: float | None = None
    high: float | None = None


def z_score(tail: float) -> float:
    """The point that a standard normal variable exceeds with probability `tail`."""
    return -_NORMAL.inv_cdf(tail)
