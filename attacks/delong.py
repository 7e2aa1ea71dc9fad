"""How uncertain an AUC is, alone, in a weighted mean or in a difference.

DeLong, DeLong and Clarke-Pearson (1988) write an AUC's error as a sum of one term a unit. Keeping
those terms makes every combination exact for units that the combined AUCs share.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .estimate import MIN_UNITS, TAIL, Estimate, z_score
from .evidence import Array


@dataclass(frozen=True, eq=False)
class Influence:
    """Each unit's term in the error of an AUC. Their squares add up to its variance."""

    units: Array
    """Integer keys, ascending and distinct."""
    terms: Array

    @staticmethod
    def of(units: Array, terms: Array) -> "Influence":
        """Add up the terms of each unit."""
        distinct, index = np.unique(units, return_inverse=True)
        return Influence(distinct, np.bincount(index, terms))

    def shared(self, other: "Influence") -> tuple[Array, Array]:
        """Both sides' terms for the units that they have in common."""
        at = np.searchsorted(other.units, self.units).clip(max=len(other.units) - 1)
        found = other.units[at] == self.units
        return self.terms[found], other.terms[at[found]]


@dataclass(frozen=True)
class Auc:
    """An AUC with what its bounds need."""

    value: float
    variance: float
    members: int
    nonmembers: int
    hoeffding_size: float
    """The number of independent draws that Hoeffding's inequality may assume."""
    influence: Influence | None = None
    """None if the units are anonymous, and so taken to be independent of any other AUC's."""

    @property
    def bounded(self) -> bool:
        """Whether there are enough units for bounds."""
        return min(self.members, self.nonmembers) >= MIN_UNITS

    def bounds(self, tail: float = TAIL) -> tuple[float, float]:
        """A lower and an upper bound, each wrong with probability `tail`.

        They are taken on the logit scale, because a high AUC comes with a small variance and so
        looks surer than it is.
        """
        if self.variance <= 0 or not 0 < self.value < 1:
            return self.hoeffding_bounds(tail)
        reach = z_score(tail) * math.sqrt(self.variance) / (self.value * (1 - self.value))
        shrink, odds = math.exp(-reach), self.value / (1 - self.value)
        return odds * shrink / (1 + odds * shrink), odds / (odds + shrink)

    def hoeffding_bounds(self, tail: float) -> tuple[float, float]:
        """Wide bounds that hold for any number of units."""
        reach = math.sqrt(-math.log(tail) / (2 * self.hoeffding_size))
        return max(self.value - reach, 0.0), min(self.value + reach, 1.0)

    def alert_bounds(self, tail: float) -> tuple[float, float]:
        """`bounds`, widened to hold far out in the tail.

        A small side can show little spread by luck, and a large other side does not make up for
        it. So each bound must also pass a score test, whose variance is the one that an AUC at
        the bound would typically have, whatever the sample shows.
        """
        low, high = self.bounds(tail)
        scale = z_score(tail) ** 2 * (1 / self.members + 1 / self.nonmembers) / 2
        return (
            min(low, _score_bound(self.value, scale)),
            max(high, 1 - _score_bound(1 - self.value, scale)),
        )

    def estimate(self) -> Estimate:
        return Estimate(self.value, *self.bounds()) if self.bounded else Estimate(self.value)


def _score_bound(value: float, scale: float) -> float:
    """The lowest AUC that fits `value`, with Hanley and McNeil's variance made symmetric."""
    low, high = 0.0, value
    for _ in range(20):
        auc = (low + high) / 2
        variance = auc * (1 - auc) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
        low, high = (auc, high) if (value - auc) ** 2 > scale * variance else (low, auc)
    return low


def weighted_mean(parts: Sequence[Auc], weights: Sequence[float]) -> Auc:
    """The mean of several AUCs. A unit that is in several of them counts once.

    Each side counts as Kish's effective size. Where one part has nearly all of the members and
    another nearly all of the others, the mean rests on the few that are left.
    """
    if len(parts) == 1:
        return parts[0]
    total = sum(weights)
    shares = [(part, weight / total) for part, weight in zip(parts, weights, strict=True)]
    known = [(part.influence, share) for part, share in shares if part.influence is not None]
    members = round(1 / sum(share**2 / part.members for part, share in shares))
    nonmembers = round(1 / sum(share**2 / part.nonmembers for part, share in shares))
    if len(known) == len(parts):
        influence = Influence.of(
            np.concatenate([each.units for each, _ in known]),
            np.concatenate([each.terms * share for each, share in known]),
        )
        variance = float(np.square(influence.terms).sum())
        distinct = int((influence.units & 1).sum())
        members = min(members, distinct)
        nonmembers = min(nonmembers, len(influence.units) - distinct)
    else:
        influence, variance = None, sum(part.variance * share**2 for part, share in shares)
    return Auc(
        value=min(sum(part.value * share for part, share in shares), 1.0),
        variance=variance,
        members=members,
        nonmembers=nonmembers,
        # Adding deviations, not variances, holds however the parts depend on each other.
        hoeffding_size=sum(share / math.sqrt(part.hoeffding_size) for part, share in shares) ** -2,
        influence=influence,
    )


@dataclass(frozen=True)
class Difference:
    """`after` minus `before`."""

    after: Auc
    before: Auc
    correlation: float = 0.0

    @property
    def value(self) -> float:
        return self.after.value - self.before.value

    @property
    def bounded(self) -> bool:
        return self.after.bounded and self.before.bounded

    def bounds(self, tail: float = TAIL) -> tuple[float, float]:
        """Bounds recovered from each AUC's own, which keeps the logit scale's caution."""
        return self._recover(self.after.bounds(tail), self.before.bounds(tail))

    def alert_bounds(self, tail: float) -> tuple[float, float]:
        return self._recover(self.after.alert_bounds(tail), self.before.alert_bounds(tail))

    def estimate(self) -> Estimate:
        return Estimate(self.value, *self.bounds()) if self.bounded else Estimate(self.value)

    def _recover(
        self, after: tuple[float, float], before: tuple[float, float]
    ) -> tuple[float, float]:
        now, then = self.after.value, self.before.value
        return (
            self.value - self._combine(now - after[0], before[1] - then),
            self.value + self._combine(after[1] - now, then - before[0]),
        )

    def _combine(self, a: float, b: float) -> float:
        return math.sqrt(max(a * a + b * b - 2 * self.correlation * a * b, 0.0))


def difference(after: Auc, before: Auc) -> Difference:
    """The change between two AUCs, paired on the units that they share: all, some or none."""
    scale = math.sqrt(after.variance * before.variance)
    if after.influence is None or before.influence is None or scale == 0:
        return Difference(after, before)
    now, then = after.influence.shared(before.influence)
    return Difference(after, before, max(-1.0, min(float((now * then).sum()) / scale, 1.0)))
