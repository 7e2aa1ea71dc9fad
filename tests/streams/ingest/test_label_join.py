import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import asdict

import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.streams import Batch, InputError
from privdrift.streams.ingest import loop
from privdrift.streams.ingest.journal import Journal
from privdrift.streams.ingest.layout_file import stored_layout
from privdrift.streams.late import first_sights
from privdrift.streams.log.interface import Cancelled
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.transport.dead_letters import read_dead_letters
from privdrift.streams.transport.planner import lead_plan
from support.crashes import crashing
from support.prometheus import wait_until
from support.runs import audits
from support.topics import Topic, encoded, loan, role

CLASSES = "data.classes=late,repaid"
ENDLESS = CLASSES, "data.stop_at_end=false", "data.sample=20"


@pytest.fixture
def topic(kafka, tmp_path):
    return Topic(kafka, tmp_path, 1)


@pytest.fixture
def outcomes(kafka, tmp_path):
    return Topic(kafka, tmp_path, 1)


def bare(number, **changes):
    return {key: value for key, value in loan(number, **changes).items() if key != "outcome"}


def label(number, **changes):
    return {"loan": number, "outcome": loan(number)["outcome"]} | changes


def sent(topic):
    """The ids of the records that count for data drift, and each labelled one with its label."""
    with topic.run.connect() as stream:
        records = Batch.concat([batch for _, batch in lead_plan(stream, topic.run.window, 1)])
    assert (records.x[:, 0] == records.id.astype(int) + 0.5).all()
    known, classes = records[records.y >= 0], stored_layout(topic.out).classes
    labels = sorted((int(id), classes[y]) for id, y in zip(known.id, known.y, strict=True))
    return sorted(map(int, records.id[first_sights(records)])), labels


def truth(numbers):
    return [(number, loan(number)["outcome"]) for number in numbers]


def waits(topic):
    with closing(Journal(topic.out)) as journal:
        found = journal.waits() or {}
    return {name: n for name, n in found.items() if n and not name.startswith("seconds")}


@contextmanager
def following(topic):
    cancelled, config = threading.Event(), topic.config

    def work():
        with topic.run.connect(cancelled) as stream, pytest.raises(Cancelled):
            loop.ingest(topic.run, stream, config.data, None, labels=config.labels)

    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(work)
        try:
            yield lambda **counts: wait_until(lambda: job.done() or waits(topic) == counts)
        finally:
            cancelled.set()
        job.result()


def test_labels_are_joined_in_any_order_over_a_crash_at_every_write(topic, outcomes, monkeypatch):
    def theirs(number, **changes):
        return {"ref": str(number), "result": loan(number)["outcome"]} | changes

    bad = [theirs(5, result="lost"), theirs(6, result=None), theirs(7, ref=None), b"{bad"]
    outcomes.write([*bad, *map(theirs, range(199, 99, -1)), theirs(999), None])
    topic.write([*map(bare, range(220)), bare(3), loan(220)])
    outcomes.write([*map(theirs, range(100)), theirs(0, result="late"), theirs(220)])
    fields = "labels.id=ref", "labels.label=result"
    topic.open("own_topic", f"labels.topic={outcomes.name}", *fields, CLASSES, replays=True)
    monkeypatch.setattr(loop, "_STEP", 120)
    assert len(crashing(monkeypatch, lambda: topic.do("replay"), "journal")) > 10

    assert sent(topic) == ([*range(221)], truth([*range(200), 220]))
    assert waits(topic) == {"joined": 200, "second": 2, "waiting_label": 1, "waiting_record": 20}
    held_out = sum(role(f"c-{n}") == "holdout" for n in (*range(200), 220))
    assert asdict(topic.state().account) == {
        **{"trainable": 201 - held_out, "held_out": held_out, "waiting": 20, "repeated": 1},
        **{"dead": 4, "tombstones": 1, "labels": 203, "unlabelled": 0},
    }
    with topic.run.connect() as stream:
        assert Counter(letter["reason"][:35] for letter in read_dead_letters(stream)).keys() == {
            "the label is not one of the 2 class",
            "the label's message lacks 'result'",
            "the label's message lacks 'ref'",
            "this is not JSON (Expecting propert",
        }


def test_a_label_may_be_a_later_message_of_the_same_topic_known_by_its_key(topic):
    later = [label(n, decided=n) for n in range(40)]
    whole = [loan(40), loan(40), loan(0), loan(60)]
    with closing(topic.producer()) as producer:
        for record in (label(41), *map(bare, range(50)), *later, *whole):
            key = str(record.pop("loan")).encode()
            producer.send(topic.name, encoded(record), key).get()
    topic.open("own_topic", f"labels.topic={topic.name}", "data.id=@key", replays=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "_STEP", 13)
        topic.do("replay")
    assert sent(topic) == ([*range(50), 60], truth([*range(42), 60]))
    features = [feature.name for feature in stored_layout(topic.out).features]
    assert features == ["amount", "customer.age", "customer.town"]
    account = topic.state().account
    assert (account.records, account.labels, account.repeated) == (51, 42, 2)


def test_the_oldest_expire_beyond_the_most_and_all_after_their_time(topic, outcomes):
    topic.write([*map(bare, range(50))])
    choices = f"labels.topic={outcomes.name}", "labels.most=30", *ENDLESS
    topic.open("own_topic", *choices)
    with following(topic) as reach:
        reach(waiting_record=30, expired_record=20)
        outcomes.write([label(19), label(20)])
        reach(waiting_record=29, expired_record=20, joined=1, waiting_label=1)
    outcomes.write([label(21)])  # while the run is down for longer than a record may wait
    topic.open("own_topic", *choices, "labels.seconds=0.001")
    with following(topic) as reach:
        reach(expired_record=48, expired_label=1, joined=2)
    topic.open("own_topic", *choices, "data.stop_at_end=true")
    topic.do("replay")
    assert sent(topic) == ([*range(50)], truth([20, 21]))
    assert (topic.state().account.unlabelled, topic.state().account.waiting) == (48, 0)


def test_backlogs_are_read_in_step_so_that_the_bound_loses_nothing(topic, outcomes, monkeypatch):
    with closing(topic.producer()) as producer:
        start = int(time.time() * 1000)
        for n in range(900):
            producer.send(topic.name, encoded(bare(n)), timestamp_ms=start + n)
            if n % 10 == 0:
                producer.send(outcomes.name, encoded(label(n)), timestamp_ms=start + n + 20)
        producer.flush()
    monkeypatch.setattr(loop, "_STEP", 10)
    monkeypatch.setattr(loop, "_PAUSE", 0)
    topic.open("own_topic", f"labels.topic={outcomes.name}", "labels.most=150", CLASSES)
    topic.do("replay")
    assert sent(topic)[1] == truth(range(0, 900, 10))


def test_erasure_reaches_what_waits(topic, outcomes):
    topic.write([bare(n, customer={"id": f"who-{n}", "age": n}) for n in range(30)])
    outcomes.write([label(77, customer={"id": "who-77"})])
    choices = f"labels.topic={outcomes.name}", *ENDLESS
    topic.open("own_topic", *choices)
    with following(topic) as reach:
        reach(waiting_record=30, waiting_label=1)
    assert b"who-7" in (journal := topic.out / "ingest.sqlite").read_bytes()
    result = CliRunner().invoke(app, ["erase", str(topic.out), "who-7", "who-77"])
    assert result.exit_code == 0 and "records: 2" in result.output
    assert b"who-7" not in journal.read_bytes()
    outcomes.write([label(7), label(8)])
    topic.open("own_topic", *choices, "data.stop_at_end=true")
    topic.do("replay")
    assert sent(topic)[1] == truth([8])
    assert (topic.state().account.unlabelled, topic.state().account.waiting) == (1, 28)


@pytest.mark.parametrize("model", ["mlp", "river.logistic"])
def test_data_drift_fires_before_any_label_and_late_ones_do_not_count_again(topic, outcomes, model):
    def moved(number):
        return bare(number, amount=loan(number)["customer"]["age"] + 500 * (number >= 3000))

    topic.write([*map(moved, range(5000))])
    choices = f"labels.topic={outcomes.name}", f"learner.model={model}", "learner.epochs=1"
    choices = *choices, "window.size=1000", *ENDLESS, "data.sample=500"
    topic.open("own_topic", *choices)
    with following(topic) as reach:
        reach(waiting_record=5000)
    outcomes.write([*map(label, range(2000))])
    topic.open("own_topic", *choices, "data.stop_at_end=true")
    for job in ("replay", "learner", "references", "monitor"):
        topic.do(job)
    found = audits(topic.out)
    firing = [any(alert.kind == "data_drift" for alert in each.alerts) for each in found]
    assert len(found) == 7 and not any(firing[:3]) and any(firing[3:5])
    assert found[4].one("join_waiting", side="record").value == 5000
    assert found[4].one("join_oldest_seconds", side="record").value > 0
    assert found[6].one("join_waiting", side="record").value == 3000
    assert found[6].one("joined_labels").value == 2000

    def distances(findings):
        return [(r.labels, r.value) for r in findings.readings if "feature" in r.labels]

    assert distances(found[6]) == distances(found[4]) != []
    members = sum(role(f"c-{n}") == "member" for n in range(2000))
    assert found[6].one("audit_records", cohort="all", role="member").value == members


def test_slips_are_found_before_there_is_a_run_folder(topic, outcomes):
    topic.write([*map(bare, range(30))])
    outcomes.write([{"loan": 1, "outcomes": "late"}])
    faults = {
        ("labels.topic=no-such-topic",): "has no topic 'no-such-topic'",
        (): "has a label in 'outcome'.*Did you mean 'outcomes'",
        ("data.id=",): "Name that field as data.id",
        ("labels.topic=", "labels.most=5"): "needs labels.topic",
        (f"labels.topic={topic.name}", "labels.id=ref"): "for another topic",
        ("trainer.topic=gated", "trainer.outputs=logits"): "cannot be used with trainer.topic",
        ("registry.url=https://ann:secret@example.org",): "^(?!.*secret).*registry.url",
    }
    for overrides, message in faults.items():
        with pytest.raises(InputError, match=message):
            topic.open("own_topic", f"labels.topic={outcomes.name}", *overrides, replays=True)
        assert not topic.out.exists()


@pytest.mark.parametrize(
    ("slip", "reason"),
    [
        ("labels.id=ref", "lacks 'ref'"),
        ("labels.label=result", "lacks 'result'"),
        ("data.classes=LATE,REPAID", "not one of the 2 classes"),
    ],
)
def test_a_slip_that_would_use_up_every_label_is_refused_first(topic, outcomes, slip, reason):
    topic.write([*map(bare, range(30))])
    outcomes.write([b"{of an older producer"] * 150 + [*map(label, range(100))])
    with pytest.raises(InputError, match=f"none of the newest 100 .*{reason}"):
        topic.open("own_topic", f"labels.topic={outcomes.name}", CLASSES, slip, replays=True)
    topic.open("own_topic", f"labels.topic={outcomes.name}", CLASSES, replays=True)


def test_whole_records_count_towards_the_sample_of_a_topic_with_labels(topic):
    topic.write([bare(0), *(loan(n, decided=n % 3) for n in range(1, 30)), label(0, decided=0)])
    topic.open("own_topic", f"labels.topic={topic.name}", *ENDLESS, replays=True)
    with following(topic) as until:
        until(joined=1)
    features = [feature.name for feature in stored_layout(topic.out).features]
    assert features == ["amount", "customer.age", "customer.town"]
    assert topic.state().account.records == 30


def test_a_topic_of_whole_records_alone_must_name_its_features(topic):
    topic.write([*map(loan, range(30))])
    settings = f"labels.topic={topic.name}", CLASSES, "data.sample=20"
    with pytest.raises(InputError, match=r"List their fields as data\.features"):
        topic.open("own_topic", *settings, replays=True)
    topic.open("own_topic", *settings, "data.features=amount,customer.age", replays=True)
    topic.do("replay")
    assert sent(topic) == ([*range(30)], truth(range(30)))


def test_records_that_expire_before_the_first_labels_are_counted(topic, outcomes):
    topic.write([*map(bare, range(100))])
    topic.open("own_topic", f"labels.topic={outcomes.name}", *ENDLESS[1:], replays=True)
    with following(topic) as until, closing(KafkaLog(topic.config.log)) as log:
        wait_until(lambda: (topic.out / "ingest.sqlite").exists() and topic.state().position)
        log.trim(topic.name, {0: 60})
        outcomes.write([*map(label, range(100))])
        until(joined=40, waiting_label=60)
    assert topic.state().expired == 60


def test_no_record_expires_while_its_label_lies_behind_a_transaction(topic, outcomes):
    topic.write([*map(bare, range(30))])
    settings = f"labels.topic={outcomes.name}", CLASSES, "labels.seconds=0.1"
    with closing(outcomes.producer(transactional_id=outcomes.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(outcomes.name, encoded(label(0))).get()
        outcomes.write([*map(label, range(1, 30))])
        topic.open("own_topic", *settings, replays=True)
        with ThreadPoolExecutor(1) as thread:
            job = thread.submit(topic.do, "replay")
            wait_until(lambda: job.done() or waits(topic))
            time.sleep(1)
            producer.commit_transaction()
            job.result()
    assert waits(topic) == {"joined": 30}
