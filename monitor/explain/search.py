"""Looks for conditions on one or two columns under which a signal is high.

This is subgroup discovery by beam search. A subgroup's quality is the log-likelihood that a mean
of its own gains, less the logarithm of the number of descriptions like it, so that a condition is
added only if it does more than the best of so many would by chance.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...streams.batch import Array
from .bins import Bins

_BEAM = 6
_MOST_COLUMNS = 40
"""Of a wide table, only the columns that do best alone are combined."""
_FEWEST_ROWS, _ENOUGH_ROWS, _LEAST_SHARE = 12, 60, 0.015
"""A subgroup has the fewest rows, and also the least share unless it has enough rows."""
_LARGEST_SHARE = 0.6


class Condition(NamedTuple):
    """A run of bins of one column."""

    column: int
    first: int
    last: int


Description = tuple[Condition, ...]


def rows_of(description: Description, columns: Sequence[Bins]) -> Array:
    return np.all([columns[at].rows(first, last) for at, first, last in description], axis=0)


def search(columns: Sequence[Bins], signal: Array, rows: Array, most: int) -> Iterator[Description]:
    """The best subgroup among the `rows`, then the best for what that leaves unexplained."""
    if len(rows) < 2 * _FEWEST_ROWS or not columns:
        return
    codes, signal = [each.codes[rows] for each in columns], signal[rows]
    for _ in range(most):
        if (spread := signal.std()) < 1e-9:
            return
        signal = (signal - signal.mean()) / spread
        quality, best = _Search(columns, codes, signal).best()
        if quality <= 0:
            return
        yield best
        inside = rows_of(best, columns)[rows]
        signal = signal - inside * (signal[inside].mean() - signal[~inside].mean())


class _Search:
    def __init__(self, columns: Sequence[Bins], codes: Sequence[Array], signal: Array) -> None:
        self._columns, self._codes, self._signal = columns, codes, signal
        self._fewest = np.clip(_LEAST_SHARE * len(signal), _FEWEST_ROWS, _ENOUGH_ROWS)

    def best(self) -> tuple[float, Description]:
        beam = sorted(self._extended((), range(len(self._columns))), reverse=True)
        useful = [each[0].column for _, each in beam[:_MOST_COLUMNS]]
        pairs = {new for _, old in beam[:_BEAM] for new in self._extended(old, useful)}
        refitted = (self._refitted(*each) for each in sorted(pairs, reverse=True)[:_BEAM])
        return max([*beam[:1], *refitted], default=(0.0, ()))

    def _refitted(self, quality: float, description: Description) -> tuple[float, Description]:
        """Each condition chosen anew, now that the other is known."""
        for condition in description:
            others = tuple(each for each in description if each.column != condition.column)
            again = self._extended(others, [condition.column])
            quality, description = max([(quality, description), *again])
        return quality, description

    def _extended(
        self, description: Description, among: Sequence[int]
    ) -> Iterator[tuple[float, Description]]:
        """With the best further condition on each of these columns."""
        total, cost = len(self._signal), 0.0
        rows = np.arange(total)
        for at, first, last in description:
            codes = self._codes[at][rows]
            rows = rows[(codes >= first) & (codes <= last)]
            firsts, lasts, costs = self._runs(at)
            cost += costs[(firsts == first) & (lasts == last)][0]
        cost += (len(description) + 1) * np.log(len(self._columns))
        signal, used = self._signal[rows], {each.column for each in description}
        for at in among:
            if at in used:
                continue
            firsts, lasts, costs = self._runs(at)
            codes, size = self._codes[at][rows] + 1, len(self._columns[at]) + 1
            counts, sums = (np.bincount(codes, each, size).cumsum() for each in (None, signal))
            counts, sums = (each[lasts + 1] - each[firsts] for each in (counts, sums))
            gains = sums * np.abs(sums) / (2 * counts * (1 - counts / total) + 1e-9) - costs
            # Too wide a condition cannot win, but a further one may still narrow it.
            gains = np.where(counts > _LARGEST_SHARE * total, np.minimum(gains, 0), gains)
            gains[(counts < self._fewest) | (counts == len(rows))] = -np.inf
            if len(gains) and np.isfinite(gains[best := gains.argmax()]):
                new = Condition(at, int(firsts[best]), int(lasts[best]))
                yield round(float(gains[best] - cost), 9), tuple(sorted((*description, new)))

    def _runs(self, column: int) -> tuple[Array, Array, Array]:
        return _runs(len(self._columns[column].only), len(self._columns[column].others))


@cache
def _runs(ranges: int, others: int) -> tuple[Array, Array, Array]:
    """The first and last bin of every condition on a column, and what choosing it costs."""
    firsts, lasts = (
        np.concatenate([each, np.arange(ranges, ranges + others)])
        for each in np.triu_indices(ranges)
    )
    two_sided = (firsts > 0) & (lasts < ranges - 1) & (firsts < lasts)
    # Neighbouring ranges differ little, so they count for far fewer choices than they are.
    return firsts, lasts, np.log(ranges / 4 + others + 1) + two_sided * np.log(ranges / 8 + 1)
