"""How far apart two stretches of records are, and whether chance explains it.

A block has a row for each record and a column for each series. Every test takes a `factor` for each
series: how many times more its shares vary than those of independent records would.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields

import numpy as np

from ...streams.batch import Array
from .tally import Tally

_DECILES = np.array([1, 2, 3, 4, 5, 5, 6, 7, 8, 9]) / 10
EVENTS = ("low",) * 5 + ("high",) * 5 + ("missing",)
"""What `DecileMeasure` counts: values under the lower deciles, over the upper ones, and NaN."""
_RIDGE = 1.0
"""Added to the variance of ranks, about 36, so that a few odd images cannot make a direction."""


@dataclass(frozen=True)
class Distances:
    """Each field has an entry for each series."""

    distance: Array
    effect: Array
    """The distance, less any bias."""
    radius: Array
    """An effect that chance exceeds no more often than the test's level."""
    where: Array
    """The class or event whose share changed most."""
    before: Array
    after: Array

    def exceeds(self, least: float) -> Array:
        return self.effect > np.maximum(self.radius, least)

    def or_else(self, other: "Distances", least: float) -> "Distances":
        """The other's entries where they show a change, and a larger one than these show."""
        better = other.exceeds(least) & (~self.exceeds(least) | (other.effect > self.effect))
        names = (field.name for field in fields(self))
        return Distances(*(np.where(better, getattr(other, n), getattr(self, n)) for n in names))


class DriftMeasure(ABC):
    """A way to sum up blocks, and to compare the sums."""

    def cuts(self, block: Array) -> Array:
        """What `count` needs to know of the reference, with a row for each series."""
        return np.zeros((block.shape[1], 0), np.float32)

    @abstractmethod
    def count(self, block: Array, cuts: Array) -> Tally: ...

    @abstractmethod
    def compare(self, old: Tally, new: Tally, level: float, factor: Array) -> Distances: ...

    def scatter(self, old: Tally, new: Tally) -> Array:
        """The squared difference, in units of its mean for independent records of one source."""
        before, after, pooled = _shares(old, new)
        expected = (pooled * (1 - pooled)).sum(axis=1) * _spread(old, new)
        return ((after - before) ** 2).sum(axis=1) / np.maximum(expected, 1e-12)


class DecileMeasure(DriftMeasure):
    """Kolmogorov–Smirnov distance at the deciles, tested by Hoeffding's inequality."""

    def cuts(self, block: Array) -> Array:
        return deciles(block).T

    def count(self, block: Array, cuts: Array) -> Tally:
        cuts = np.ascontiguousarray(cuts.T)
        # Strict on both sides, so that a constant or binary feature is seen to move either way.
        counts = [(block < cut).sum(axis=0, dtype=np.int32) for cut in cuts[:5]]
        counts += [(block > cut).sum(axis=0, dtype=np.int32) for cut in cuts[5:]]
        counts.append(np.isnan(block).sum(axis=0, dtype=np.int32))
        return Tally.of(len(block), np.stack(counts, axis=1))

    def compare(self, old: Tally, new: Tally, level: float, factor: Array) -> Distances:
        where, before, after = _largest(*_shares(old, new)[:2])
        distance = np.abs(after - before)
        radius = _radius(factor * _spread(old, new), level / (2 * len(EVENTS)))
        return Distances(distance, distance, radius, where, before, after)


class MixMeasure(DriftMeasure):
    """The total variation distance between mixes of classes or categories, numbered from 0.

    Two samples of one mix are some way apart, and further with more categories. The first test
    takes off a bound on that mean distance, by Jensen's inequality, and uses McDiarmid's. With many
    categories it leaves little. The second test is Pearson's, with Laurent and Massart's tail
    bound. Its effect is the share of the variance in a record's side that its category explains,
    which is 1 if all categories were replaced and is never more than the distance.
    """

    def count(self, block: Array, cuts: Array) -> Tally:
        series, width = block.shape[1], int(block.max()) + 1
        cells = block + width * np.arange(series)
        counts = np.bincount(cells.ravel(), minlength=series * width)
        return Tally.of(len(block), counts.reshape(series, width))

    def compare(self, old: Tally, new: Tally, level: float, factor: Array) -> Distances:
        before, after, pooled = _shares(old, new)
        spread, change, largest = _spread(old, new), after - before, _largest(before, after)
        distance = np.abs(change).sum(axis=1) / 2
        bias = np.sqrt(pooled * (1 - pooled)).sum(axis=1) * np.sqrt(factor * spread) / 2
        few = Distances(distance, distance - bias, _radius(factor * spread, level / 2), *largest)

        pearson = (change**2 / np.maximum(pooled, 1e-12)).sum(axis=1) / spread
        freedom, surprise = np.count_nonzero(pooled, axis=1) - 1, math.log(2 / level)
        most = np.maximum(old.sizes + new.sizes - factor * freedom, 1)
        chance = 2 * factor * (np.sqrt(freedom * surprise) + surprise)
        many = Distances(distance, (pearson - factor * freedom) / most, chance / most, *largest)
        return few.or_else(many, 0)


class RankMeasure(DriftMeasure):
    """Hotelling's test on ranks, which sees a shift that is spread thinly over many columns.

    There is one series, and each record's entry is a vector. The Mahalanobis distance, less its
    mean under no shift, is given as the total variation distance of two Gaussians that far apart.
    The tail bound is Laurent and Massart's for a weighted sum of chi-squares; ranks are bounded, so
    their means are close to Gaussian.
    """

    def cuts(self, block: Array) -> Array:
        return deciles(block[:, 0])[None]

    def count(self, block: Array, cuts: Array) -> Tally:
        """Sums and sums of products of the columns' ranks, which run from -10 to 10."""
        ranks = np.ones((len(block), 1 + block.shape[2]))
        ranks[:, 1:] = (block > cuts).sum(axis=1) - (block < cuts).sum(axis=1)
        products = ranks.T @ ranks
        return Tally.of(len(block), products[np.triu_indices_from(products)][None])

    def compare(self, old: Tally, new: Tally, level: float, factor: Array) -> Distances:
        squared, weights = _mahalanobis(old, new)
        weights, surprise = weights * factor, math.log(1 / level)
        chance = 2 * math.sqrt(weights @ weights * surprise) + 2 * weights.max() * surprise
        effect, radius = (
            np.array([math.erf(math.sqrt(max(0, d) / 8))])
            for d in (squared - weights.sum(), chance)
        )
        return Distances(effect, effect, radius, *np.zeros((3, 1), int))

    def scatter(self, old: Tally, new: Tally) -> Array:
        squared, weights = _mahalanobis(old, new)
        return np.array([squared / max(weights.sum(), 1e-12)])


def deciles(rows: Array) -> Array:
    """Ten cuts for each column. They are observed values, so infinities are safe."""
    present = (~np.isnan(rows)).sum(axis=0)
    ranks = (_DECILES[:, None] * present).astype(np.intp)
    cuts = np.take_along_axis(np.sort(rows, axis=0), ranks, axis=0)
    return np.where(present > 0, cuts, np.float32(0))


def _shares(old: Tally, new: Tally) -> tuple[Array, Array, Array]:
    """Those of the old records, of the new ones, and of both."""
    one, other = old.beside(new), new.beside(old)
    sizes = old.sizes[:, None], new.sizes[:, None]
    return one / sizes[0], other / sizes[1], (one + other) / sum(sizes)


def _largest(before: Array, after: Array) -> tuple[Array, Array, Array]:
    # A feature that goes missing also loses its low and high values; name the cause on a tie.
    where = before.shape[1] - 1 - np.abs(after - before)[:, ::-1].argmax(axis=1)
    series = np.arange(len(where))
    return where, before[series, where], after[series, where]


def _mahalanobis(old: Tally, new: Tally) -> tuple[float, Array]:
    """The squared distance, and the weights of the chi-squares that it sums under no shift."""
    before, after, pooled = (shares[0] for shares in _shares(old, new))
    side, size = math.isqrt(2 * len(pooled)), int(old.sizes[0] + new.sizes[0])
    moments = np.zeros((side, side))
    upper = np.triu_indices(side)
    moments[upper] = moments.T[upper] = pooled
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    variances, directions = np.linalg.eigh(covariance * size / (size - 1))
    squared = (((after - before)[1:side] @ directions) ** 2 / (variances + _RIDGE)).sum()
    return squared, variances / (variances + _RIDGE) * _spread(old, new)


def _spread(old: Tally, new: Tally) -> Array:
    return 1 / old.sizes + 1 / new.sizes


def _radius(spread: Array, level: float) -> Array:
    return np.sqrt(spread * math.log(1 / level) / 2)
