"""`retention.windows` on a run's own topics in Kafka."""

import numpy as np
from kafka import KafkaConsumer, TopicPartition

from privdrift.learners.external.publishing import publish
from support.onnx_files import linear
from support.runs import audits
from support.topics import Topic, loan, role


def firsts(topic, *names):
    places = [TopicPartition(f"privdrift-{topic.folder.id}.{name}", 0) for name in names]
    with KafkaConsumer(bootstrap_servers=topic.brokers) as consumer:
        found = consumer.beginning_offsets(places)
    return [found[place] for place in places]


def audited_members(topic):
    return audits(topic.out)[-1].one("audit_records", cohort="all", role="member").value


def test_old_windows_go_and_every_process_still_restarts(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr("privdrift.streams.ingest.loop._STEP", 100)
    (topic := Topic(kafka, tmp_path, 1)).write([loan(n) for n in range(800)])
    choices = "learner.model=river.naive_bayes", "window.size=200", "references.offline=0"
    topic.open("own_topic", *choices, "retention.windows=1")
    for job in ("replay", "learner", "monitor") * 2:
        topic.do(job)
    assert firsts(topic, "records", "windows", "snapshots") == [6, 2, 3]
    assert audited_members(topic) == sum(role(f"c-{n}") == "member" for n in range(800))


def test_an_outside_trainers_records_go_once_they_are_audited(kafka, tmp_path, monkeypatch):
    monkeypatch.setattr("privdrift.streams.ingest.loop._STEP", 100)
    topic, model = Topic(kafka, tmp_path, 1), tmp_path / "model.onnx"
    for first in (0, 400):
        topic.write([loan(n) for n in range(first, first + 400)])
        topic.open("own_trainer", "retention.windows=1")
        topic.do("replay")
        model.write_bytes(linear(np.full((3, 2), first / 1e6)).SerializeToString())
        publish(topic.run, topic.config.trainer, model, topic.state().gated, None)
        topic.do("monitor")
    assert firsts(topic, "records") == [7]
    cut = max(n for n in range(800) if role(n) == "train")
    assert audited_members(topic) == sum(role(n) == "member" for n in range(cut))
