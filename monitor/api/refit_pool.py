"""The pool of a model that is fitted anew on a whole table."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from ...streams.batch import Array, Batch
from ...streams.columns.cells import class_order
from ...streams.holdout import Holdout
from ..pool.fingerprints import Fingerprints
from ..pool.pool import ACTIVE_COHORTS, Pool

WHOLE = "table"
"""The one cohort of a refitted model whose records name none."""
OTHERS = "(others)"
"""The cohorts of a refitted model that have no place of their own."""
_RECENT = 1000
"""Audited records that `recent` reaches back for, which bound an AUC to about ±0.035."""


def redraw(
    pool: Pool,
    records: Batch,
    arrival: Array,
    holdout: Holdout,
    pinned: Collection[str],
    prior: Callable[[Batch], Array],
) -> Pool:
    """A pool drawn afresh from all that a refitted model trains on.

    Such a model knows its oldest records as well as its newest, so none may age out, while those
    that have left the table must. Priorities are fixed, so the pool changes no more than the table.
    """
    cohort = _cohorts(records.cohort, arrival, pinned)
    arrivals = np.sort(arrival[holdout.roles(records).audited])
    recent = arrival >= (arrivals[-_RECENT] if len(arrivals) > _RECENT else 0)
    pool = replace(pool, rows=None, cohorts=(), fingerprints=Fingerprints(), arrived=frozenset())
    for rows in (~recent, recent):
        if len(part := records[rows]):
            pool = pool.admit(part, holdout.roles(part), set(cohort), prior, cohort[rows])
    return pool


def joined_others(pool: Pool, names: Array, old: Array, baseline: Collection[str]) -> list[str]:
    """The cohorts that have joined the others, whose AUC they may lift with no rise in their own.

    `names` has each record's cohort, and `old` says whether the `baseline` had the record.
    """
    others_then = set(names[old]).difference(baseline)
    return sorted(set(names).difference(pool.cohorts, others_then))


def _cohorts(names: Array | None, arrival: Array, pinned: Collection[str]) -> Array:
    if names is None:
        return np.full(len(arrival), WHOLE, dtype=object)
    order = np.argsort(-arrival)
    first = dict(zip(names[order], arrival[order].tolist(), strict=True))
    by_age = sorted(class_order(first), key=first.__getitem__)
    if len(by_age) <= ACTIVE_COHORTS:
        return names
    own = {*by_age[1 - ACTIVE_COHORTS :], *pinned}
    return np.array([name if name in own else OTHERS for name in names], dtype=object)
