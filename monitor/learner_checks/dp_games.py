"""The guessing games that test a DP promise: which units, and their scores.

A fair coin decided whether each unit trained. One that did not kept its slot in the window, as the
promise's neighbouring stream has it. Neither the choice of units nor their scores may look at the
coins; they may use any snapshot so far, since the promise covers all of them together.
"""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ...learners.federated.shards import clients_of
from ...learners.private.canaries import canaries_of
from ...learners.snapshots.store import Damaged, Manifest
from ...streams.batch import Array, Batch
from ...streams.dataset import Schema
from ..audit_settings import Brief
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.sample import Sample
from ..pool.pool import ACTIVE_COHORTS, Pool, Pooled
from ..scene import margins_of
from ..snapshot_models import Trail
from .federated_clients import own_margins

UNITS, CANARIES = "audited units", "canaries"
_OWN = " in the clients' own models"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    """One score a unit."""

    subject: str
    members: Array
    holdouts: Array

    def __len__(self) -> int:
        return len(self.members) + len(self.holdouts)


def trials_of(
    brief: Brief, schema: Schema, trail: Trail, pool: Pool, scores: Mapping[str, Array]
) -> Iterator[Trial]:
    """`scores` are each attack's over the pool. A reference knows no coin, so RMIA may be used."""
    assert pool.rows is not None
    if (values := scores.get(brief.lineup.primary, scores.get("loss"))) is not None:
        # Not the baseline's older cohorts: their members and holdouts were counted to choose it.
        newest = np.concatenate([pool.core[name] for name in pool.cohorts[-ACTIVE_COHORTS:]])
        yield _by_unit(UNITS, pool.rows[newest], values[newest])
    if brief.federation.keep_models:
        rows = pool.rows[pool.recent]
        yield _by_unit(UNITS + _OWN, rows, _own(brief, trail, trail.manifest, rows.records))
    if brief.dp.canaries:
        yield from _canaries(brief, schema, trail, pool.rows.records or trail.window())


def canary_windows(brief: Brief, now: Manifest) -> range:
    """The windows whose canaries a test at this snapshot takes. The last is its own."""
    windows = max(1, brief.monitor.pool // brief.dp.canaries)
    return range(max(0, now.window - windows) + 1, now.window + 1)


def _by_unit(subject: str, rows: Pooled, values: Array) -> Trial:
    comparisons = Comparisons(Sample(rows.member, rows.unit, {}), UnitKeys())
    return Trial(subject, *comparisons.sides(values, np.arange(len(rows))))


def _canaries(brief: Brief, schema: Schema, trail: Trail, like: Batch) -> Iterator[Trial]:
    """Those of the newest windows, each scored at its own window's end, before it is forgotten."""
    now = trail.manifest
    coins, scores = [], {CANARIES: [], CANARIES + _OWN: []}
    for window in canary_windows(brief, now):
        canaries = canaries_of(brief.holdout.key, brief.dp, schema, window, like)
        try:
            manifest = trail.models.end_of(window, now) if window < now.window else now
            found = {CANARIES: margins_of(trail.models.spare(manifest), canaries.records)}
            if brief.federation.keep_models:
                found[CANARIES + _OWN] = _own(brief, trail, manifest, canaries.records)
        except Damaged as fault:  # which depends on no coin, so the rest are still a fair test
            _log.warning("The canaries of window %d are left out, as %s", window, fault)
            continue
        coins.append(canaries.member)
        for subject, values in found.items():
            scores[subject].append(values)
    for subject, parts in scores.items():
        if parts:
            member, values = np.concatenate(coins), np.concatenate(parts)
            known = ~np.isnan(values)
            yield Trial(subject, values[known & member], values[known & ~member])


def _own(brief: Brief, trail: Trail, manifest: Manifest, records: Batch) -> Array:
    """A unit has one client, so all clients' models together keep the worst one's promise."""
    holders = clients_of(records, brief.holdout, brief.federation)
    return own_margins(trail.models.clients(manifest, set(holders.tolist())), records, holders)
