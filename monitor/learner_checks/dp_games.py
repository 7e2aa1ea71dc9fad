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
from ...streams.tasks import Task, task_of
from ..audit_settings import AuditSettings
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.sample import Sample
from ..margins import margins_of
from ..pool.pool import ACTIVE_COHORTS, Pool, Pooled
from ..snapshot_models import SnapshotTrail
from .federated_clients import own_margins

UNITS, CANARIES = "audited units", "canaries"
_OWN = " in the clients' own models"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Game:
    """One score a unit."""

    subject: str
    members: Array
    holdouts: Array

    def __len__(self) -> int:
        return len(self.members) + len(self.holdouts)


def games_of(
    settings: AuditSettings,
    schema: Schema,
    trail: SnapshotTrail,
    pool: Pool,
    scores: Mapping[str, Array],
) -> Iterator[Game]:
    """`scores` are each attack's over the pool. A reference knows no coin, so RMIA may be used."""
    assert pool.rows is not None
    if (values := scores.get(settings.attack_choice.primary, scores.get("loss"))) is not None:
        # Not the baseline's older cohorts: their members and holdouts were counted to choose it.
        newest = np.concatenate([pool.core[name] for name in pool.cohorts[-ACTIVE_COHORTS:]])
        yield _by_unit(UNITS, pool.rows[newest], values[newest])
    if settings.federation.keep_models:
        rows = pool.rows[pool.recent]
        yield _by_unit(
            UNITS + _OWN, rows, _own(settings, pool.task, trail, trail.manifest, rows.records)
        )
    if settings.dp.canaries:
        yield from _canaries(settings, schema, trail, pool.rows.records or trail.window())


def canary_windows(settings: AuditSettings, now: Manifest) -> range:
    """The windows whose canaries a test at this snapshot takes. The last is its own."""
    windows = max(1, settings.monitor.pool // settings.dp.canaries)
    return range(max(0, now.window - windows) + 1, now.window + 1)


def _by_unit(subject: str, rows: Pooled, values: Array) -> Game:
    comparisons = Comparisons(Sample(rows.member, rows.unit, {}), UnitKeys())
    return Game(subject, *comparisons.sides(values, np.arange(len(rows))))


def _canaries(
    settings: AuditSettings, schema: Schema, trail: SnapshotTrail, like: Batch
) -> Iterator[Game]:
    """Those of the newest windows, each scored at its own window's end, before it is forgotten."""
    now, task = trail.manifest, task_of(schema)
    coins, scores = [], {CANARIES: [], CANARIES + _OWN: []}
    for window in canary_windows(settings, now):
        canaries = canaries_of(settings.holdout.key, settings.dp, schema, window, like)
        try:
            manifest = trail.models.end_of(window, now) if window < now.window else now
            found = {CANARIES: margins_of(task, trail.models.spare(manifest), canaries.records)}
            if settings.federation.keep_models:
                found[CANARIES + _OWN] = _own(settings, task, trail, manifest, canaries.records)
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
            yield Game(subject, values[known & member], values[known & ~member])


def _own(
    settings: AuditSettings, task: Task, trail: SnapshotTrail, manifest: Manifest, records: Batch
) -> Array:
    """A unit has one client, so all clients' models together keep the worst one's promise."""
    holders = clients_of(records, settings.holdout, settings.federation)
    return own_margins(
        task, trail.models.clients(manifest, set(holders.tolist())), records, holders
    )
