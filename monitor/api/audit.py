"""One audit of a user's model. It starts from the last commit, so a refusal changes nothing."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...learners.settings import ReferenceSettings
from ...streams.batch import UNLABELLED, Array, Batch
from ...streams.errors import InputError, RunError
from ..attack_choice import Lineup, line_up
from ..audit_settings import Brief
from ..history.history import History
from ..history.sweep import landmarks_of, sweep_audits
from ..inspector import Inspector
from ..pool.pool import Pool
from ..readings import Findings
from ..scene import References
from . import caveats, guards
from .handover import ARRIVAL, PREDICTED, PRIOR, REPEAT, UNPREDICTED
from .models import Asker
from .refit_pool import OTHERS, joined_others, redraw
from .stored_records import Held

HANDOVER = "handover"
"""The detail of an audit that numbers the last handover which it covers."""
_PREDICTED = "predictions"
_log = logging.getLogger("privdrift.monitor")


@dataclass(frozen=True, eq=False)
class _Scored:
    """A model that has been asked about the pool already."""

    x: Array
    logits: Array

    def scores(self, x: Array) -> Array:
        if x is not self.x:
            raise ValueError("in your own loop the model scores only the pool: use scene.logits")
        return self.logits


def lineup_for(attacks: Sequence[str], references: int, last: Findings | None) -> Lineup:
    """The first audit chooses the attack that drives alerts."""
    primary = last.verdict.attack if last and last.verdict else None
    if primary not in (None, "loss") and not references:
        raise InputError(
            f"this run's alerts rest on the {primary} attack, which needs a reference model. Give "
            "Monitor(..., fit=...) or audit(model, reference=...), as at its first audit."
        )
    lineup = line_up(attacks, ReferenceSettings(offline=references, online=0))
    return replace(lineup, primary=primary or lineup.primary)


def audit(
    brief: Brief,
    history: History,
    held: Held,
    asker: Asker,
    model: Any,
    references: Callable[[], Sequence[Any]],
    *,
    refit: bool,
) -> tuple[Findings, Array]:
    """The stored findings, and the places of the rows that the pool has kept."""
    last, schema = history.audit(), held.layout.schema()
    covered = last.details[HANDOVER] if last else 0
    inspector = Inspector(brief, schema, None, history)
    pool, predicted = inspector.pool, bool(last and last.details[_PREDICTED])
    if held.handovers > covered:
        once = ~held.note(REPEAT)
        new = once & (held.note(ARRIVAL) > covered)
        places = np.flatnonzero(once if refit else new)
        records = held.records(places)
        if new.any():
            predicted = _watch(inspector, held, records[new[places]], brief.drift.sample)
        pool = _advanced(inspector, brief, held, records[~held.earlier[places]], refit=refit)
    if pool.rows is None:
        raise InputError(
            "there is nothing to audit: every record handed over is older than the run, or has "
            "no label. Call observe() with newer records first."
        )
    places = held.places(pool.rows.records)
    rows, places = pool.rows[~held.earlier[places]], places[~held.earlier[places]]
    pool, raw = replace(pool, rows=rows), held.raw(places)
    guards.check_balance(rows[pool.recent])

    logits, classes = asker.ask(model, raw, "the model")
    others = [asker.ask(other, raw, "the reference")[0] for other in references()]
    for each in others:
        guards.check_reference(rows, each)
    findings = Findings(str(int(last.snapshot) + 1 if last else 1))
    findings.details |= {HANDOVER: held.handovers, _PREDICTED: predicted}
    caveats.report_records(findings, held)
    findings.warnings += guards.known_holdouts(rows, logits, others)
    merged = {OTHERS: _joined(inspector, history, held, pool)} if refit else {}
    inspector.adopt(pool, replace(schema, classes=tuple(classes)), merged)
    inspector.audit(
        findings,
        _Scored(rows.records.x, logits),
        References([_Scored(rows.records.x, each) for each in others]),
        end_of_window=True,
        amend_drift=None if predicted else caveats.without_concept_drift,
    )
    if newest := brief.retention.audits:
        try:
            kept = landmarks_of(history, inspector.rank_baselines)
            sweep_audits(brief.folder, history, newest, kept, int(findings.snapshot))
        except RunError as error:  # The audit is stored, so its caller must get it.
            _log.warning("Retention failed, and the audits go on: %s", error)
    return findings, places


def _watch(inspector: Inspector, held: Held, records: Batch, sample: int) -> bool:
    """Show the new records to the drift signals. True if most came with predictions."""
    predicted, labelled = held.note(PREDICTED)[held.places(records)], records.y != UNLABELLED
    lacking = labelled & (predicted == UNPREDICTED)
    usable = 2 * lacking.sum() < labelled.sum()
    rows = np.flatnonzero(~lacking) if usable else np.arange(len(records))
    rows = rows[:: math.ceil(len(rows) / sample)]
    inspector.watch(records[rows], predicted[rows] if usable else None)
    return bool(usable)


def _advanced(
    inspector: Inspector, brief: Brief, held: Held, records: Batch, *, refit: bool
) -> Pool:
    pool, prior = inspector.pool, partial(_prior, held)
    records = records[records.y != UNLABELLED]
    if not len(records):
        return replace(pool, rows=None) if refit else pool
    if refit:
        arrival = held.note(ARRIVAL)[held.places(records)]
        return redraw(pool, records, arrival, brief.holdout, inspector.baseline_cohorts, prior)
    return pool.admit(records, brief.holdout.roles(records), inspector.pinned, prior)


def _joined(inspector: Inspector, history: History, held: Held, pool: Pool) -> list[str]:
    snapshot = inspector.baseline_snapshot
    if OTHERS not in pool.cohorts or not (baseline := snapshot and history.audit(int(snapshot))):
        return []
    places = np.flatnonzero(~held.unaudited())
    names, old = held.records(places).cohort, held.note(ARRIVAL) <= baseline.details[HANDOVER]
    assert names is not None
    return joined_others(pool, names, old[places], inspector.baseline_cohorts)


def _prior(held: Held, records: Batch) -> Array:
    return held.note(PRIOR)[held.places(records)]
