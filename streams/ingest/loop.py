"""Takes the replayer's place for a topic of the user's own, and runs the gate if there is one."""

import json
import logging
import math
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..batch import Batch, Rejected
from ..columns.layout import Layout
from ..columns.limits import MAX_CLASSES
from ..dataset import DataSettings
from ..errors import InputError
from ..late import marked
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
from .decoder import Decoder
from .gate import Gate
from .infer_layout import layout_of
from .journal import Journal
from .json_messages import Fields
from .label_join import joined_records, split_off_labels, take_labels, take_records
from .layout_file import store_layout, stored_layout
from .outbox import Outbox
from .reader import Record, TopicReader
from .sampling import check_labels, sample_with_labels
from .settings import LabelSettings, RegistryDown, RegistrySettings
from .status import Status
from .trainer_windows import SOURCE
from .triage import Triaged, sort_messages
from .waiting import WAITS, WaitCounts, waits_sentence

_log = logging.getLogger(__name__)
_STEP = 2000
"""Most messages in one commit."""
_STEP_CELLS = 2_000_000
_PAUSE = 0.2
_NO_REGISTRY, _NO_LABELS = RegistrySettings.model_validate({}), LabelSettings.model_validate({})


def check_topic(
    settings: LogSettings,
    data: DataSettings,
    gated: str | None,
    registry: RegistrySettings,
    labels: LabelSettings,
) -> None:
    """Find what can be found without waiting, before there is a run folder to pin a slip."""
    with (
        closing(KafkaLog(settings)) as log,
        closing(Decoder(data, registry, labels, None)) as decoder,
    ):
        with suppress(RegistryDown):
            if (rows := sample_with_labels(log, data, labels, decoder, None)) is not None:
                layout = layout_of(rows, data, as_stated=gated is not None)
                if labels.topic not in (None, data.topic):
                    check_labels(log, labels, decoder, layout, _slots(layout, data))
        if gated is not None and log.partitions(gated) and any(log.end(gated).values()):
            raise InputError(
                f"topic {gated!r} already has messages, which may be this run's holdouts. Name a "
                "new topic as trainer.topic, or resume its run with --out."
            )


def ingest(
    run: Run,
    stream: Stream,
    data: DataSettings,
    gated: str | None,
    progress: Progress = silent,
    registry: RegistrySettings = _NO_REGISTRY,
    labels: LabelSettings = _NO_LABELS,
) -> None:
    """Read `data.topic` into the run's records topic, and copy it to `gated` without holdouts."""
    status = Status(stream, str(data.topic), labels)
    with (
        closing(KafkaLog(run.log, known=True)) as log,
        closing(Journal(run.folder.path)) as journal,
        closing(Decoder(data, registry, labels, stream.cancelled, status.waiting)) as decoder,
    ):
        log.heed(stream.cancelled)
        if (layout := stored_layout(run.folder.path)) is None:
            if labels.topic is not None:
                _note_the_start(log, journal, str(data.topic))
            rows = sample_with_labels(log, data, labels, decoder, stream.cancelled, status.sampling)
            layout = _survey(run, rows or [], data, gated)
        job = _Ingest(run, stream, journal, decoder, status, data, labels, layout)
        try:
            if job.state.ended:
                _log.info("This run has ended. Newer records need a new run.")
            else:
                gate = gated and Gate(log, job.topic, gated, run.folder.id, job.state.gated)
                # The learner and the monitor read a window only once it has closed.
                kept = math.inf if gate else log.retention(stream.topic(RECORDS))
                seconds = min(run.window.seconds or math.inf, kept / 4)
                job.follow(log, gate or None, seconds, progress)
        finally:
            journal.close()  # A step that was cut short would hold the file's lock.
            log_counts(run.folder.path, job.topic)


def log_counts(folder: Path, topic: str) -> None:
    """Say what became of every message up to the last commit."""
    with closing(Journal(folder)) as journal:
        state, waits = journal.state(), journal.waits()
    lost = f" {state.expired:,} offsets expired unread." if state.expired else ""
    _log.info("%s%s", state.account.sentence(topic), lost)
    if waits:
        _log.info("%s", waits_sentence(waits))


def _survey(run: Run, rows: list[Fields], data: DataSettings, gated: str | None) -> Layout:
    layout = layout_of(rows, data, as_stated=gated is not None)
    for sentence in layout.sentences():
        _log.info("%s", sentence)
    for sentence in layout.warnings:
        _log.warning("%s", sentence)
    store_layout(run.folder.path, layout)
    return layout


def _note_the_start(log: KafkaLog, journal: Journal, topic: str) -> None:
    """Labels may take longer than the broker keeps records, and those that expire must count."""
    if not (state := journal.state()).position:
        reader = TopicReader(log, topic, {})
        journal.commit(replace(state, position=reader.position, topic=reader.identity), [], [])


def _slots(layout: Layout, data: DataSettings) -> int:
    spare = 0 if data.classes else data.spare_classes
    return max(2, min(len(layout.classes) + spare, MAX_CLASSES))


def _header(stream: Stream, layout: Layout, data: DataSettings) -> StreamHeader:
    topic = stream.topic(EVALUATION)
    if stream.last(EVALUATION, 0) is None:
        schema = layout.schema(_slots(layout, data))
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
        decoder: Decoder,
        status: Status,
        data: DataSettings,
        labels: LabelSettings,
        layout: Layout,
    ) -> None:
        self._run, self._stream, self._journal, self._data = run, stream, journal, data
        self._decoder, self._labels = decoder, labels
        self._layout, self._header = layout, _header(stream, layout, data)
        self._slots = len(self._header.schema.classes)
        self.topic, self.state = str(data.topic), journal.state()
        self._outbox, self._status = Outbox(stream, journal), status
        self._waits, self._caught_up = journal.waits(), False
        self.state.opened = self.state.opened or time.time()

    def follow(self, log: KafkaLog, gate: Gate | None, seconds: float, progress: Progress) -> None:
        """A window stays open for at most so many `seconds`."""
        state, readers = self.state, self._readers(log)
        most = max(1, min(_STEP, _STEP_CELLS // len(self._layout.features)))
        expired = state.expired
        while not all(reader.finished for reader in readers):
            for reader in readers:
                # Backlogs are read in step, or one side would expire before the other is reached.
                if any(not other.caught_up and other.clock < reader.clock for other in readers):
                    continue
                position = state.position if reader is readers[0] else state.label_position
                messages = reader.read(most)
                if messages or reader.position != position:
                    position.update(reader.position)
                    state.expired = expired + sum(each.expired for each in readers)
                    self._step(messages, gate, of_labels=reader is not readers[0])
                    progress(state.account.records, None, f"{state.account.dead:,} bad")
            if caught_up := all(reader.caught_up for reader in readers):
                self._caught_up = True
                if not any(reader.held_back for reader in readers):
                    self._expire()
            self._close_if_due(seconds)
            self._tell()
            # Pausing lets a trickle gather, where it would otherwise cost a commit a record.
            waits = caught_up and not all(reader.finished for reader in readers)
            if self._stream.cancelled.wait(_PAUSE if waits else 0):
                raise Cancelled
        # The whole run decides, or a night whose only new message is bad would fail.
        if (account := state.account).dead > account.records + account.repeated + account.labels:
            self._outbox.letters.check()
        if gate is None:
            state.ended = True
            self._commit([WireMessage("end", 0)] * self._stream.partitions)

    def _readers(self, log: KafkaLog) -> list[TopicReader]:
        state, other = self.state, self._labels.topic
        readers = [TopicReader(log, self.topic, state.position, identity=state.topic)]
        state.topic = readers[0].identity
        if other is not None and other != self.topic:
            readers += [TopicReader(log, other, state.label_position, identity=state.label_topic)]
            state.label_topic = readers[1].identity
        for reader in readers if self._data.stop_at_end else ():
            reader.stop_at_the_end()
        return readers

    def _step(self, originals: list[Record], gate: Gate | None, *, of_labels: bool) -> None:
        state, account, before = self.state, self.state.account, self._layout
        messages, letters = self._decoder.decode(originals)
        account.tombstones += sum(message.value is None for message in messages)
        messages, labels = [message for message in messages if message.value is not None], []
        if of_labels:
            messages, labels = [], messages
        elif self._labels.topic == self.topic:
            messages, labels = split_off_labels(messages, before)
        found = sort_messages(messages, before, self._slots, self._run.holdout)
        self._layout, sound = found.layout, len(found.sources) + len(labels)
        letters += found.letters
        batches = [self._admit(found, found.batch, gate is not None)] if found.batch else []
        fields = {}
        if self._labels.topic is not None:
            late, refused, fields[WAITS] = self._join(labels)
            batches = [marked(batch, False) for batch in batches] + late
            letters, sound = letters + refused, sound - len(refused)
        # 1. Name new classes, so that the monitor never meets one that it cannot name.
        if self._layout != before:
            store_layout(self._run.folder.path, self._layout)
        # 2. Copy. After a crash these messages are read again, and get the same roles.
        if gate is not None:
            gate.match(len(state.position))
            allowed = {(record.partition, record.offset) for record in found.trainable}
            gate.copy([r for r in originals if (r.partition, r.offset) in allowed])
            state.gated = gate.ends
        wire_messages = self._messages(Batch.concat(batches), fields) if batches else []
        if gate is not None:
            last = wire_messages.pop() if wire_messages else WireMessage("mark", 0)
            wire_messages.append(replace(last, fields={"position": state.position}))
        account.dead += len(letters)
        state.bad_labels += len(letters) if of_labels else 0
        self._commit(wire_messages, letters, sound)

    def _admit(self, found: Triaged, batch: Batch, gated: bool) -> Batch:
        """Count the records, and return those that go on."""
        account = self.state.account
        new, labelled = self._journal.first_deliveries(batch), batch.labelled
        account.repeated += int((~new).sum())
        if self._labels.topic is not None:
            with self._journal.waiting() as room:
                due = take_records(room, found, new, labelled)
            account.labels += int(due.sum())
            account.waiting += int((new & ~labelled).sum())
            new &= ~due
        else:
            account.unlabelled += int((new & ~labelled).sum())
        account.trainable += int((new & labelled & ~found.held_out).sum())
        account.held_out += int((new & labelled & found.held_out).sum())
        if gated:
            sources = np.array([f"{r.partition}:{r.offset}" for r in found.sources], object)
            batch = replace(batch, attributes={**batch.attributes, SOURCE: sources})
        return batch[new]

    def _join(self, labels: list[Record]) -> tuple[list[Batch], list[Rejected], WaitCounts]:
        """The records that now have their labels, the bad labels, and what still waits."""
        account = self.state.account
        with self._journal.waiting() as room:
            bad, self._layout = take_labels(room, labels, self._layout, self._slots, self._labels)
            late = joined_records(room, self._layout)
            room.expire(self._labels, by_age=False)
            waits = room.waits()
        account.labels += len(labels) - len(bad)
        account.waiting -= len(late) if late else 0
        self._count_expired(waits)
        if late is None:
            return [], bad, waits
        self._journal.first_deliveries(late)  # in case it is sent again, whole
        held_out = int(self._run.holdout.roles(late).holdout.sum())
        account.held_out += held_out
        account.trainable += len(late) - held_out
        return [marked(late, True)], bad, waits

    def _expire(self) -> None:
        """Only once the topics are read, so that a label that came in time is never too late."""
        if self._labels.topic is not None:
            with self._journal.waiting() as room:
                changed, waits = room.expire(self._labels, by_age=True), room.waits()
            if self._count_expired(waits) or changed:
                self._commit([])

    def _count_expired(self, waits: WaitCounts) -> int:
        """Also those that were erased while the run was stopped."""
        account, self._waits = self.state.account, waits
        gone = account.waiting - int(waits["waiting_record"])
        account.waiting, account.unlabelled = account.waiting - gone, account.unlabelled + gone
        return gone

    def _messages(self, batch: Batch, fields: dict[str, WaitCounts]) -> list[WireMessage]:
        if not len(batch):
            return []
        state, size = self.state, self._run.window.size
        if not state.unclosed or state.unclosed + len(batch) >= size:
            state.opened = time.time()
        state.unclosed = (state.unclosed + len(batch)) % size
        room = self._header.message_bytes - len(json.dumps([state.position, fields]))
        return [replace(message, fields=fields) for message in cut_to_size(batch, room, None)]

    def _close_if_due(self, seconds: float) -> None:
        if self.state.unclosed and time.time() - self.state.opened >= seconds:
            self.state.unclosed = 0
            self._commit([WireMessage("mark", 0)])

    def _tell(self) -> None:
        self._status.tell(self.state, self._waits, caught_up=self._caught_up)

    def _commit(
        self, messages: list[WireMessage], letters: list[Rejected] | None = None, sound: int = 0
    ) -> None:
        numbered = enumerate(messages, self.state.sequence)
        values = [wire.encode(replace(message, sequence=number)) for number, message in numbered]
        self.state.sequence += len(messages)
        # 3. Commit the position with all that it gave rise to.
        self._journal.commit(self.state, values, letters or ())
        self._tell()
        # 4. Send. After a crash before or during this, the restart sends the rest.
        self._outbox.send(sound)
