"""Subgroups that leak more than the rest: found on some units, and confirmed on the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...attacks.rank_test import holm
from ...attacks.roc import twice_below
from ...streams.batch import Array
from .bins import LEAST_UNITS, Bins
from .contrast import ALPHA, Contrasts
from .search import Description, rows_of, search
from .unseen import Unseen

RANGES = 50
"""Of a column of numbers, so that a run of them can be as narrow as 2% of the units."""
_FOLDS = 2
_MOST_FOUND = 4
"""By one search."""
_MOST_NAMED = 5
_MOST_SEARCHED = 20_000
_UNIT_RECORDS = 4
"""That a search sees. It takes rows for independent, and would chase the units that have most."""


@dataclass(frozen=True, eq=False)
class Confirmed:
    description: Description
    rows: Array
    confirming: Array
    """The rows, inside it or not, of the units that had no part in finding it."""


def leaking_subgroups(
    contrasts: Contrasts, columns: Sequence[Bins], unseen: Unseen
) -> list[Confirmed]:
    """Each half of the units proposes subgroups to the other, and all share one correction."""
    signals, searched = list(_signals(contrasts, unseen)), _searched(contrasts)
    p_values: dict[Confirmed, float] = {}
    for fold in range(_FOLDS):
        finding = contrasts.units % _FOLDS == fold
        own = searched[finding[searched]][:_MOST_SEARCHED]
        found = (each for signal in signals for each in search(columns, signal, own, _MOST_FOUND))
        for description in dict.fromkeys(found):
            rows = rows_of(description, columns)
            if contrasts.count(rows & ~finding) < LEAST_UNITS:
                continue
            attack = max(
                contrasts.scores,
                key=lambda name: contrasts.excess(rows & finding, ~rows & finding, name),
            )
            p_value = contrasts.p_excess(rows & ~finding, ~rows & ~finding, attack)
            p_values[Confirmed(description, rows, ~finding)] = p_value
    return _distinct(holm(p_values, len(p_values), ALPHA), signals[-1])[:_MOST_NAMED]


def _signals(contrasts: Contrasts, unseen: Unseen) -> Iterator[Array]:
    """How well the attacks place each record; and that with how hard its label is to predict.

    What a model cannot predict it can only memorise, and that shows with less noise than the leak.
    """
    strata = 2 * contrasts.label + contrasts.member
    placed = np.zeros(len(strata))
    for scores in contrasts.scores.values():
        for label in np.unique(contrasts.label):
            rows = np.flatnonzero((contrasts.label == label) & ~np.isnan(scores))
            placed[rows] += twice_below(scores[rows], scores[rows]) / max(1, len(rows)) - 1
    placed = _standardised(np.where(contrasts.member, placed, -placed), strata, contrasts.everyone)
    yield placed
    yield placed + _standardised(unseen.doubt, strata, unseen.known)


def _standardised(values: Array, strata: Array, known: Array) -> Array:
    values = np.where(known, values, 0)
    means = np.bincount(strata, values) / np.bincount(strata, known).clip(1)
    centred = np.where(known, values - means[strata], 0)
    return centred / max(centred.std(), 1e-9)


def _searched(contrasts: Contrasts) -> Array:
    """A few records of each unit, in random order."""
    units = contrasts.units[contrasts.shuffled]
    order = np.argsort(units, kind="stable")
    within = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    return contrasts.shuffled[np.sort(order[within < _UNIT_RECORDS])]


def _distinct(confirmed: Sequence[Confirmed], signal: Array) -> list[Confirmed]:
    """Of several descriptions of much the same records, the one that fits all the units best."""

    def fit(rows: Array) -> float:
        return signal[rows].sum() / np.sqrt(rows.sum() * (1 - rows.mean()))

    kept, left = [], list(confirmed)
    while left:
        best = max(left, key=lambda each: fit(each.rows))
        if kept and fit(best.rows) < 4 * signal.std():
            break
        kept.append(best)
        signal = signal - best.rows * (signal[best.rows].mean() - signal[~best.rows].mean())
        signal = signal - signal.mean()
        left = [e for e in left if (e.rows & best.rows).sum() < (e.rows | best.rows).sum() / 2]
    return kept
