"""One audit of a user's model. It starts from the last commit, so a refusal changes nothing."""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...learners.settings import ReferenceSettings
from ...streams.batch import Array, Batch
from ...streams.errors import InputError, RunError
from ...streams.late import marked
from ..attack_choice import AttackChoice, choose_attacks
from ..audit_settings import AuditSettings
from ..history.history import History
from ..history.sweep import kept_snapshots_of, sweep_audits
from ..inspector import Inspector
from ..late_labels import report_waits
from ..pool.pool import Pool
from ..probes.exposure import report_exposure
from ..readings import Findings
from ..scene import References, Scored
from . import caveats, guards
from .handover import ARRIVAL, PREDICTED, PRIOR, REPEAT, UNPREDICTED
from .language_models import LanguageAdapter
from .model_kind import kind_of
from .models import KnownOutputs, ModelAdapter
from .perturbations import perturbed_rows
from .refit_pool import OTHERS, joined_others, redraw
from .stored_records import StoredRecords
from .tokenised_texts import cut_texts, unread_texts

HANDOVER = "handover"
"""The detail of an audit that numbers the last handover which it covers."""
_PREDICTED = "predictions"
_log = logging.getLogger("privdrift.monitor")


def attacks_for(
    attacks: Sequence[str], references: int, task: str, last: Findings | None
) -> AttackChoice:
    """The first audit chooses the run's fixed attack."""
    primary = last.verdict.attack if last and last.verdict else None
    if primary not in (None, "loss") and not references:
        raise InputError(
            f"this run's alerts rest on the {primary} attack, which needs a reference model. Give "
            "Monitor(..., fit=...) or audit(model, reference=...), as at its first audit."
        )
    attack_choice = choose_attacks(attacks, ReferenceSettings(offline=references, online=0), task)
    return replace(attack_choice, primary=primary or attack_choice.primary)


def audit(
    settings: AuditSettings,
    history: History,
    stored: StoredRecords,
    adapter: ModelAdapter,
    model: Any,
    references: Callable[[], Sequence[Any]],
    *,
    known: KnownOutputs,
    refit: bool,
) -> tuple[Findings, Array]:
    """The stored findings, and the places of the rows that the pool has kept."""
    last, schema = history.audit(), stored.layout.schema()
    covered = last.details[HANDOVER] if last else 0
    inspector = Inspector(settings, schema, None, history)
    pool, predicted = inspector.pool, bool(last and last.details[_PREDICTED])
    if stored.handovers > covered:
        once = ~stored.note(REPEAT)
        new = once & (stored.note(ARRIVAL) > covered)
        places = np.flatnonzero(once if refit else new)
        records = stored.records(places)
        if new.any():
            predicted = _watch(inspector, stored, records[new[places]], settings.drift.sample)
        pool = _advanced(inspector, settings, stored, records[~stored.earlier[places]], refit=refit)
    if pool.rows is None:
        raise InputError(
            "there is nothing to audit: every record handed over is older than the run, or has "
            "no label. Call observe() with newer records first."
        )
    places = stored.places(pool.rows.records)
    rows, places = pool.rows[~stored.earlier[places]], places[~stored.earlier[places]]
    task = pool.task
    pool, raw = replace(pool, rows=rows), stored.raw(places)
    guards.check_balance(rows[pool.recent])

    logits, classes = adapter.ask(model, raw, "the model")
    others = adapter.ask_references(references(), raw, known)
    for each in others:
        guards.check_reference(task, rows, each)
    findings = Findings(str(int(last.snapshot) + 1 if last else 1))
    findings.details |= {HANDOVER: stored.handovers, _PREDICTED: predicted}
    caveats.report_records(findings, stored)
    report_waits(findings, stored.waits)
    doubts = caveats.missed_joins(stored) + guards.edited_records(pool, stored.edited[places])
    if task.class_logits:
        doubts += guards.unmatched_labels(logits, classes, len(schema.classes))
    if stored.asked:
        doubts += guards.unasked_roles(pool, stored.unasked[places])
    elif stored.viewed:
        findings.warnings.append(guards.UNCHECKED)
    else:
        doubts.append(guards.NEVER_ASKED)
    doubts += guards.known_holdouts(task, rows, logits, others)
    if isinstance(adapter, LanguageAdapter):

        def of_secrets(texts: list[str]) -> Array:
            return adapter.outputs(model, texts, [""] * len(texts), "the model")

        doubts += report_exposure(findings, of_secrets, settings.holdout.key, settings.canaries)
    elif (tokenizer := adapter.asking.tokenizer) is not None:
        doubts += unread_texts(task, logits[rows.member], rows.records.y[rows.member])
        texts = stored.form.texts(raw, stored.features, "the tokenizer")
        findings.warnings += cut_texts(tokenizer, texts)
    findings.warnings += doubts + ([] if others else guards.perfect_holdouts(task, rows, logits))

    def ask(chosen: Array, random: np.random.Generator) -> Iterator[Array]:
        copies = perturbed_rows(raw.take(chosen), stored.features, random)
        return (adapter.ask(model, copy, "the model")[0] for copy in copies)

    merged = {OTHERS: _joined(inspector, history, stored, pool)} if refit else {}
    inspector.adopt(pool, replace(schema, classes=tuple(classes)), merged)
    inspector.audit(
        findings,
        Scored((rows.records.x, logits)),
        References([Scored((rows.records.x, each)) for each in others]),
        kind=kind_of(model),
        end_of_window=True,
        amend_drift=None
        if predicted
        else partial(caveats.without_concept_drift, of_classes=task.class_logits),
        ask=ask,
        new=stored.note(ARRIVAL)[places] > covered if refit else None,
        doubts=doubts,
    )
    if newest := settings.retention.audits:
        try:
            kept = kept_snapshots_of(history, inspector.rank_baselines)
            sweep_audits(settings.folder, history, newest, kept, int(findings.snapshot))
        except RunError as error:  # The audit is stored, so its caller must get it.
            _log.warning("Retention failed, and the audits go on: %s", error)
    return findings, places


def _watch(inspector: Inspector, stored: StoredRecords, records: Batch, sample: int) -> bool:
    """Show the new records to the drift signals. True if most came with predictions."""
    predicted, labelled = stored.note(PREDICTED)[stored.places(records)], records.labelled
    records = marked(records, np.isin(stored.note(ARRIVAL)[stored.places(records)], stored.joins))
    lacking = labelled & (predicted == UNPREDICTED)
    usable = 2 * lacking.sum() < labelled.sum()
    rows = np.flatnonzero(~lacking) if usable else np.arange(len(records))
    rows = rows[:: math.ceil(len(rows) / sample)]
    inspector.watch(records[rows], predicted[rows] if usable else None)
    return bool(usable)


def _advanced(
    inspector: Inspector,
    settings: AuditSettings,
    stored: StoredRecords,
    records: Batch,
    *,
    refit: bool,
) -> Pool:
    pool, prior = inspector.pool, partial(_prior, stored)
    records = records[records.labelled]
    if not len(records):
        return replace(pool, rows=None) if refit else pool
    if refit:
        arrival = stored.note(ARRIVAL)[stored.places(records)]
        return redraw(pool, records, arrival, settings.holdout, inspector.pinned, prior)
    return pool.admit(records, settings.holdout.roles(records), inspector.pinned, prior)


def _joined(inspector: Inspector, history: History, stored: StoredRecords, pool: Pool) -> list[str]:
    snapshot = inspector.baseline_snapshot
    if OTHERS not in pool.cohorts or not (baseline := snapshot and history.audit(int(snapshot))):
        return []
    places = np.flatnonzero(~stored.unaudited())
    names, old = stored.records(places).cohort, stored.note(ARRIVAL) <= baseline.details[HANDOVER]
    assert names is not None
    return joined_others(pool, names, old[places], inspector.baseline_cohorts)


def _prior(stored: StoredRecords, records: Batch) -> Array:
    return stored.note(PRIOR)[stored.places(records)]
