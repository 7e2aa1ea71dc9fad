"""Subgroups that leak more than the rest: found on some units, and confirmed on the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...attacks.rank_test import holm
from ...attacks.roc import twice_below
from ...attacks.scores.margin import loss_of
from ...streams.batch import Array
from ..alerts.screening import ALPHA
from .bins import Bins
from .contrast import Contrasts
from .search import Description, rows_of, search
from .unseen import Unseen

RANGES = 50
"""Of a column of numbers, so that a run of them can be as narrow as 2% of the units."""
_MOST_FOUND = 6
"""By one search."""
_MOST_NAMED = 3
_ALIKE = 0.2
"""The share of their union that two subgroups have in common if they stand for the same leak."""
_CONDITION_COST = 4
"""The log-likelihood that a second condition must gain."""
_MOST_SEARCHED = 20_000
_UNIT_RECORDS = 4
"""That a search sees. It takes rows for independent, and would chase the units that have most."""


@dataclass(frozen=True, eq=False)
class Proposal:
    description: Description
    rows: Array
    confirming: Array
    """The rows, inside it or not, whose labels and coins had no part in finding it."""


def leaking_subgroups(
    contrasts: Contrasts, columns: Sequence[Bins], unseen: Unseen
) -> list[Proposal]:
    """That with the strongest signs first. All proposals share one correction.

    Each half of the units proposes to the other half where the attacks do well, and where labels
    are hard to predict: a model can fit those only by memorising them. A reference has learnt from
    other units where that is so, which leaves all the audited ones to confirm it.
    """
    everyone, half = contrasts.everyone, contrasts.units % 2 == 0
    strata = 2 * contrasts.label + contrasts.member
    placed = _standardised(_placed(contrasts), strata, everyone)
    hard = placed + _standardised(unseen.doubt, strata, unseen.known)
    plans = []
    if contrasts.audited.reference_logits is not None:
        unsure = np.exp(-loss_of(-unseen.sureness)) ** 2
        unsure = _standardised(unsure, np.zeros_like(strata), ~np.isnan(unsure))
        plans, hard = [([unsure], everyone, everyone)], hard + unsure
    plans += [([placed, hard], half, ~half), ([placed, hard], ~half, half)]

    searched, p_values = _searched(contrasts), {}
    for signals, finding, confirming in plans:
        own = searched[finding[searched]][:_MOST_SEARCHED]
        found = (each for signal in signals for each in search(columns, signal, own, _MOST_FOUND))
        for description in dict.fromkeys(found):
            rows = rows_of(description, columns)
            sides = rows & confirming, ~rows & confirming
            if all(map(contrasts.leak, sides)):
                p_values[Proposal(description, rows, confirming)] = contrasts.p_excess(*sides)
    confirmed = [e for e in holm(p_values, len(p_values), ALPHA) if contrasts.stands_out(e.rows)]
    return _distinct(contrasts, confirmed, [placed, hard])


def _placed(contrasts: Contrasts) -> Array:
    """How far the attacks rank each record towards its true side, among those with its label."""
    ranks = np.zeros(len(contrasts.label))
    for scores in contrasts.scores.values():
        for label in np.unique(contrasts.label):
            rows = np.flatnonzero((contrasts.label == label) & ~np.isnan(scores))
            ranks[rows] += twice_below(scores[rows], scores[rows]) / max(1, len(rows)) - 1
    return np.where(contrasts.member, ranks, -ranks)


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


def _distinct(
    contrasts: Contrasts, confirmed: Sequence[Proposal], signals: Sequence[Array]
) -> list[Proposal]:
    """One description for each leak: of those that are alike, the one that fits all units best.

    Each is judged by the signal that shows it best, since not every leak comes with hard labels.
    """
    scaled = np.array([each / max(each.std(), 1e-9) for each in signals])
    means = {each: scaled[:, each.rows].mean(axis=1) for each in confirmed}

    def height(proposal: Proposal) -> float:
        return means[proposal].max() - 2 / np.sqrt(proposal.rows.sum())

    def fit(proposal: Proposal, floors: Array) -> float:
        gain = (means[proposal] - floors).clip(0).max() ** 2 * proposal.rows.sum() / 2
        return gain - _CONDITION_COST * len(proposal.description)

    kept, named = [], ~contrasts.everyone
    left = sorted(confirmed, key=height, reverse=True)
    while left and len(kept) < _MOST_NAMED:
        top = left[0].rows
        alike = [e for e in left if (e.rows & top).sum() >= _ALIKE * (e.rows | top).sum()]
        # A sharp leak often lies in a wider region that leaks a little, which must not win.
        best = max(alike, key=partial(fit, floors=0.4 * means[left[0]]))
        left = [each for each in left if each not in alike]
        # It may owe its height to records that are already named.
        if named[best.rows].mean() < 0.5 and contrasts.stands_out(best.rows & ~named, ~named):
            kept.append(best)
            named = named | best.rows
    return kept
