"""Each commit, broken before and after each of its steps, beside a run that was left alone."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from privdrift.cli.config import conflicts
from privdrift.cli.run_folder.opening import run_of
from privdrift.learners.external.publishing import publish
from privdrift.learners.federated.flower import engine
from privdrift.learners.federated.flower.messages import NodeMessage
from privdrift.learners.federated.flower.node import answer
from privdrift.learners.interfaces import Diverged
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL, REFERENCES
from privdrift.monitor import Monitor
from privdrift.monitor.history.history import History
from privdrift.streams.ingest import loop
from privdrift.streams.transport import wire
from privdrift.streams.transport.stream import DEAD_LETTERS, EVALUATION, RECORDS, SNAPSHOTS, WINDOWS
from support.crashes import crashing
from support.onnx_files import linear
from support.own_loop import allowed, table, tree
from support.runs import audits, numbers, run_jobs
from support.streams import with_bad_rows
from support.topics import Topic, loan

pytestmark = pytest.mark.slow

TINY = ("learner.model=support.plugins:linear", "learner.epochs=1")
PLAIN = (*TINY, "data.name=support.streams:with_bad_rows", "window.size=100", "log.partitions=2")
PLAIN += ("monitor.exposed=5", "monitor.outputs=true")
PRIVATE = (*TINY, "data.limit=60", "dp.noise=1.5", "dp.rate=0.25", "dp.steps=2", "dp.seed=1")
PRIVATE += ("dp.disjoint=false",)


def messages(run, names=(EVALUATION, RECORDS, DEAD_LETTERS, WINDOWS, SNAPSHOTS)):
    with run.connect() as stream:
        return {
            (name, partition): [m.value for m in islice(stream.follow(name, partition, 0), end)]
            for name in names
            for partition, end in stream.log.end(stream.topic(name)).items()
        }


def checksums(out):
    stores = [model_set.store(out) for model_set in (LEARNER, REFERENCES)]
    return [[store.verify(number).checksums for number in store.numbers()] for store in stores]


def twins(tmp_path, *settings):
    """Two copies of one run that has not begun, so that even their ids agree."""
    run_jobs(tmp_path / "calm", *settings, jobs=["replay"])
    for file in (tmp_path / "calm").glob("log.sqlite*"):
        file.unlink()
    return tmp_path / "calm", shutil.copytree(tmp_path / "calm", tmp_path / "shaken")


def do(out, settings, job):
    with suppress(Diverged):
        run_jobs(out, *settings, jobs=[job])


def log_of(out, *settings):
    return messages(run_of(*run_jobs(out, *settings, jobs=["replay"])))


def test_every_job_ends_with_the_same_log_snapshots_readings_and_files(tmp_path, monkeypatch):
    calm, shaken = twins(tmp_path, *PLAIN)
    run_jobs(calm, *PLAIN)
    writes = "log", "snapshot", "history", "file"
    crashes = Counter()
    for job in ("replay", "learner", "references", "monitor"):
        crashes.update(crashing(monkeypatch, partial(do, shaken, PLAIN, job), *writes))
    expected = log_of(calm, *PLAIN)
    assert log_of(shaken, *PLAIN) == expected
    assert checksums(shaken) == checksums(calm)
    assert numbers(shaken) == numbers(calm)
    for file in (calm / "exposed.csv", *calm.glob("outputs/*")):
        assert (shaken / file.relative_to(calm)).read_bytes() == file.read_bytes()
    sent = Counter(name for (name, _), values in expected.items() for _ in values)
    others = Counter({"snapshot": 2 * 2, "audit": 2, "ended": 1, ".csv": 1, ".parquet": 2})
    assert crashes >= sent + sent + others + others


def test_deleting_that_is_broken_off_changes_no_audit_and_is_finished(tmp_path, monkeypatch):
    def until_the_last_but_one(_done, _total, status=""):
        if status.startswith("snapshot 35"):
            raise Enough

    def left(out):
        with closing(sqlite3.connect(out / "log.sqlite")) as db, closing(History(out)) as history:
            log, past = db.execute("SELECT * FROM messages").fetchall(), history.audits().past
        files = {path.relative_to(out) for path in out.glob("[so]*/**/*")}
        return log, past, files, checksums(out), numbers(out)

    settings = *TINY, "data.limit=36", "window.size=3", "monitor.outputs=true", "monitor.slices=0"
    limits = "retention.snapshots=32", "retention.windows=1", "retention.audits=32"
    with pytest.raises(Enough):
        run_jobs(calm := tmp_path / "calm", *settings, progress=until_the_last_but_one)
    shaken = shutil.copytree(calm, tmp_path / "shaken")
    do(calm, settings + limits, "monitor")
    job = partial(do, shaken, settings + limits, "monitor")
    crashes = crashing(monkeypatch, job, "retention", "history")
    assert left(shaken) == left(calm)
    assert len(audits(calm)) < 36 == int(audits(calm)[-1].snapshot)
    assert set(crashes) >= {"set aside", "deleted", "forgotten", "trimmed", "audit"}


@pytest.mark.parametrize("refit", [False, True])
def test_an_own_loop_that_starts_again_makes_each_audit_once(tmp_path, monkeypatch, refit):
    def job(out):
        with Monitor(out, label="y", id="key", seed=1, refit=refit) as monitor:
            for stop in (600, 1200, 1800)[len(audits(out)) :]:
                monitor.observe(records[0 if refit else stop - 600 : stop])
                monitor.audit(tree(allowed(monitor, records[:stop]), depth=9))

    records = table(0, 1800)
    job(tmp_path / "calm")
    crashes = crashing(monkeypatch, partial(job, tmp_path / "shaken"), "ledger", "history")
    assert numbers(tmp_path / "shaken") == numbers(tmp_path / "calm")
    assert Counter(crashes) >= Counter(seen=2 * 3, audit=2 * 3)


def unsized(settings, seed):
    return replace(with_bad_rows(settings, seed), size=None)


def test_the_last_audit_has_its_probes_although_the_learner_dies_before_its_end(
    tmp_path, monkeypatch
):
    def killed(_):
        raise Enough

    settings = *TINY, f"data.name={__name__}:unsized", "references.offline=0"
    settings += "window.size=100", "probes.every=5", "probes.randomised=0"
    calm, shaken = twins(tmp_path, *settings)
    run_jobs(calm, *settings)
    with monkeypatch.context() as patch, pytest.raises(Enough):
        patch.setattr("privdrift.learners.loop._Training.end", killed)
        run_jobs(shaken, *settings)
    with monkeypatch.context() as patch, pytest.raises(Enough):
        patch.setattr("privdrift.monitor.live.announcements.Announcements.pause", killed)
        do(shaken, settings, "monitor")
    run_jobs(shaken, *settings)
    assert audits(calm)[-1].select("randomised_auc")
    assert numbers(shaken) == numbers(calm)


@pytest.mark.parametrize(
    "settings",
    [
        (*TINY, "data.limit=300", "learner.objective=support.plugins:diverging"),
        (*PRIVATE, "dp.epsilon=2.2"),
    ],
    ids=["divergence", "a spent budget"],
)
def test_an_early_end_is_marked_once_for_all_who_wait(tmp_path, monkeypatch, settings):
    ends = []
    for out in twins(tmp_path, *settings):
        do(out, settings, "replay")
        for job in ("learner", "references"):
            writes = ["log"] if out.name == "shaken" else []
            crashes = crashing(monkeypatch, partial(do, out, settings, job), *writes)
            assert (SNAPSHOTS in crashes) == bool(writes)
        do(out, settings, "monitor")
        log = log_of(out, *settings)
        # How far the plan has run ahead of a learner that ends early depends on timing.
        assert sum("end" in json.loads(note) for note in log[WINDOWS, 0]) == 1
        ends.append((log[SNAPSHOTS, 0], log[SNAPSHOTS, 1], checksums(out), numbers(out)))
    assert 0 < len(LEARNER.store(out).numbers()) < 3
    assert ends[1] == ends[0]


def test_a_mending_that_is_broken_off_is_finished(tmp_path, monkeypatch):
    settings = *TINY, "data.limit=60", "references.offline=0"
    run_jobs(tmp_path, *settings, jobs=["replay", "learner"])
    sound, log = checksums(tmp_path), log_of(tmp_path, *settings)
    for number in (2, 3):
        for file in LEARNER.store(tmp_path).manifest_file(number).parent.iterdir():
            file.write_bytes(b"")
    crashes = crashing(monkeypatch, partial(do, tmp_path, settings, "learner"), "snapshot", "file")
    assert "snapshot" in crashes
    assert (checksums(tmp_path), log_of(tmp_path, *settings)) == (sound, log)


@pytest.mark.parametrize(
    ("write", "moment", "repeats"),
    [
        ("file", "before", 0),
        ("file", "after", 1),
        ("snapshot", "before", 3),
        ("snapshot", "after", 0),
    ],
)
def test_a_pass_is_charged_again_only_if_the_ledger_had_it_and_no_snapshot_did(
    tmp_path, monkeypatch, write, moment, repeats
):
    do(tmp_path, PRIVATE, "replay")
    assert crashing(monkeypatch, partial(do, tmp_path, PRIVATE, "learner"), write, moments=[moment])
    assert LEARNER.store(tmp_path).verify(3).facts[MODEL]["steps"] == 2 * (3 + repeats)


def test_flower_nodes_that_crash_as_they_store_their_state_train_alike(tmp_path, monkeypatch):
    def exchange(to, order):
        order = NodeMessage(json.loads(json.dumps(order.head)), order.weights)
        return [1, 2], [(node, answer(shaken, node, order)) for node in to]

    settings = "federation.clients=2", "learner.model=support.federated:tiny", "data.limit=60"
    calm, shaken = tmp_path / "calm", tmp_path / "shaken"
    run_jobs(calm, *settings, jobs=["replay", "learner"])
    monkeypatch.setattr(conflicts, "check_surroundings", lambda *_: None)
    monkeypatch.setattr(engine, "Relay", lambda *_: SimpleNamespace(exchange=exchange))
    settings += ("federation.engine=flower",)
    do(shaken, settings, "replay")
    # The first round has no state before it, so the nodes crash again in a later one.
    for last in (2, 4):
        job = partial(run_jobs, shaken, *settings, jobs=["learner"])
        assert len(crashing(monkeypatch, partial(_until, job, shaken, last), "file")) >= 2 * 2
    do(shaken, settings, "learner")
    stores = LEARNER.store(shaken), LEARNER.store(calm)
    for number in range(1, 7):
        found, expected = (store.manifest(number).checksums for store in stores)
        assert found["model.safetensors"] == expected["model.safetensors"]


class Enough(BaseException):
    pass


def _until(job, out, number):
    def look(*_):
        if number in LEARNER.store(out).numbers():
            raise Enough

    with suppress(Enough):
        job(progress=look)


@pytest.mark.parametrize("example", ["own_topic", "own_trainer"])
def test_an_ingest_sends_each_record_letter_and_copy_once(kafka, tmp_path, monkeypatch, example):
    def made(topic):
        log = messages(topic.run, (RECORDS, DEAD_LETTERS))
        wire_messages = [
            wire.decode(v, "") for (name, _), vs in log.items() if name == RECORDS for v in vs
        ]
        records = [(p.sequence, p.kind, p.batch and list(p.batch.id)) for p in wire_messages]
        received = [json.loads(value)["content"] for value in log[DEAD_LETTERS, 0]]
        copies = topic.read(topic.gated)[0] if example == "own_trainer" else []
        return records, received, [message.value for message in copies], topic.progress()

    monkeypatch.setattr(loop, "_STEP", 40)
    calm, shaken = (Topic(kafka, tmp_path / name, 1) for name in ("calm", "shaken"))
    for topic in (calm, shaken):
        topic.write([b"{bad" if n == 50 else loan(n) for n in range(80)])
        topic.open(example, *["log.partitions=2"] * (example == "own_topic"))
    calm.do("replay")
    crashes = crashing(monkeypatch, partial(shaken.do, "replay"), "log", "gate", "journal", "file")
    assert made(shaken) == made(calm)
    assert {".json", EVALUATION, "journal", RECORDS, DEAD_LETTERS, "sent"} <= set(crashes)
    assert ("gated" in crashes) == (example == "own_trainer")


def test_a_publish_that_is_repeated_after_a_crash_makes_one_snapshot(kafka, tmp_path, monkeypatch):
    topic, model = Topic(kafka, tmp_path, 1), tmp_path / "model.onnx"
    topic.write([loan(n) for n in range(200)])
    topic.open("own_trainer")
    topic.do("replay")
    model.write_bytes(linear(np.array([[0.001, 0], [0, 0.02], [0, 0]])).SerializeToString())
    offer = partial(publish, topic.run, topic.config.trainer, model, {0: 100}, None)
    crashes = crashing(monkeypatch, offer, "snapshot", "log", moments=["before"])
    assert offer().number == 1  # as after a crash that hid the answer
    topic.do("monitor")
    assert crashes == ["snapshot", SNAPSHOTS]
    assert LEARNER.store(topic.out).numbers() == [1]
    assert {reading[0] for reading in numbers(topic.out)} == {"1"}
