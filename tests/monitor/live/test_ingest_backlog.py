"""What one look at a real ingest finds, before any symptom has had to last."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from privdrift.cli.processes.pipeline_looks import looks_of
from privdrift.monitor.live.stalls import Sight
from privdrift.streams.ingest import status
from privdrift.streams.ingest.journal import IngestCounts, State
from privdrift.streams.ingest.loop import ingest
from privdrift.streams.log.interface import Cancelled
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.progress import silent
from support.prometheus import wait_until
from support.schemas import loan_schema, mock_registry
from support.topics import Topic, encoded, loan

CLASSES = 'data.classes=["repaid","late"]'


@pytest.fixture
def topics(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr(status, "_BUSY_SECONDS", 0)
    return Topic(kafka, tmp_path, 1), Topic(kafka, tmp_path, 1)


def bare(*span):
    return [loan(n, outcome=None) for n in range(*span)]


def labels(*span):
    return [{"loan": n, "outcome": loan(n)["outcome"]} for n in range(*span)]


def begin(topic, *overrides):
    topic.open("own_topic", "data.stop_at_end=false", "data.sample=100", *overrides)


@contextmanager
def reading(topic):
    stop, config = threading.Event(), topic.config

    def read():
        with suppress(Cancelled), topic.run.connect(stop) as stream:
            ingest(topic.run, stream, config.data, None, silent, config.registry, config.labels)

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(read)
        try:
            yield
        finally:
            stop.set()
            done.result()


def look(topic, stream):
    looks_of(topic.config, topic.run)[-1](stream, sight := Sight())
    return sight


def expect(topic, backlog, shares=None, **words):
    """Waits for this backlog and these shares, with just the symptoms that have these words."""
    wanted, deadline = (backlog, shares or {}, dict.fromkeys(words, True)), time.monotonic() + 30
    with topic.run.connect() as stream:
        while True:
            sight = look(topic, stream)
            values = {(metric, *names): value for metric, names, value in sight.samples}
            found = (
                values["backlog_records", "ingest"],
                {kind: values.get(("message_share", kind)) for kind in shares or ()},
                {c: words.get(c, "?") in s[0].sentence for c, s in sight.symptoms.items() if s},
            )
            if found == wanted or time.monotonic() > deadline:
                break
            time.sleep(0.1)
    assert found == wanted, sight


def test_the_labels_topic_is_watched_as_the_records_topic_is(topics):
    topic, other = topics
    topic.write(bare(500))
    other.write(labels(150))
    begin(topic, f"labels.topic={other.name}", CLASSES)
    expect(topic, 650, ingest=f"650 offsets of topic {topic.name!r} and topic {other.name!r}")
    with reading(topic):
        expect(topic, 0, {"unjoined": 0, "unlabelled": 0})
        other.write(labels(1000, 1150))
        other.write(labels(1150, 1300))
        expect(topic, 0, {"unjoined": 1}, unlabelled=f"{other.name!r} match no record")
        topic.write(bare(1000, 1300))
        expect(topic, 0, {"unjoined": 0})
    other.write(labels(150, 190))
    expect(topic, 40, ingest=f"40 offsets of topic {other.name!r} waiting")
    with reading(topic), closing(other.producer(transactional_id=other.name)) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(other.name, encoded(labels(190, 191)[0])).get()
        other.write(labels(191, 200))
        expect(topic, 0, transaction=f"10 offsets of topic {other.name!r}")
        producer.abort_transaction()


def test_reading_old_labels_is_progress_and_their_ids_need_not_match(topics):
    topic, other = topics
    topic.write(bare(100))
    begin(topic, f"labels.topic={other.name}", CLASSES)
    found = []
    with topic.run.connect() as stream:
        teller = status.Status(stream, topic.name, topic.config.labels)
        for read in (200, 400):
            state = State(label_position={0: read}, account=IngestCounts(labels=read))
            teller.tell(state, Counter(waiting_label=read), caught_up=False)
            found.append(look(topic, stream).symptoms)
    assert [[each.mark for each in symptoms["ingest"]] for symptoms in found] == [[200], [400]]
    assert [symptoms["unlabelled"] for symptoms in found] == [[], []]


def test_an_ingest_that_waits_for_its_sample_is_healthy_and_a_dead_one_is_not(topics):
    topic, other = topics
    begin(topic, f"labels.topic={other.name}")
    expect(topic, 0)
    topic.write(bare(30))
    expect(topic, 30, ingest="Is `privdrift replay`")
    with reading(topic):
        expect(topic, 0)
        topic.write(bare(30, 400))
        other.write(labels(20))
        expect(topic, 400)
    other.write(labels(20, 25))
    expect(topic, 405, ingest=f"5 offsets of topic {other.name!r}")


@pytest.mark.parametrize("again", [0, 50, 300])
def test_a_topic_that_is_deleted_or_made_again_is_named(topics, again):
    topic, _ = topics
    topic.write([*map(loan, range(200))])
    begin(topic)
    with reading(topic):
        expect(topic, 0, {"bad": 0})
    with topic.admin() as admin, closing(KafkaLog(topic.config.log)) as log:
        admin.delete_topics([topic.name])
        expect(topic, 0, ingest=f"no topic {topic.name!r}")
        log.create(topic.name, 1, keep_forever=False)
    topic.write([*map(loan, range(again))])
    expect(topic, again, ingest="deleted and made again")


def test_labels_behind_a_default_are_named_and_those_sent_twice_are_not(topics):
    topic, other = topics
    topic.write(bare(300))
    other.write(labels(300))
    begin(topic, f"labels.topic={other.name}", CLASSES)
    with reading(topic):
        for share in (0, None, 1):
            expect(topic, 0, {} if share is None else {"second": share})
            other.write(labels(300) if share != 1 else [])
        for start in (300, 500):
            topic.write([loan(n, outcome="repaid") for n in range(start, start + 200)])
            wait_until(lambda end=start + 200: topic.state().account.records == end)
        other.write(labels(300, 700))
        expect(topic, 0, {"second": 1}, unlabelled="a default")


def test_bad_labels_are_not_hidden_by_many_sound_records(topics):
    topic, other = topics
    topic.write(bare(1500))
    begin(topic, f"labels.topic={other.name}", CLASSES)
    other.write([{"loan": n, "result": "late"} for n in range(120)])
    with reading(topic):
        expect(topic, 0, {"bad_labels": 1}, bad="cannot be used")
        topic.write(bare(1500, 3000))
        expect(topic, 0, {"bad_labels": 1}, bad=f"messages of topic {other.name!r} cannot")


def test_a_label_that_is_renamed_on_the_records_topic_is_a_bad_message(topics):
    topic, _ = topics
    topic.write(bare(100))
    topic.write([{"loan": n, "customer": {"id": f"c-{n}"}, "result": "late"} for n in range(300)])
    features = 'data.features=["amount","customer.age"]'
    begin(topic, f"labels.topic={topic.name}", CLASSES, features)
    with reading(topic):
        expect(topic, 0, bad="cannot be used")
    assert (topic.state().account.dead, topic.state().account.waiting) == (300, 100)


def test_records_that_expire_in_a_lull_are_set_against_those_that_were_joined(topics):
    topic, other = topics
    begin(topic, f"labels.topic={other.name}", CLASSES, "labels.seconds=600")
    with topic.run.connect() as stream:
        teller = status.Status(stream, topic.name, topic.config.labels)

        def tell(joined, expired):
            account = IngestCounts(trainable=joined, labels=joined, unlabelled=expired)
            teller.tell(State(account=account), None, caught_up=True)

        for joined, expired in ((700, 0), (850, 0), (850, 150)):
            tell(joined, expired)
        expect(topic, 0, {"unlabelled": 0.15})
        tell(850, 2550)
        expect(topic, 0, {"unlabelled": 0.75}, unlabelled="expired without a label")


def test_a_registry_that_is_down_is_named_while_it_is_waited_for(topics):
    topic, _ = topics
    with mock_registry() as registry:
        first = registry.avro(loan_schema())
        second = registry.avro(loan_schema({"name": "term", "type": "int", "default": 1}))
        topic.write([first(loan(n)) for n in range(120)])
        later = [second(loan(n, term=1)) for n in range(120, 130)]
        begin(topic, f"registry.url={registry.url}")
        registry.status, words = 503, f"the Schema Registry at {registry.url} does not answer"
        with reading(topic):
            expect(topic, 120, ingest=words)
            registry.status = None
            expect(topic, 0, {"bad": 0})
            registry.status = 503
            topic.write(later)
            expect(topic, 10, ingest=words)
            registry.status = None
            expect(topic, 0)
    topic.write(later[:3])
    expect(topic, 3, ingest="Is `privdrift replay`")
