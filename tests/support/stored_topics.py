"""Stored runs on Kafka. An archive holds the messages of their topics, in `topics.json`."""

import base64
import json
from contextlib import closing, suppress
from dataclasses import asdict

import numpy as np
import pytest

from privdrift.cli.processes.jobs import do_job, jobs_of
from privdrift.learners.external.publishing import publish
from privdrift.streams.ingest.status import last_status
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.run.folder import RunFolder
from support.onnx_files import linear
from support.runs import audits
from support.stored_base import SMALL_MODEL, Stored, stopping_after
from support.topics import Topic, loan

_OWN = "records", "evaluation", "windows", "snapshots", "dead-letters", "ingest-status"


class OnKafka(Stored):
    """A user's topic, a second one, and the run's own."""

    partitions = 3
    section = suffix = ""
    """The section of the config that names the second topic, and the end of that name."""

    def __init__(self, folder, request):
        super().__init__(folder, request)
        self.topic = Topic(request.getfixturevalue("kafka"), folder, self.partitions)
        self.prefix, self.second = f"{self.topic.name}.run", self.topic.name + self.suffix

    def keep_topics(self):
        topics = {
            suffix: [
                [[_text(m.key), _text(m.value), [(k, _text(v)) for k, v in m.headers]] for m in p]
                for p in self.topic.read(self.topic.name + suffix)
            ]
            for suffix in ("", self.suffix, *(f".run.{name}" for name in _OWN))
        }
        (self.folder / "topics.json").write_text(json.dumps(topics))

    def kept_topics(self):
        return json.loads((self.folder / "topics.json").read_text())

    def restore(self):
        """Under new names, since the broker may have seen this run before."""
        topic, run = self.topic, RunFolder.open(self.out)
        names = {"data": {"topic": topic.name}, self.section: {"topic": self.second}}
        names["log"] = {"prefix": self.prefix, "brokers": topic.brokers}
        run.pin(run.config | {key: run.config[key] | new for key, new in names.items()})
        log, producer = KafkaLog(LogSettings(brokers=topic.brokers)), topic.producer()
        with closing(log), closing(producer):
            for suffix, parts in self.kept_topics().items():
                log.create(topic.name + suffix, len(parts), keep_forever=True)
                for partition, messages in enumerate(parts):
                    for key, value, headers in messages:
                        marks = [(name, _bytes(mark)) for name, mark in headers]
                        sent = _bytes(value), _bytes(key), marks, partition
                        producer.send(topic.name + suffix, *sent)
            producer.flush()

    def check_status(self):
        """An ingest that cannot read its last note only warns. Release 0.1 wrote none."""
        if ".run.ingest-status" in self.kept_topics():
            with self.topic.run.connect() as stream:
                assert last_status(stream)["positions"]


class Trainer(OnKafka):
    """A gate, and a published ONNX model."""

    section, suffix = "trainer", ".gated"

    def begin(self):
        self.topic.write([b"{bad", *(loan(n) for n in range(500))])
        self.topic.open("own_trainer", f"log.prefix={self.prefix}")
        self._audit_a_model(0.001)
        self.keep_topics()

    def resume(self):
        self.topic.write([loan(n) for n in range(500, 900)])
        self.topic.open("own_trainer", f"log.prefix={self.prefix}")
        self.check_status()
        self._audit_a_model(0.002)

    def _audit_a_model(self, weight):
        topic, model = self.topic, self.folder / "model.onnx"
        topic.do("replay")
        model.write_bytes(linear(np.array([[weight, 0], [0, 0.02], [0, 0]])).SerializeToString())
        publish(topic.run, topic.config.trainer, model, topic.state().gated, None)
        topic.do("monitor")


class LabelTopic(OnKafka):
    """Records wait for their labels, and labels for their records. A joined window is unaudited.

    The topics are written and read in turn, and each turn fills whole windows, so that neither
    the order of reading nor the clock decides what a window holds.
    """

    partitions, stops = 1, (4, 3)
    section, suffix = "labels", ".labels"
    settings = (
        *(*SMALL_MODEL, "learner.epochs=1", "learner.device=cpu", "monitor.device=cpu"),
        *("data.classes=late,repaid", "data.sample=100", "window.size=200", "labels.seconds=1e12"),
    )

    def begin(self):
        with closing(KafkaLog(LogSettings(brokers=self.topic.brokers))) as log:
            log.create(self.second, 1, keep_forever=True)
        self.topic.write([*map(loan, range(200)), *map(_bare, range(200, 600))])
        self._open(ends=False)
        self._ingest(600)
        self._label(*range(600, 700), *range(200, 400))
        self._ingest(900)
        for job in jobs_of(self.topic.config)[1:]:
            with suppress(KeyboardInterrupt):
                self._do(job, stopping_after(self.stops[job == "monitor"]))
        self.keep_topics()

    def resume(self):
        self._open(ends=False)
        self.check_status()
        assert self.topic.state().label_position == {0: 300}
        self._label(200, *range(400, 600))
        self._ingest(1101)
        self.topic.write([*map(_bare, range(600, 700))])
        self._open(ends=True)
        for job in jobs_of(self.topic.config):
            self.topic.do(job)
        # The first of these comes from the fields of a stored message.
        assert [*map(_join, audits(self.out)[3:])] == [
            (200, 100, 200, 0),
            (0, 100, 400, 1),
            (0, 0, 500, 1),
        ]

    def _open(self, *, ends):
        places = f"log.prefix={self.prefix}", f"labels.topic={self.second}"
        self.topic.open("own_topic", *self.settings, *places, f"data.stop_at_end={ends}")

    def _label(self, *numbers):
        with closing(self.topic.producer()) as producer:
            for n in numbers:
                label = {"loan": n, "outcome": loan(n)["outcome"]}
                producer.send(self.second, json.dumps(label).encode())
            producer.flush()

    def _ingest(self, messages):
        """Until it has read so many in all. Stopping at the topics' ends would end the run."""

        def progress(*_):
            if sum(asdict(self.topic.state().account).values()) >= messages:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            self._do("replay", progress)

    def _do(self, job, progress):
        do_job(job, self.topic.config, self.topic.folder, progress, supervised=True)


def _bare(number):
    return {name: value for name, value in loan(number).items() if name != "outcome"}


def _join(audit):
    """Records that wait, labels that wait, labels joined, and second labels."""
    waiting = (audit.one("join_waiting", side=side) for side in ("record", "label"))
    counts = *waiting, audit.one("joined_labels"), audit.one("second_labels")
    return tuple(reading.value for reading in counts)


def _text(content):
    return content and base64.b64encode(content).decode()


def _bytes(text):
    return text and base64.b64decode(text)
