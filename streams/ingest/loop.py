"""Takes the replayer's place for a topic of the user's own, and runs the gate if there is one."""

import json
import logging
import math
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..batch import UNLABELLED, Batch, Rejected
from ..columns.layout import Layout
from ..columns.limits import MAX_CLASSES
from ..dataset import DataSettings
from ..errors import InputError
from ..log.interface import Cancelled
from ..log.kafka.log import KafkaLog
from ..log.settings import LogSettings
from ..progress import Progress, silent
from ..run.run import Run
from ..transport import wire
from ..transport.chunking import cut_to_size
from ..transport.evaluation import StreamHeader, read_header
from ..transport.replay import last_message, message_bytes
from ..transport.stream import EVALUATION, RECORDS, Stream
from ..transport.wire import WireMessage
from .gate import Gate
from .infer_layout import layout_of, sample_topic
from .journal import Journal
from .layout_file import store_layout, stored_layout
from .outbox import Outbox
from .reader import Record, TopicReader
from .trainer_windows import SOURCE
from .triage import sort_messages

_log = logging.getLogger(__name__)
_STEP = 2000
"""Most messages in one commit."""
_STEP_CELLS = 2_000_000
_PAUSE = 0.2


def check_topic(settings: LogSettings, data: DataSettings, gated: str | None) -> None:
    """Find what can be found without waiting, before there is a run folder to pin a slip."""
    with closing(KafkaLog(settings)) as log:
        if (rows := sample_topic(log, data, None)) is not None:
            layout_of(rows, data, as_stated=gated is not None)
        if gated is not None and log.partitions(gated) and any(log.end(gated).values()):
            raise InputError(
                f"topic {gated!r} already has messages, which may be this run's holdouts. Name a "
                "new topic as trainer.topic, or resume its run with --out."
            )


def ingest(
    run: Run, stream: Stream, data: DataSettings, gated: str | None, progress: Progress = silent
) -> None:
    """Read `data.topic` into the run's records topic, and copy it to `gated` without holdouts."""
    with (
        closing(KafkaLog(run.log, known=True)) as log,
        closing(Journal(run.folder.path)) as journal,
    ):
        log.heed(stream.cancelled)
        layout = stored_layout(run.folder.path) or _survey(run, stream, log, data, gated)
        job = _Ingest(run, stream, journal, data, layout, _header(stream, layout, data))
        try:
            if job.state.ended:
                _log.info("This run has ended. Newer records need a new run.")
            else:
                gate = gated and Gate(log, job.topic, gated, run.folder.id, job.state.gated)
                reader = TopicReader(log, job.topic, job.state.position, identity=job.state.topic)
                # The learner and the monitor read a window only once it has closed.
                kept = math.inf if gate else log.retention(stream.topic(RECORDS))
                seconds = min(run.window.seconds or math.inf, kept / 4)
                job.follow(reader, gate or None, seconds, progress)
        finally:
            log_counts(run.folder.path, job.topic)


def log_counts(folder: Path, topic: str) -> None:
    """Say what became of every message up to the last commit."""
    with closing(Journal(folder)) as journal:
        state = journal.state()
    lost = f" {state.expired:,} offsets expired unread." if state.expired else ""
    _log.info("%s%s", state.account.sentence(topic), lost)


def _survey(
    run: Run, stream: Stream, log: KafkaLog, data: DataSettings, gated: str | None
) -> Layout:
    rows = sample_topic(log, data, stream.cancelled)
    layout = layout_of(rows or [], data, as_stated=gated is not None)
    for sentence in layout.sentences():
        _log.info("%s", sentence)
    for sentence in layout.warnings:
        _log.warning("%s", sentence)
    store_layout(run.folder.path, layout)
    return layout


def _header(stream: Stream, layout: Layout, data: DataSettings) -> StreamHeader:
    topic = stream.topic(EVALUATION)
    if stream.last(EVALUATION, 0) is None:
        slots = len(layout.classes) + (0 if data.classes else data.spare_classes)
        schema = layout.schema(max(2, min(slots, MAX_CLASSES)))
        size = message_bytes(stream, schema)
        fields = StreamHeader(stream.run, schema, None, "", size, None).fields()
        stream.log.append(topic, 0, wire.encode(WireMessage("header", 0, fields=fields)))
    header = read_header(stream)
    last = last_message(stream, EVALUATION, 0)
    if last is None or last.kind != "end":
        stream.log.append(topic, 0, wire.encode(WireMessage("end", 1)))
    return header


class _Ingest:
    def __init__(
        self,
        run: Run,
        stream: Stream,
        journal: Journal,
        data: DataSettings,
        layout: Layout,
        header: StreamHeader,
    ) -> None:
        self._run, self._stream, self._journal, self._data = run, stream, journal, data
        self._layout, self._header = layout, header
        self.topic, self.state = str(data.topic), journal.state()
        self._outbox = Outbox(stream, journal)
        self.state.opened = self.state.opened or time.time()

    def follow(
        self, reader: TopicReader, gate: Gate | None, seconds: float, progress: Progress
    ) -> None:
        """A window stays open for at most so many `seconds`."""
        self.state.topic = reader.identity
        if self._data.stop_at_end:
            reader.stop_at_the_end()
        most = max(1, min(_STEP, _STEP_CELLS // len(self._layout.features)))
        expired = self.state.expired
        while not reader.finished:
            messages = reader.read(most)
            if messages or reader.position != self.state.position:
                self.state.position, self.state.expired = reader.position, expired + reader.expired
                self._step(messages, gate)
                progress(self.state.account.records, None, f"{self.state.account.dead:,} bad")
            self._close_if_due(seconds)
            # Pausing lets a trickle gather, where it would otherwise cost a commit a record.
            if self._stream.cancelled.wait(
                _PAUSE if reader.caught_up and not reader.finished else 0
            ):
                raise Cancelled
        # The whole run decides, or a night whose only new message is bad would fail.
        if (account := self.state.account).dead > account.records + account.repeated:
            self._outbox.letters.check()
        if gate is None:
            self.state.ended = True
            self._commit([WireMessage("end", 0)] * self._stream.partitions)

    def _step(self, messages: list[Record], gate: Gate | None) -> None:
        state, account = self.state, self.state.account
        slots = len(self._header.schema.classes)
        found = sort_messages(messages, self._layout, slots, self._run.holdout)
        # 1. Name new classes, so that the monitor never meets one that it cannot name.
        if found.layout != self._layout:
            self._layout = found.layout
            store_layout(self._run.folder.path, found.layout)
        # 2. Copy. After a crash these messages are read again, and get the same roles.
        if gate is not None:
            gate.match(len(state.position))
            gate.copy(found.trainable)
            state.gated = gate.ends
        wire_messages: list[WireMessage] = []
        if (batch := found.batch) is not None:
            new, labelled = self._journal.first_deliveries(batch), batch.y != UNLABELLED
            account.trainable += int((new & labelled & ~found.held_out).sum())
            account.held_out += int((new & labelled & found.held_out).sum())
            account.unlabelled += int((new & ~labelled).sum())
            account.repeated += int((~new).sum())
            if gate is not None:
                sources = np.array([f"{r.partition}:{r.offset}" for r in found.sources], object)
                batch = replace(batch, attributes={**batch.attributes, SOURCE: sources})
            wire_messages = self._messages(batch[new])
        if gate is not None:
            last = wire_messages.pop() if wire_messages else WireMessage("mark", 0)
            wire_messages.append(replace(last, fields={"position": state.position}))
        account.dead += len(found.letters)
        account.tombstones += found.tombstones
        self._commit(wire_messages, found.letters, len(found.sources))

    def _messages(self, batch: Batch) -> list[WireMessage]:
        if not len(batch):
            return []
        state, size = self.state, self._run.window.size
        if not state.unclosed or state.unclosed + len(batch) >= size:
            state.opened = time.time()
        state.unclosed = (state.unclosed + len(batch)) % size
        room = self._header.message_bytes - len(json.dumps(state.position))
        return list(cut_to_size(batch, room, None))

    def _close_if_due(self, seconds: float) -> None:
        if self.state.unclosed and time.time() - self.state.opened >= seconds:
            self.state.unclosed = 0
            self._commit([WireMessage("mark", 0)])

    def _commit(
        self, messages: list[WireMessage], letters: list[Rejected] | None = None, sound: int = 0
    ) -> None:
        numbered = enumerate(messages, self.state.sequence)
        values = [wire.encode(replace(message, sequence=number)) for number, message in numbered]
        self.state.sequence += len(messages)
        # 3. Commit the position with all that it gave rise to.
        self._journal.commit(self.state, values, letters or ())
        # 4. Send. After a crash before or during this, the restart sends the rest.
        self._outbox.send(sound)
