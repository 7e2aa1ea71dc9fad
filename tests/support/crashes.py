"""Crashes just before and just after every write that lasts, each of them once."""

import json
import os
import shutil
from pathlib import Path

from privdrift.learners.snapshots.store import SnapshotStore
from privdrift.monitor.api.record_store import RecordStore
from privdrift.monitor.history.history import History
from privdrift.streams.ingest.journal import Journal
from privdrift.streams.ingest.status import STATUS
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.sqlite import SqliteLog


class Crash(BaseException):
    """No handler of ours takes it for a fault that it could deal with."""


def _message(log, topic, partition, value):
    if topic.endswith(STATUS):  # each start tells its status anew, so offsets would never repeat
        return STATUS, {key: json.loads(value).get(key) for key in ("positions", "ended")}
    return topic.rpartition(".")[2], partition, log.end(topic)[partition]


def _copies(log, topic, messages):
    return "gated", *((m.partition, m.value) for m in messages[:1])


WRITES = {
    "log": [(SqliteLog, "append", _message), (KafkaLog, "append", _message)],
    "gate": [(KafkaLog, "append_all", _copies)],
    "snapshot": [(SnapshotStore, "write", lambda _, manifest, *__: ("snapshot", manifest.number))],
    "file": [(os, "replace", lambda _, target, **__: (Path(target).suffix, str(target)))],
    "history": [
        (History, "commit", lambda _, findings, *__, **___: ("audit", findings.snapshot)),
        (History, "mark_ended", lambda _: ("ended",)),
    ],
    "journal": [
        (Journal, "commit", lambda _, state, *__: ("journal", state.sequence)),
        (Journal, "mark_sent", lambda journal: ("sent", journal.state().sequence)),
    ],
    "retention": [
        (os, "rename", lambda folder, _: ("set aside", str(folder))),
        (shutil, "rmtree", lambda folder, **_: ("deleted", str(folder))),
        (History, "forget", lambda _, __, ___, limit: ("forgotten", limit)),
        (SqliteLog, "trim", lambda _, topic, position: ("trimmed", topic, str(position))),
    ],
    "ledger": [
        (RecordStore, "see", lambda _, __, ___, arrival: ("seen", arrival)),
        (RecordStore, "replace", lambda store, _: ("thinned", store.get("handovers"))),
    ],
}
"""Each write, with a function that tells it from the others, and first names its kind."""


def crashing(monkeypatch, job, *writes, moments=("before", "after")):
    """Start `job` again until it ends. Returns the kind of write at each crash."""
    met = []

    def meet(moment, write):
        if moment in moments and (moment, write) not in met:
            met.append((moment, write))
            raise Crash

    def broken(original, identify):
        def write(*arguments, **options):
            meet("before", identity := identify(*arguments, **options))
            result = original(*arguments, **options)
            meet("after", identity)
            return result

        return write

    with monkeypatch.context() as patch:
        for owner, name, identify in (each for write in writes for each in WRITES[write]):
            patch.setattr(owner, name, broken(getattr(owner, name), identify))
        while len(met) < 200:
            try:
                job()
                return [write[0] for _, write in met]
            except Crash:
                continue
    raise AssertionError(f"the job never gets to its end: {met[-4:]}")
