"""The monitor's process: wait for a snapshot, bring the pool up to it, audit, store, export."""

import logging
from collections.abc import Callable
from contextlib import closing
from functools import partial

from ..learners.seams import LoadableModel
from ..learners.settings import ReferenceSettings
from ..learners.snapshots import Manifest
from ..learners.teams import MODEL
from ..streams.dataset import Schema
from ..streams.dead_letters import count_dead_letters
from ..streams.evaluation import read_evaluation, read_header
from ..streams.progress import Progress, silent
from ..streams.run import Run
from ..streams.windows import follow_plan
from .announcements import Announcements
from .evaluation_pool import draw_test_records
from .exporter import Gauges
from .history import History
from .inspector import Brief, Inspector
from .probes.attacks import References
from .readings import Findings
from .snapshot_models import SnapshotModels

_log = logging.getLogger(__name__)


def watch(
    run: Run,
    brief: Brief,
    references: ReferenceSettings,
    build: Callable[[Schema], LoadableModel],
    gauges: Gauges,
    patience: float | None,
    progress: Progress = silent,
) -> None:
    """Audit to the end of the stream. Without `patience`, wait for references however long."""
    with closing(History(run.folder.path)) as history, run.connect() as stream:
        if before := history.audit():
            gauges.show(before)
        feed = Announcements(stream, brief.monitor.every, int(before.snapshot) if before else 0)
        gauges.health = partial(_health, feed, bool(references.count))
        header = read_header(stream)
        tests = draw_test_records(read_evaluation(stream), brief.monitor.test_pool)
        inspector = Inspector(brief, header.schema, tests, history)
        models = SnapshotModels(run.folder.path, references, partial(build, header.schema))
        plan = follow_plan(stream, inspector.window + 1)

        for number in feed.due():
            manifest = models.manifest(number)
            # The pool never runs ahead of the snapshot: a record not yet trained on is no member.
            while (done := inspector.window) < manifest.window:
                prior = models.model(models.manifest(done * manifest.epochs)) if done else None
                inspector.admit(next(plan)[1], prior)
            paired = bool(references.count) and feed.await_references(number, patience)
            findings = Findings(str(number), details=_details(manifest, header.note))
            findings.add("bad_records", {}, count_dead_letters(stream))
            if references.count and not paired:
                findings.warnings.append(
                    "The references were missing, so only attacks that need none were made. Run "
                    "`privdrift learn --references` beside the learner."
                )
            inspector.audit(
                findings,
                models.model(manifest),
                models.references(manifest) if paired else References(),
                end_of_window=manifest.end_of_window,
            )
            gauges.show(findings)
            _log_news(findings, before)
            before = findings
            progress(manifest.records, header.size, _headline(findings))
        history.mark_ended()
        progress(header.size or 0, header.size, _headline(before) if before else "")


def _details(manifest: Manifest, note: str) -> dict[str, object]:
    return {
        "window": manifest.window,
        "epoch": manifest.epoch,
        "end_of_window": manifest.end_of_window,
        "checksum": manifest.checksums[manifest.model_file(MODEL)],
        "note": note,
    }


def _health(feed: Announcements, has_references: bool) -> dict[str, float]:
    health = {
        "monitor_lag_snapshots": feed.lag,
        "stream_ended": feed.learner.ended and not feed.lag,
    }
    if has_references:
        health["reference_lag_snapshots"] = max(0, feed.learner.number - feed.references.number)
    return {name: float(value) for name, value in health.items()}


def _log_news(findings: Findings, before: Findings | None) -> None:
    old = {(alert.kind, alert.cohort, alert.since) for alert in before.alerts} if before else ()
    for alert in findings.alerts:
        if (alert.kind, alert.cohort, alert.since) not in old:
            _log.warning(
                "Alert %s at snapshot %s: %s", alert.kind, findings.snapshot, alert.message
            )
    for warning in findings.warnings:
        if not before or warning not in before.warnings:
            _log.warning("Snapshot %s: %s", findings.snapshot, warning)


def _headline(findings: Findings) -> str:
    verdict = findings.verdict
    newest = verdict and findings.one("mia_auc", attack=verdict.attack, cohort="recent")
    return f"snapshot {findings.snapshot}" + (f", AUC {newest.value:.2f}" if newest else "")
