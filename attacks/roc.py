"""The ROC statistics of two sets of scores, in which a higher score suggests a member."""

import math

import numpy as np
from numpy.typing import ArrayLike

from .delong import Auc, Influence
from .estimate import MIN_UNITS, TAIL, Estimate
from .evidence import Array
from .tpr import allowed_errors, tpr_bounds

FPRS = (0.001, 0.01, 0.1)
"""The false positive rates at which TPR is reported."""


class Roc:
    """Each side is sorted once, and every statistic reads from that order.

    `units` gives an integer key below 2**31 to each member and each non-member. With it, the AUC
    can be averaged or paired with others that share units.
    """

    def __init__(
        self, members: ArrayLike, nonmembers: ArrayLike, units: tuple[Array, Array] | None = None
    ) -> None:
        sides = _scores(members, "members"), _scores(nonmembers, "nonmembers")
        self._units = None
        if units is None:
            self.members, self.nonmembers = np.sort(sides[0]), np.sort(sides[1])
        else:
            first, second = np.argsort(sides[0]), np.argsort(sides[1])
            self.members, self.nonmembers = sides[0][first], sides[1][second]
            # The last bit is the side, so that a unit is never paired across sides.
            self._units = np.concatenate([units[0][first] * 2 + 1, units[1][second] * 2])
        for name, side in (("members", self.members), ("nonmembers", self.nonmembers)):
            if math.isnan(side[-1]):
                raise ValueError(
                    f"{name} has {np.isnan(side).sum()} NaN among its scores. Leave those records "
                    "out, or score them; an infinite score is valid."
                )
        # Members with equal scores are one step of the curve, and are looked up once.
        new = self.members[1:] != self.members[:-1]
        self._steps = np.flatnonzero(np.concatenate([[True], new, [True]]))
        """Members below each distinct member score; then their total."""
        distinct = self.members if new.all() else self.members[self._steps[:-1]]
        self._below = np.searchsorted(self.nonmembers, distinct, "left")
        tied = (self.nonmembers.take(self._below, mode="clip") == distinct).any()
        self._not_above = (
            np.searchsorted(self.nonmembers, distinct, "right") if tied else self._below
        )

    def auc(self) -> Auc:
        """The chance that a member outscores a non-member, ties counting half (Mann-Whitney)."""
        n, m = len(self.members), len(self.nonmembers)
        sizes = np.diff(self._steps)
        # Both count the half pairs that members win. Whole numbers keep zero variance exact.
        of_members = np.add(self._below, self._not_above, dtype=np.float64)
        if len(sizes) < n:
            of_members = np.repeat(of_members, sizes)
        of_nonmembers = np.bincount(self._below, sizes, m + 1)[:m]
        if self._not_above is self._below:
            of_nonmembers *= 2
        else:
            of_nonmembers += np.bincount(self._not_above, sizes, m + 1)[:m]
        np.subtract(2 * n, np.cumsum(of_nonmembers, out=of_nonmembers), out=of_nonmembers)
        wins = float(of_members.sum())
        terms = _to_terms(of_members, wins, m), _to_terms(of_nonmembers, wins, n)
        variance = sum(float(np.einsum("i,i", side, side)) for side in terms)
        influence = None
        if self._units is not None:
            influence = Influence.of(self._units, np.concatenate(terms))
        return Auc(wins / (2 * n * m), variance, n, m, min(n, m), influence)

    def found(self, rank: ArrayLike) -> Array:
        """How many members score above the non-member of each rank, 1 being the highest."""
        n, m = len(self.members), len(self.nonmembers)
        return n - self._steps[np.searchsorted(self._below, m - np.asarray(rank), "right")]

    def rate(self, fpr: float) -> float | None:
        """The highest TPR at or below `fpr`; None with fewer than 1/fpr non-members."""
        errors = allowed_errors(fpr, len(self.nonmembers))
        return int(self.found(errors + 1)) / len(self.members) if errors else None

    def rate_within_tie(self, fpr: float) -> float | None:
        """`rate` for an attacker who also accuses a random part of the tie at the threshold."""
        m = len(self.nonmembers)
        if not (errors := allowed_errors(fpr, m)):
            return None
        cut = self.nonmembers[m - errors - 1]
        members, others = (
            [len(side) - int(np.searchsorted(side, cut, end)) for end in ("right", "left")]
            for side in (self.members, self.nonmembers)
        )
        return float(np.interp(errors, others, members)) / len(self.members)

    def tpr(self, fpr: float) -> Estimate | None:
        """`rate` with an interval that allows for the threshold being estimated too."""
        n, m = len(self.members), len(self.nonmembers)
        value = self.rate(fpr)
        if value is None:
            return None
        if min(n, m) < MIN_UNITS:
            return Estimate(value)
        low, high = tpr_bounds(self.found, n, m, fpr)
        return Estimate(value, min(low, value), max(high, value))

    def advantage(self) -> Estimate:
        """The largest TPR minus FPR.

        Choosing the best threshold biases the value upward, by about 0.9/sqrt(units a side) on
        pure noise. The interval is Smirnov's, which holds for all thresholds at once.
        """
        n, m = len(self.members), len(self.nonmembers)
        value = int((self._below * n - self._steps[:-1] * m).max()) / (n * m)
        if min(n, m) < MIN_UNITS:
            return Estimate(value)
        reach = math.sqrt(-math.log(TAIL) / 2 * (1 / n + 1 / m))
        return Estimate(value, max(value - reach, 0.0), min(value + reach, 1.0))

    def curve(self, points: int = 48) -> tuple[Array, Array]:
        """FPR and TPR at up to `points` real thresholds, spaced for a logarithmic FPR axis."""
        n, m = len(self.members), len(self.nonmembers)
        ranks = np.unique(np.geomspace(1, m, points - 1).round().astype(np.int64))
        cuts = np.unique(self.nonmembers[m - ranks])[::-1]
        fpr = (m - np.searchsorted(self.nonmembers, cuts, "right")) / m
        tpr = (n - np.searchsorted(self.members, cuts, "right")) / n
        return np.append(fpr, 1.0), np.append(tpr, 1.0)


def auc(members: ArrayLike, nonmembers: ArrayLike) -> Estimate:
    """The AUC and its 95% interval.

    >>> auc([0.9, 0.4], [0.4, 0.1])
    Estimate(value=0.875, low=None, high=None)
    """
    return Roc(members, nonmembers).auc().estimate()


def twice_below(scores: Array, others: Array) -> Array:
    """Twice the number of `others` below each score. Ties count half, so it is whole.

    >>> twice_below(np.array([0, 2, 5]), np.array([2, 1, 2])).tolist()
    [0, 4, 6]
    """
    others = np.sort(others)
    return others.searchsorted(scores, "left") + others.searchsorted(scores, "right")


def _to_terms(half_pairs: Array, wins: float, opponents: int) -> Array:
    """Each unit's term in the AUC's error, in place: fresh memory is the main cost here."""
    size = len(half_pairs)
    if size == 1:
        # One unit shows no spread, so assume the largest that a share can have.
        return np.array([0.5])
    half_pairs -= wins / size
    half_pairs /= 2 * opponents * math.sqrt(size * (size - 1))
    return half_pairs


def _scores(values: ArrayLike, name: str) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        scores = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a sequence of real numbers: {error}.") from None
    if scores.ndim != 1:
        raise ValueError(f"{name} has shape {scores.shape}. Give one score for each record.")
    if not len(scores):
        raise ValueError(f"{name} is empty. An audit needs scores from both sides.")
    return scores
