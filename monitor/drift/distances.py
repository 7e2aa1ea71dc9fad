"""How far apart two stretches of records are, and whether chance explains it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...streams.batch import Array

_DECILES = np.array([1, 2, 3, 4, 5, 5, 6, 7, 8, 9]) / 10
EVENTS = ("low",) * 5 + ("high",) * 5 + ("missing",)
"""What `count_features` counts: values under the lower deciles, over the upper ones, and NaN."""
_RIDGE = 1.0
"""Added to the variance of ranks, about 36, so that a few odd images cannot make a direction."""


@dataclass(frozen=True)
class Tally:
    """Whole-number sums over `size` records, which add up from block to block."""

    size: int
    counts: Array

    def __add__(self, other: "Tally") -> "Tally":
        length = max(len(self.counts), len(other.counts))
        return Tally(self.size + other.size, self._padded(length) + other._padded(length))

    def shares(self, length: int) -> Array:
        return self._padded(length) / self.size

    def _padded(self, length: int) -> Array:
        # A class may first appear late.
        counts = np.zeros((length, *self.counts.shape[1:]), np.int32)
        counts[: len(self.counts)] = self.counts
        return counts


@dataclass(frozen=True)
class Distances:
    distances: Array
    """One for each feature, or a single one for the class mix or the embedding."""
    effect: float
    """The largest distance, less any bias."""
    radius: float
    """An effect that chance exceeds no more often than the test's level."""
    where: tuple[int, ...] = ()
    """The class, or the feature and event, whose share changed most."""
    before: float = 0.0
    after: float = 0.0


def count_classes(labels: Array) -> Tally:
    return Tally(len(labels), np.bincount(labels).astype(np.int32))


def deciles(rows: Array) -> Array:
    """Each column's cuts for `count_features`. They are observed values, so infinities are safe."""
    present = (~np.isnan(rows)).sum(axis=0)
    ranks = (_DECILES[:, None] * present).astype(np.intp)
    cuts = np.take_along_axis(np.sort(rows, axis=0), ranks, axis=0)
    return np.where(present > 0, cuts, np.float32(0))


def count_features(rows: Array, cuts: Array, categorical: Sequence[int] = ()) -> Tally:
    """Categories have no order, so ten bits of their codes split them in two, ten times over.

    The splits are fixed in advance. Ones chosen on the reference would make rare categories look
    like drift.
    """
    # Strict on both sides, so that a constant or binary feature is seen to move either way.
    counts = [(rows < cut).sum(axis=0) for cut in cuts[:5]]
    counts += [(rows > cut).sum(axis=0) for cut in cuts[5:]]
    counts.append(np.isnan(rows).sum(axis=0))
    table = np.stack(counts, axis=1).astype(np.int32)
    codes = np.nan_to_num(rows[:, list(categorical)]).astype(np.int64)
    for bit in range(len(_DECILES)):
        table[list(categorical), bit] = (codes >> bit & 1).sum(axis=0)
    return Tally(len(rows), table)


def count_ranks(rows: Array, cuts: Array) -> Tally:
    """Sums and sums of products of the columns' ranks, which run from -10 to 10."""
    ranks = np.ones((len(rows), 1 + rows.shape[1]))
    ranks[:, 1:] = (rows > cuts[:, None]).sum(axis=0) - (rows < cuts[:, None]).sum(axis=0)
    products = ranks.T @ ranks
    return Tally(len(rows), products[np.triu_indices_from(products)].astype(np.int32))


def compare_classes(reference: Tally, recent: Tally, level: float) -> Distances:
    """Total variation distance, tested by McDiarmid's inequality.

    Two samples of one mix are some way apart, and further with more classes. The effect leaves
    out a bound on that mean distance, which follows from Jensen's inequality.
    """
    both = reference + recent
    pooled, before, after = (t.shares(len(both.counts)) for t in (both, reference, recent))
    spread = 1 / reference.size + 1 / recent.size
    change = np.abs(after - before)
    distance = change.sum() / 2
    bias = np.sqrt(pooled * (1 - pooled) * spread).sum() / 2
    top = int(change.argmax())
    radius = _radius(spread, level)
    return Distances(np.array([distance]), distance - bias, radius, (top,), before[top], after[top])


def compare_features(reference: Tally, recent: Tally, level: float) -> Distances:
    """Kolmogorov–Smirnov distance at the deciles, tested by Hoeffding's inequality.

    The level is shared among all features, events and both directions.
    """
    before, after = reference.counts / reference.size, recent.counts / recent.size
    change = np.abs(after - before)
    # A feature that goes missing also loses its low and high values; name the cause on a tie.
    feature = int(change.max(axis=1).argmax())
    top = (feature, len(EVENTS) - 1 - int(change[feature, ::-1].argmax()))
    radius = _radius(1 / reference.size + 1 / recent.size, level / (2 * change.size))
    return Distances(change.max(axis=1), change[top], radius, top, before[top], after[top])


def compare_ranks(reference: Tally, recent: Tally, level: float) -> Distances:
    """Hotelling's test on ranks, which sees a shift that is spread thinly over many columns.

    The Mahalanobis distance, less its mean under no shift, is given as the total variation
    distance of two Gaussians that far apart. The tail bound is Laurent and Massart's for a
    weighted sum of chi-squares; ranks are bounded, so their means are close to Gaussian.
    """
    both = reference + recent
    side = math.isqrt(2 * len(both.counts))
    moments = np.zeros((side, side))
    upper = np.triu_indices(side)
    moments[upper] = moments.T[upper] = both.counts / both.size
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    variances, directions = np.linalg.eigh(covariance * both.size / (both.size - 1))
    change = recent.counts[1:side] / recent.size - reference.counts[1:side] / reference.size
    squared = ((change @ directions) ** 2 / (variances + _RIDGE)).sum()
    weights = variances / (variances + _RIDGE) * (1 / reference.size + 1 / recent.size)
    surprise = math.log(1 / level)
    chance = 2 * math.sqrt(weights @ weights * surprise) + 2 * weights.max() * surprise
    effect, radius = (math.erf(math.sqrt(max(0, d) / 8)) for d in (squared - weights.sum(), chance))
    return Distances(np.array([effect]), effect, radius)


def _radius(spread: float, level: float) -> float:
    return math.sqrt(spread * math.log(1 / level) / 2)
