"""A federation's readings: who answered the round, and what each client's own model gives away."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import numpy as np

from ...attacks.scores import loss_of
from ...attacks.scores.rmia import rmia_from_losses
from ...learners.federated.rounds import Cause
from ...learners.federated.shards import clients_of
from ...learners.interfaces import Model
from ...streams.batch import Array, Batch
from ...streams.tasks import Task
from ..audit_settings import AuditSettings
from ..leakage.comparisons import Comparisons, UnitKeys
from ..leakage.membership import report_slices
from ..leakage.sample import Sample, Slice
from ..margins import margins_of
from ..pool.pool import Pool, commonest
from ..readings import Findings
from ..snapshot_models import SnapshotTrail

OWN_AUC = "mia_client_model_auc"
_CALIBRATED = "rmia_offline"


def report_round(findings: Findings, facts: Mapping[str, Any]) -> None:
    for outcome in ("trained", "empty", *get_args(Cause)):
        findings.add("round_clients", {"outcome": outcome}, facts[f"clients_{outcome}"])
    findings.add("dropped_clients", {}, facts["clients_dropped_total"])


def own_margins(
    task: Task, models: Iterable[tuple[int, Model]], records: Batch, holders: Array
) -> Array:
    """Each record's margin under its holder's model, or NaN if that is not among `models`."""
    margins = np.full(len(records), np.nan)
    for client, model in models:
        if len(rows := np.flatnonzero(holders == client)):
            margins[rows] = margins_of(task, model, records[rows])
    return margins


def report_own_models(
    findings: Findings, settings: AuditSettings, trail: SnapshotTrail, pool: Pool
) -> None:
    """Attack the model that each client sent the server, on its share of the last window.

    A reference is federated alike, so its own client of the same number has trained on the same
    shard without the audited units. Its global model would differ in more than those.
    """
    assert pool.rows is not None
    rows, limit = pool.rows[pool.recent], settings.monitor.slices
    holders = clients_of(rows.records, settings.holdout, settings.federation)
    sent = np.flatnonzero(np.isin(holders, trail.clients))
    groups = dict(sorted(commonest(holders, sent)[:limit], key=lambda group: group[0]))
    if (count := len(np.unique(holders[sent]))) > limit:
        findings.warnings.append(
            f"Only {limit} of {count} clients' own models were audited, those with most records; "
            "monitor.slices sets that limit."
        )
    for client in sorted(set(trail.clients).difference(holders.tolist()))[:limit]:
        reason = "not enough data: it has no audited record in the last window"
        findings.skip(OWN_AUC, {"client": str(client)}, reason)

    def margins(models: Iterable[tuple[int, Model]]) -> Array:
        return own_margins(pool.task, models, rows.records, holders)

    def report(attack: str, scores: Array, clients: Iterable[int]) -> None:
        slices = tuple(Slice(OWN_AUC, {"client": str(c)}, groups[c]) for c in clients)
        comparisons = Comparisons(Sample(rows.member, rows.unit, {}, slices=slices), UnitKeys())
        report_slices(findings, comparisons, attack, scores, uneven=False)

    own = margins(trail.models.clients(trail.manifest, groups))
    report("loss", own, groups)
    if _CALIBRATED not in settings.attack_choice.attacks:
        return
    if not trail.paired:
        findings.skip(OWN_AUC, {"attack": _CALIBRATED}, "this snapshot has no references")
        return
    others = np.stack([*map(margins, trail.models.reference_clients(trail.manifest, groups))])
    lacking = {client for client, at in groups.items() if np.isnan(others[:, at]).any()}
    for client in sorted(lacking):
        reason = "a reference has no model of this client in this round"
        findings.skip(OWN_AUC, {"attack": _CALIBRATED, "client": str(client)}, reason)
    scores = rmia_from_losses(loss_of(own), loss_of(others))
    report(_CALIBRATED, scores, (client for client in groups if client not in lacking))
