"""The monitor's process: wait for a snapshot, audit it, export the findings, delete what is old."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from ...learners.interfaces import LoadableModel
from ...learners.settings import ReferenceSettings
from ...learners.snapshots.model_sets import LEARNER
from ...learners.snapshots.recovery import check_not_behind
from ...streams.dataset import Schema
from ...streams.progress import Progress, silent
from ...streams.run.run import Run
from ...streams.transport.evaluation import read_header
from ..alerts.news import log_news
from ..alerts.worst import deciding, worst
from ..audit_settings import AuditSettings
from ..history.history import History
from ..readings import RECENT, Findings
from ..serving.gauges import Gauges
from ..snapshot_models import SnapshotModels
from .announcements import Announcements
from .audit import SnapshotAudits
from .damaged_snapshots import Postponed
from .retention import Retention
from .served_audit import ServedAudit


def watch(
    run: Run,
    settings: AuditSettings,
    references: ReferenceSettings,
    build: Callable[[Schema], LoadableModel],
    gauges: Gauges,
    patience: float | None,
    progress: Progress = silent,
    *,
    outside: bool = False,
    waits: bool = True,
) -> None:
    """Audit to the end of the stream. Without `patience`, wait for references however long.

    `outside` says that another trainer publishes the snapshots. Unless it `waits`, the monitor
    returns once it has audited those that there are.
    """
    with closing(History(run.folder.path)) as history, run.connect() as stream:
        last = history.audit()
        audited, paired = int(last.snapshot) if last else 0, references.count > 0
        feed = Announcements(
            stream, settings.monitor.every, audited, paired=paired, patience=patience
        )
        gauges.health = partial(_health, feed, paired)
        feed.meanwhile = (served := ServedAudit(history, gauges.show)).refresh
        header = read_header(stream)
        feed.refresh()
        check_not_behind(LEARNER.store(run.folder.path), feed.learner.number)
        models = SnapshotModels(run.folder.path, references, partial(build, header.schema))
        sources = run, stream, header, feed, models
        audits = SnapshotAudits(*sources, settings, history, patience, outside=outside, waits=waits)
        retention = Retention(settings, history, stream)
        sweep = partial(_sweep, retention, audits, feed, paired)
        if last:
            sweep(last)
        with suppress(Postponed):
            for number in feed.due(audits.backlog.choose, waits=waits):
                if (made := audits.audit(number)) is None:
                    continue
                findings, done = made
                served.refresh()
                log_news(findings, last)
                sweep(last := findings)
                progress(done, header.size, _headline(findings))
            if feed.learner.finished:
                history.mark_ended()
        progress(header.size or 0, header.size, _headline(last) if last else "")


def _sweep(
    retention: Retention, audits: SnapshotAudits, feed: Announcements, paired: bool, last: Findings
) -> None:
    feed.refresh()
    references = feed.references if paired else None
    retention.sweep(last, feed.learner.number, references, audits.inspector.rank_baselines)


def _health(feed: Announcements, has_references: bool) -> dict[str, float]:
    health = {
        "monitor_lag_snapshots": feed.lag,
        "stream_ended": feed.learner.finished and not feed.lag,
    }
    if has_references:
        health["reference_lag_snapshots"] = max(0, feed.learner.number - feed.references.number)
    return {name: float(value) for name, value in health.items()}


def _headline(findings: Findings) -> str:
    attacks = deciding(findings.readings, findings.verdict.attack) if findings.verdict else ()
    newest = worst(findings.select("mia_auc", cohort=RECENT), attacks).get(RECENT)
    return f"snapshot {findings.snapshot}" + (f", AUC {newest.value:.2f}" if newest else "")
