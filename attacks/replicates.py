"""Intervals from a few repeats of one measurement, each on units of its own."""

import math
from dataclasses import dataclass

import numpy as np

from .estimate import TAIL, Estimate
from .evidence import Array

_WIDENING = 1.2
"""The repeats' models share most of their training rows, so they differ less than fresh ones."""


@dataclass(frozen=True, eq=False)
class Replicated:
    value: float
    parts: Array
    """The same on each part of the units; NaN where it is not defined."""

    def __sub__(self, other: "Replicated") -> "Replicated":
        """Paired, so both must be of the same parts."""
        return Replicated(self.value - other.value, self.parts - other.parts)

    def estimate(self) -> Estimate:
        if (half := half_width(self.parts)) is None:
            return Estimate(self.value)
        return Estimate(self.value, self.value - half, self.value + half)


def half_width(parts: Array) -> float | None:
    """Of a 95% interval for their mean: Student's, a little wider.

    >>> round(half_width(np.array([1.0, 2, 3, 4, 5])), 3)  # 1.2 × 2.776 × √0.5
    2.356
    """
    parts = parts[np.isfinite(parts)]
    if len(parts) < 2:
        return None
    error = float(parts.std(ddof=1)) / math.sqrt(len(parts))
    return _WIDENING * t_score(TAIL, len(parts) - 1) * error


def t_score(tail: float, freedom: int) -> float:
    """The point that Student's t exceeds with probability `tail`."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
