import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict

import numpy as np
import pytest
from kafka import TopicPartition, codec
from kafka.admin import ConfigResource

from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.learners.snapshots.signing import load_signed
from privdrift.streams import Batch, InputError, RunError
from privdrift.streams.ingest import loop as ingest
from privdrift.streams.ingest import reader
from privdrift.streams.ingest.journal import Journal
from privdrift.streams.ingest.layout_file import stored_layout
from privdrift.streams.log.interface import Cancelled
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.transport.dead_letters import read_dead_letters
from privdrift.streams.transport.planner import lead_plan
from support.runs import audits, privdrift, sets, start
from support.topics import Topic, encoded, loan, role

BAD = {
    b"{not json": "not JSON",
    b"[1, 2]": "not a JSON object",
    b"\xff\xfe\x00 avro": "not UTF-8",
    b"[" * 100_000: "nested deeper than 32",
    b'{"loan": 1, "loan": 2}': "appears twice",
    encoded(loan(9001, amount="much")): "'amount' is not a number",
    encoded(loan(9002, amount=float("inf"))): "'amount' is infinite",
    encoded(loan(9003, amount={"pounds": 3})): "'amount' is not a number",
    encoded(loan(9004, customer={"age": 30})): "the group 'customer.id' is missing",
    encoded(loan(9005, loan="9" * 2000)): "longer than the limit",
}


@pytest.fixture
def topic(kafka, tmp_path):
    return Topic(kafka, tmp_path)


def windows(topic):
    with topic.run.connect() as stream:
        return [records for _, records in lead_plan(stream, topic.run.window, 1)]


def ids(topic):
    return sorted(map(int, Batch.concat(windows(topic)).id))


def letters(topic):
    with topic.run.connect() as stream:
        return list(read_dead_letters(stream))


@contextmanager
def following(topic):
    """An ingest without an end, on a thread."""
    cancelled = threading.Event()

    def work():
        with topic.run.connect(cancelled) as stream:
            ingest.ingest(topic.run, stream, topic.config.data, topic.config.trainer.topic)

    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(work)
        try:
            yield job
        finally:
            cancelled.set()
        with pytest.raises(Cancelled):
            job.result()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_records_from_kcat_are_learned_audited_and_accounted_for(topic):
    labelled = [loan(n) for n in range(1500)] + [
        loan(n, outcome="fraud") for n in range(1500, 1800)
    ]
    unlabelled = [loan(n, outcome=None) for n in range(2000, 2020)]
    topic.kcat([*labelled[:1500:3], *BAD], 0)
    topic.kcat([*labelled[1:1500:3], *unlabelled], 1, "-z", "gzip")
    topic.kcat([*labelled[2:1500:3], *labelled[:40], *labelled[1500:]], 2)
    topic.kcat([b"c-5:"], 0, "-K", ":", "-Z")
    choices = "learner.model=river.naive_bayes", "references.offline=0", "window.size=910"
    file, overrides = topic.settings("own_topic", *choices)

    result = privdrift("run", file, *sets(*overrides))

    assert result.returncode == 0, result.stderr
    roles = Counter(role(record["customer"]["id"]) for record in labelled)
    assert (
        f"1,871 messages read: {1800 - roles['holdout']:,} to learn from, {roles['holdout']} held "
        "out, 20 unlabelled, 40 repeated, 10 dead letters, 1 tombstones."
    ) in result.stderr
    assert "Records that could not be used: 10." in result.stdout
    topic.open("own_topic", *choices)
    assert ids(topic) == [*range(1800), *range(2000, 2020)]
    for offset, (letter, (value, reason)) in enumerate(
        zip(letters(topic), BAD.items(), strict=True), 500
    ):
        assert letter["place"] == f"offset {offset} of partition 0 of topic {topic.name}"
        assert reason in letter["reason"]
        assert letter["content"] == value[:10_000].decode(errors="backslashreplace")
    last = audits(topic.out)[-1]
    for side in ("member", "holdout"):
        assert last.one("audit_records", cohort="all", role=side).value == roles[side]
    assert last.one("bad_records").value == 10
    store = LEARNER.store(topic.out)
    signed = store.read(store.manifest(int(last.snapshot)), "model.pickle")
    learned = load_signed(signed, topic.folder.signing_key)._gaussian.class_counts
    names = stored_layout(topic.out).classes
    assert {names[label]: count for label, count in learned.items()} == Counter(
        record["outcome"] for record in labelled if role(record["customer"]["id"]) != "holdout"
    )
    classes = {r.labels["class"] for r in last.readings if r.metric == "mia_class_auc"}
    assert classes == {"repaid", "late", "fraud"}


def test_a_killed_ingest_neither_loses_nor_repeats(topic):
    records = [b"{bad" if n % 100 == 99 else loan(n) for n in range(4500)]
    topic.write(records)
    topic.open("own_topic", "log.partitions=2")
    file, overrides = topic.settings("own_topic", "log.partitions=2", "data.stop_at_end=false")
    with start("replay", file, *sets(*overrides)) as process:
        try:
            wait_for(lambda: topic.state().sequence)
        finally:
            process.kill()
    topic.write([loan(0), loan(4500)])
    topic.do("replay")
    assert ids(topic) == [n for n in range(4501) if n % 100 != 99]
    assert len({letter["place"] for letter in letters(topic)}) == len(letters(topic)) == 45
    assert sum(asdict(topic.state().account).values()) == 4502
    assert topic.state().account.repeated == 1


class Crash(BaseException):
    pass


def test_a_crash_at_any_step_of_the_gate_changes_nothing(topic, monkeypatch):
    sound = [loan(n) for n in range(600)]
    known = [loan(n, amount="much") for n in range(600, 620)]
    nameless = [b"{bad", None, loan(620, loan=None, amount="much")]
    topic.write([*sound[:300], *known, *nameless, *sound[300:]])
    topic.open("own_trainer")
    monkeypatch.setattr(ingest, "_STEP", 100)
    steps = [(KafkaLog, "append_all", 2), (Journal, "commit", 2), (KafkaLog, "append", 5)]
    for owner, name, survived in [*steps, (Journal, "mark_sent", 2)]:
        calls, original = [], getattr(owner, name)

        def dying(*arguments, calls=calls, original=original, survived=survived):
            calls.append(original(*arguments))
            if len(calls) == survived:
                raise Crash
            return calls[-1]

        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(owner, name, dying)
            topic.do("replay")
    topic.do("replay")

    allowed = {encoded(r) for r in sound + known if role(r["loan"]) != "holdout"}
    for originals, copies in zip(topic.read(topic.name), topic.read(topic.gated), strict=True):
        mark = topic.folder.id
        assert [(m.key, m.value, m.timestamp, m.headers) for m in copies] == [
            (
                *(m.key, m.value, m.timestamp),
                [*m.headers, ("privdrift-source", f"{mark}:{m.offset}".encode())],
            )
            for m in originals
            if m.value in allowed
        ]
    account = topic.state().account
    assert (account.records, account.repeated, account.dead, account.tombstones) == (600, 0, 22, 1)
    (stored,) = topic.read(f"privdrift-{topic.folder.id}.dead-letters")
    assert len({json.loads(m.value)["place"] for m in stored}) == len(stored) == 22
    (messages,) = topic.read(f"privdrift-{topic.folder.id}.records")
    assert len(messages) == topic.state().sequence


def test_only_committed_unexpired_messages_are_read(topic):
    with closing(topic.producer(transactional_id=topic.name)) as producer:
        producer.init_transactions()
        for first in (0, 30, 60, 90):
            producer.begin_transaction()
            for n in range(first, first + 30):
                producer.send(topic.name, encoded(loan(n)), partition=n % 2)
            producer.flush()
            producer.abort_transaction() if first in (30, 90) else producer.commit_transaction()
    topic.write([loan(n) for n in range(200, 210)], partition=2)
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 2): 6})
    topic.open("own_topic")
    topic.do("replay")
    assert ids(topic) == [*range(30), *range(60, 90), *range(206, 210)]


def test_the_gate_goes_on_past_expired_messages_and_into_new_partitions(topic, caplog):
    topic.write([loan(n) for n in range(90)])
    topic.open("own_trainer")
    topic.do("replay")
    topic.write([loan(n) for n in range(100, 110)], partition=0)
    with topic.admin() as admin:
        admin.delete_records({TopicPartition(topic.name, 0): 37})
    topic.open("own_trainer", "data.stop_at_end=false")
    with following(topic) as job:
        wait_for(lambda: job.done() or topic.state().account.records == 93)
        with closing(KafkaLog(topic.config.log)) as log:
            log.grow(topic.name, 4)
        topic.write([loan(n) for n in range(200, 220)], partition=3)
        wait_for(lambda: job.done() or topic.state().account.records == 113)
    assert topic.state().expired == 7
    assert "7 offsets of partition 0" in caplog.text
    copied = [json.loads(m.value)["loan"] for m in topic.read(topic.gated)[3]]
    assert copied == [n for n in range(200, 220) if role(n) != "holdout"]


def test_a_topic_that_was_made_anew_is_refused(topic):
    topic.write([loan(n) for n in range(30)])
    topic.open("own_trainer")
    topic.do("replay")
    state = topic.state()
    state.position[1] = 11
    with closing(Journal(topic.out)) as journal:
        journal.commit(state, [], [])
    with pytest.raises(RunError, match=r"partition 1 .* ends before offset 11"):
        topic.do("replay")


@pytest.mark.parametrize("name", ["lz4", "snappy", "zstd"])
def test_a_codec_is_read_if_installed_and_else_named(topic, name):
    topic.kcat([loan(n) for n in range(50)], 0, "-z", name)
    topic.open("own_topic")
    if getattr(codec, f"has_{name}")():
        topic.do("replay")
        assert ids(topic) == list(range(50))
    else:
        with pytest.raises(InputError, match=f"{name} compression.*pip install"):
            topic.do("replay")


def test_windows_close_by_count_or_by_time_and_not_by_cohort(topic):
    topic.write([loan(n, site="ABCD"[n % 4]) for n in range(130)])
    choices = "data.cohort=site", "window.size=100", "window.seconds=1.5", "data.sample=50"
    topic.open("own_topic", *choices, "data.stop_at_end=false")
    with following(topic), topic.run.connect() as stream:
        plan = lead_plan(stream, topic.run.window, 1)
        first, second = next(plan)[1], next(plan)[1]
        topic.write([loan(130, site="A")])
        third = next(plan)[1]
    assert [len(first), len(second), len(third)] == [100, 30, 1]
    assert set(first.cohort) == set("ABCD")


def test_a_backlog_is_merged_by_time(topic):
    with closing(topic.producer()) as producer:
        now = int(time.time() * 1000)
        for n in sorted(range(3000), key=lambda n: n % 3):
            record = encoded(loan(n, note="x" * 2000))  # several fetches for each partition
            producer.send(topic.name, record, partition=n % 3, timestamp_ms=now + n)
        producer.flush()
    topic.open("own_topic")
    topic.do("replay")
    assert Batch.concat(windows(topic)).id.tolist() == list(map(str, range(3000)))


def test_late_labels_use_up_the_spare_outputs_and_slips_add_nothing(kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1, **{"max.message.bytes": "8000000"})
    slips = [loan(100, outcome="typo", amount="much"), loan(101, stray=1)]
    late = [loan(102, outcome="fraud"), loan(103, outcome="lost"), loan(104, note="x" * 5_000_000)]
    topic.write([*slips, *(loan(n) for n in range(100)), *late])
    topic.open("own_topic", "data.sample=100", "data.spare_classes=1")
    topic.do("replay")
    layout = stored_layout(topic.out)
    assert layout.classes == ("late", "repaid", "fraud")
    assert [f.name for f in layout.features] == ["amount", "customer.age", "customer.town"]
    assert [letter["reason"] for letter in letters(topic)] == [
        "'amount' is not a number",
        "the label is not one of the 3 classes",
        "the message is larger than the limit of 4,194,304 bytes",
    ]
    records = Batch.concat(windows(topic))
    assert records.y[-1] == 2
    assert np.array_equal(records.x[:, 0], records.id.astype(int) + 0.5)


def test_a_stream_that_turns_bad_stops_with_the_cause_and_can_go_on(kafka, tmp_path):
    topic = Topic(kafka, tmp_path, 1)
    topic.write([*(loan(n) for n in range(50)), *[b"<xml/>"] * 1010])
    topic.open("own_topic", "data.sample=50")
    with pytest.raises(InputError, match=r"most records cannot be used.*not JSON"):
        topic.do("replay")
    topic.write([loan(50)])
    topic.do("replay")
    assert (ids(topic), len(letters(topic))) == (list(range(51)), 1010)


def test_a_gate_that_stops_at_the_end_judges_bad_records_by_the_whole_run(topic):
    topic.write([loan(n) for n in range(30)])
    topic.open("own_trainer")
    topic.do("replay")
    topic.write([b"{bad"])
    topic.do("replay")
    assert topic.state().account.dead == 1
    topic.write([b"{bad"] * 30)
    with pytest.raises(InputError, match="most records cannot be used"):
        topic.do("replay")


def test_slips_in_the_config_are_found_before_there_is_a_run_folder(topic):
    topic.write([loan(n) for n in range(30)])
    faults = {
        "data.topic=no-such-topic": "has no topic 'no-such-topic'",
        "data.label=outcom": "Did you mean 'outcome'",
        "data.features=amount,customer.aeg": "Did you mean 'customer.age'",
        "data.features=amount,outcome": "also the label",
        "data.categorical=": "'customer.town'.*List it in data.categorical",
        "data.classes=late,late": "two or more different",
        "data.classes=": "as data.classes",
        "data.features=": "as data.features",
        "trainer.outputs=": "say what the models give",
        f"trainer.topic={topic.name}": "must not be data.topic",
        "references.offline=1": "trains no references",
        "holdout.share=0.5": "below 0.5",
        "log.brokers=": "as log.brokers",
    }
    for override, message in faults.items():
        with pytest.raises(InputError, match=message):
            topic.open("own_trainer", override, replays=True)
        assert not topic.out.exists()
    with topic.admin() as admin:
        assert "no-such-topic" not in admin.list_topics()


def test_nothing_lets_a_gated_topic_mix_two_sets_of_roles(topic, tmp_path):
    topic.write([loan(n) for n in range(30)])
    topic.open("own_trainer")
    topic.do("replay")
    with pytest.raises(InputError, match=r"holdout\.share was 0\.25"):
        topic.open("own_trainer", "holdout.share=0.3")
    topic.out = tmp_path / "another"
    with pytest.raises(InputError, match="already has messages"):
        topic.open("own_trainer", "seed=2", replays=True)
    topic.open("own_trainer", "seed=2")
    with pytest.raises(InputError, match="not written by this run's gate"):
        topic.do("replay")


@pytest.mark.parametrize("before", [0, 30])
def test_the_end_lies_behind_an_open_transaction(topic, monkeypatch, caplog, before):
    monkeypatch.setattr(reader, "WARNING_SECONDS", 0)
    monkeypatch.setattr(reader, "_SECONDS_BETWEEN_COUNTS", 0)
    topic.write([loan(n) for n in range(before)], partition=0)
    with closing(topic.producer(transactional_id=topic.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic.name, encoded(loan(999)), partition=0).get()
        topic.write([loan(n) for n in range(before, 100)], partition=0)
        topic.open("own_topic", "data.sample=30", replays=True)
        with monkeypatch.context() as patch:
            patch.setattr(reader, "TRANSACTION_SECONDS", 0.5)
            with pytest.raises(RunError, match=f"holds back {101 - before} offsets"):
                topic.do("replay")
        caplog.clear()
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(topic.do, "replay")
            wait_for(lambda: job.done() or "Waiting for it to end" in caplog.text)
            producer.abort_transaction()
            job.result()
    assert ids(topic) == list(range(100))


def test_a_topic_that_was_made_again_is_refused_however_long_it_is(topic):
    topic.write([loan(n) for n in range(30)])
    topic.open("own_trainer")
    topic.do("replay")
    with topic.admin() as admin, closing(KafkaLog(topic.config.log)) as log:
        admin.delete_topics([topic.name])
        wait_for(lambda: not log.partitions(topic.name))
        log.create(topic.name, 3, keep_forever=False)
    topic.write([loan(n) for n in range(100, 200)])
    with pytest.raises(RunError, match="deleted and made again"):
        topic.do("replay")
    assert topic.state().account.records == 30


def test_a_window_closes_before_its_records_expire_and_is_not_read_again(topic):
    topic.write([loan(n) for n in range(100)], partition=0)
    choices = "window.size=100", "window.seconds=", "data.sample=50", "data.stop_at_end=false"
    topic.open("own_topic", *choices, f"log.prefix={topic.name}.run")
    with topic.admin() as admin, topic.run.connect() as stream:
        records = stream.topic("records")
        admin.alter_configs([ConfigResource("TOPIC", records, {"retention.ms": "20000"})])
        wait_for(lambda: stream.log.retention(records) == 20)
        with following(topic):
            assert len(next(lead_plan(stream, topic.run.window, 1))[1]) == 100
            admin.delete_records({TopicPartition(records, 0): stream.log.end(records)[0]})
            topic.write([loan(100)])
            assert next(lead_plan(stream, topic.run.window, 2))[1].id.tolist() == ["100"]


def test_records_that_come_while_the_end_is_fixed_are_not_passed_over(topic):
    topic.write([loan(n) for n in range(10)], partition=0)
    with closing(KafkaLog(LogSettings(brokers=topic.brokers))) as log:
        reading, offsets = reader.TopicReader(log, topic.name, {}), []
        topic.write([loan(n) for n in range(10, 15)], partition=0)
        reading.stop_at_the_end()
        topic.write([loan(15)], partition=0)
        while not reading.finished:
            offsets += [message.offset for message in reading.read(100)]
    assert offsets == list(range(15))
