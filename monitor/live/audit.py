"""The audit of one stored snapshot: bring the pool up to it, load its models, judge, store."""

import logging
from functools import partial

from ...learners.interfaces import Model
from ...learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from ...learners.snapshots.store import Manifest
from ...streams.batch import Array, Batch
from ...streams.ingest.layout_file import stored_layout
from ...streams.run.run import Run
from ...streams.texts import as_rows, were_cut
from ...streams.transport.dead_letters import count_dead_letters
from ...streams.transport.evaluation import StreamHeader, read_evaluation
from ...streams.transport.stream import WINDOWS, Stream
from ...streams.transport.windows import follow_plan, planned_window
from ..audit_settings import AuditSettings
from ..history.history import History
from ..inspector import Inspector
from ..late_labels import report_waits, waits_after
from ..pool.test_sample import draw_test_records
from ..probes.exposure import report_exposure
from ..readings import Findings
from ..scene import References
from ..snapshot_models import SnapshotModels, SnapshotTrail
from ..stability.evaluation import Draw
from .announcements import Announcements
from .backlog import Backlog
from .catch_up import planned, published
from .damaged_snapshots import DamagedSnapshots

_log = logging.getLogger(__name__)
_NO_REFERENCES = (
    "The references were missing, so only attacks that need none were made. Run "
    "`privdrift learn --references` beside the learner."
)


class SnapshotAudits:
    """Goes on after the last audit in `history`. The last three arguments are as for `watch`."""

    def __init__(
        self,
        run: Run,
        stream: Stream,
        header: StreamHeader,
        feed: Announcements,
        models: SnapshotModels,
        settings: AuditSettings,
        history: History,
        patience: float | None,
        *,
        outside: bool,
        waits: bool,
    ) -> None:
        self._run, self._stream, self._header, self._feed = run, stream, header, feed
        self._models, self._settings, self._outside, self._waits = models, settings, outside, waits
        last, mendable = history.audit(), not (outside or settings.dp.enabled)
        self.backlog = Backlog(settings.retention.backlog, last)
        self.inspector = inspector = _inspector(stream, header, settings, history)
        self._damage = damage = DamagedSnapshots(run.folder.path, feed, patience, mendable=mendable)
        self._catch_up = (
            published(run, stream, inspector, models, damage, last)
            if outside
            else planned(stream, inspector, models, damage)
        )

    def audit(self, number: int) -> tuple[Findings, float] | None:
        """The stored findings, and how many records the snapshot is into the stream."""
        loss = f"Snapshot {number} is passed over without an audit"
        if (reached := self._damage.load(LEARNER, partial(self._reach, number), loss)) is None:
            self.backlog.count_damaged()
            return None
        manifest, details, model = reached
        if not self.inspector.window:
            _log.warning("Snapshot %d has trained on too few records to be audited.", number)
            return None
        if layout := stored_layout(self._run.folder.path):
            self.inspector.name_classes(layout.classes)
        if caveat := layout.caveat() if layout else self._header.caveat:
            details["left_out"] = caveat
        paired, present = None, self._feed.await_references(number)
        if present:
            loss = f"Snapshot {number} gets only the attacks that need no references"
            paired = self._damage.load(REFERENCES, partial(self._models.references, manifest), loss)
        findings = Findings(str(number), details=details)
        self.backlog.report(findings)
        self._damage.report(findings)
        done, bad = self._reached(manifest)
        findings.add("bad_records", {}, count_dead_letters(self._stream) if bad is None else bad)
        report_waits(findings, waits_after(self._run, self._stream, manifest.window))
        if self._models.settings.count and not present:
            findings.warnings.append(_NO_REFERENCES)
        doubts = self._of_texts(findings, model) if self._header.schema.text else []
        window = partial(_records, self._stream, manifest.window)
        trail = SnapshotTrail(self._models, manifest, bool(paired), window)
        self.inspector.audit(
            findings,
            model,
            paired or References(),
            end_of_window=manifest.end_of_window,
            last=done == self._header.size or self._is_last(manifest),
            trail=None if self._outside else trail,
            doubts=doubts,
            caveats=[caveat] if caveat else [],
        )
        return findings, done

    def _of_texts(self, findings: Findings, model: Model) -> list[str]:
        """Warn of texts that were cut, and give any doubts from the canary secrets."""
        rows, (width,) = self.inspector.pool.rows, self._header.schema.shape
        if rows and (cut := were_cut(rows.records.x).sum()):
            findings.warnings.append(
                f"{cut:,} of the {len(rows):,} audited texts were longer than data.text_bytes, and "
                "were cut before training."
            )

        def ask(texts: list[str]) -> Array:
            return model.scores(as_rows(texts, [""] * len(texts), width))

        return report_exposure(findings, ask, self._run.folder.key, self._settings.canaries)

    def _reach(self, number: int) -> tuple[Manifest, dict[str, object], Model]:
        manifest = self._models.manifest(number)
        details = _details(manifest, self._header.note) | self._catch_up(manifest)
        return manifest, details, self._models.model(manifest)

    def _reached(self, manifest: Manifest) -> tuple[float, int | None]:
        """How many records a snapshot is into the stream, and how many were bad, if known."""
        if self._outside:
            return manifest.records, None
        window = planned_window(self._stream, manifest.window)
        return window.records_done(manifest.epoch / manifest.epochs), window.after.bad

    def _is_last(self, manifest: Manifest) -> bool:
        """Known before the learner announces its end, which an audit that keeps up would miss."""
        return (
            self._feed.is_last(manifest.number, waits=self._waits)
            or (self._settings.dp.enabled and manifest.facts[MODEL]["budget_spent"])
            or (manifest.end_of_window and _ends_plan(self._stream, manifest.window))
        )


def _inspector(
    stream: Stream, header: StreamHeader, settings: AuditSettings, history: History
) -> Inspector:
    read, draw = partial(read_evaluation, stream), Draw(settings.probes)
    tests = draw_test_records(
        draw.noting(read()), settings.monitor.test_pool, header.schema.sources
    )
    return Inspector(settings, header.schema, tests, history, draw.sample(read))


def _ends_plan(stream: Stream, window: int) -> bool:
    note = stream.last_note(WINDOWS, 0) or {}
    return note.get("end", False) and note["number"] == window + 1


def _records(stream: Stream, window: int) -> Batch:
    return next(follow_plan(stream, window))[1]


def _details(manifest: Manifest, note: str) -> dict[str, object]:
    return {
        "window": manifest.window,
        "epoch": manifest.epoch,
        "end_of_window": manifest.end_of_window,
        "checksum": manifest.checksums[manifest.model_file(MODEL)],
        "note": note,
    }
