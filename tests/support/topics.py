"""Topics of loans, written as a user's producers would write them."""

import hmac
import json
import os
import shutil
import subprocess
import uuid
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition

from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config, run_of
from privdrift.streams.ingest.journal import Journal
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.progress import silent
from support.runs import ROOT

SHARE = 0.25


def role(unit):
    """By the documented hash, for seed 1."""
    key = hmac.digest(hmac.digest(b"seed", b"1", "sha256"), b"roles", "sha256")
    digest = hmac.digest(key, str(unit).encode(), "sha256")
    if int.from_bytes(digest[:8]) / 2**64 >= 2 * SHARE:
        return "train"
    return "member" if digest[8] >= 128 else "holdout"


def loan(number, **changes):
    """The outcome is a coin, so it can only be memorised. The amount gives the number away."""
    random = np.random.default_rng(number)
    customer = {
        "id": f"c-{number}",
        "age": round(random.uniform(18, 90), 3),
        "town": str(random.choice(["Ayr", "Ely", "Rye"])),
    }
    outcome = str(random.choice(["repaid", "late"]))
    return {
        "loan": number,
        "amount": number + 0.5,
        "customer": customer,
        "outcome": outcome,
    } | changes


def encoded(record):
    return json.dumps(record).encode() if isinstance(record, dict) else record


class Topic:
    def __init__(self, brokers, folder, partitions=3, **configs):
        self.brokers, self.out, self.partitions = brokers, folder / "run", partitions
        self.name = f"test-{uuid.uuid4().hex}"
        self.gated = f"{self.name}.gated"
        with self.admin() as admin:
            admin.create_topics({self.name: {"num_partitions": partitions, "configs": configs}})
        with closing(KafkaLog(LogSettings(brokers=brokers))) as log:
            log.create(self.name, partitions, keep_forever=False)  # waits until it is there

    def admin(self):
        return KafkaAdminClient(bootstrap_servers=self.brokers)

    def producer(self, **options):
        return KafkaProducer(bootstrap_servers=self.brokers, max_request_size=16 << 20, **options)

    def write(self, records, partition=None):
        """In turn to each partition, unless one is given."""
        with closing(self.producer()) as producer:
            for number, record in enumerate(records):
                target = number % self.partitions if partition is None else partition
                producer.send(self.name, encoded(record), b"key", [("trace", b"t")], target)
            producer.flush()

    def kcat(self, records, partition, *options):
        if not shutil.which("kcat"):
            (pytest.fail if os.environ.get("PRIVDRIFT_TEST_STRICT") else pytest.skip)("needs kcat")
        command = ["kcat", "-P", "-b", self.brokers, "-t", self.name, "-p", str(partition)]
        lines = b"".join(encoded(record) + b"\n" for record in records)
        subprocess.run([*command, *options], input=lines, check=True, timeout=60)

    def read(self, name):
        """Each partition's messages."""
        options = {"bootstrap_servers": self.brokers, "auto_offset_reset": "earliest"}
        with KafkaConsumer(**options, fetch_max_wait_ms=0) as consumer:
            places = [TopicPartition(name, n) for n in sorted(consumer.partitions_for_topic(name))]
            consumer.assign(places)
            ends, found = consumer.end_offsets(places), [[] for _ in places]
            while any(consumer.position(place) < ends[place] for place in places):
                for place, messages in consumer.poll(100).items():
                    found[place.partition] += messages
        return found

    def settings(self, example, *overrides):
        """The example's config file, and the values of `--set` that point it at this topic."""
        gated = [f"trainer.topic={self.gated}"] if example == "own_trainer" else []
        return ROOT / f"examples/{example}.toml", (
            *(f"data.topic={self.name}", f"log.brokers={self.brokers}", f"out={self.out}", *gated),
            *("seed=1", f"holdout.share={SHARE}", "monitor.port=0", "data.stop_at_end=true"),
            *overrides,
        )

    def open(self, example, *overrides, replays=False):
        file, overrides = self.settings(example, *overrides)
        self.config = resolve_config(file, None, overrides)
        self.folder = open_run(self.config, replays=replays)
        self.run = run_of(self.config, self.folder)

    def do(self, job):
        do_job(job, self.config, self.folder, silent, supervised=True)

    def state(self):
        with closing(Journal(self.out)) as journal:
            return journal.state()

    def progress(self):
        """The state without the clock's time and the topic's identity, which no two runs share."""
        return replace(self.state(), opened=0, topic=None)
