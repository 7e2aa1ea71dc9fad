"""Replaying and reading CIFAR-20 through Kafka, against one JSON message a record.

    python benchmarks/kafka_transport.py CIFAR_FOLDER --brokers 127.0.0.1:9092

Each side starts with decoded images in memory, sends the test and training records, and reads them
back into arrays, which are then compared. privdrift's side is its replay, and the readers of the
evaluation topic and of the learner's windows. The other side has the same client library and
options, batches of the same 1 MB, and the same acknowledgement by all replicas, for which it waits
only once in 1,000 records. A message is a compact JSON object with the record's id, cohort, label
and attributes. Its pixels are one flat list of numbers; or, on a third side, base64 text.
"""

import argparse
import base64
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from kafka import KafkaAdminClient, KafkaProducer

from privdrift.cli.config.sections import Config
from privdrift.cli.run_folder.opening import open_run, resolve_config, run_of
from privdrift.learners.allocator import keep_freed_memory
from privdrift.streams import Batch, Dataset
from privdrift.streams.datasets import load_dataset
from privdrift.streams.log.kafka.connection import client_options
from privdrift.streams.transport.evaluation import read_evaluation
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import replay
from privdrift.streams.transport.stream import RECORDS, Stream

Seconds = tuple[float, float, list[Batch]]
"""To send, to read, and what was read."""

PIXELS: dict[str, tuple[Callable, Callable]] = {
    "numbers": (lambda x: x.ravel().tolist(), bytes),
    "base64": (lambda x: base64.b64encode(x).decode(), base64.b64decode),
}


@contextmanager
def new_topics(overrides: list[str]) -> Iterator[tuple[Config, Stream]]:
    with tempfile.TemporaryDirectory() as scratch:
        config = resolve_config(None, Path(scratch, "run"), overrides)
        with run_of(config, open_run(config, replays=False)).connect() as stream:
            try:
                yield config, stream
            finally:
                with closing(KafkaAdminClient(**client_options(config.log))) as admin:
                    own = [t for t in admin.list_topics() if t.startswith(stream.topic(""))]
                    admin.delete_topics(own)


def as_arrow(config: Config, stream: Stream, dataset: Dataset) -> Seconds:
    start = time.perf_counter()
    replay(stream, dataset, config.replay)
    sent = time.perf_counter()
    read = list(read_evaluation(stream))
    read += [records for _, records in lead_plan(stream, config.window, 1)]
    return sent - start, time.perf_counter() - sent, read


def as_json(pixels: str, config: Config, stream: Stream, dataset: Dataset) -> Seconds:
    (pack, unpack), topic = PIXELS[pixels], stream.topic(RECORDS)
    encode = json.JSONEncoder(separators=(",", ":")).encode
    options = {"acks": "all", "enable_idempotence": True, "metrics_enabled": False}
    options |= {"batch_size": 1_000_000, "linger_ms": 1000}
    start, count = time.perf_counter(), 0
    with closing(KafkaProducer(**client_options(config.log), **options)) as producer:
        for batch in (*dataset.evaluation(), *dataset.records()):
            sends = []
            for row in range(len(batch)):
                record = {name: column[row] for name, column in batch.text().items()}
                record |= {name: column[row] for name, column in batch.attributes.items()}
                record |= {"label": int(batch.y[row]), "pixels": pack(batch.x[row])}
                sends.append(producer.send(topic, encode(record).encode(), partition=0))
            producer.flush()
            count = sends[-1].get().offset + 1
        sent = time.perf_counter()
    resumed, read, offset = time.perf_counter(), [], 0
    while offset < count:
        records = [json.loads(m.value) for m in stream.log.read(topic, 0, offset, timeout=1)]
        x = np.frombuffer(b"".join(unpack(r["pixels"]) for r in records), np.uint8)
        y, ids = (np.array([r[name] for r in records]) for name in ("label", "id"))
        read.append(Batch(x.reshape(-1, *dataset.schema.shape), y, id=ids))
        offset += len(records)
    return sent - start, time.perf_counter() - resumed, read


def same(first: list[Batch], second: list[Batch]) -> bool:
    return all(
        np.array_equal(*(np.concatenate([getattr(b, name) for b in s]) for s in (first, second)))
        for name in ("x", "y", "id")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--limit", type=int, default=12_500, help="records of each partition")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    keep_freed_memory()  # as every process of a run does; here it serves all sides
    overrides = [f"data.path={options.data}", f"data.limit={options.limit}"]
    overrides += [f"log.brokers={options.brokers}"]
    stored = load_dataset(resolve_config(None, Path("unused"), overrides).data, 1)
    tests, records = list(stored.evaluation()), list(stored.records())
    dataset = replace(stored, evaluation=lambda: iter(tests), records=lambda: iter(records))
    sides = {"privdrift": as_arrow} | {f"JSON, {p}": partial(as_json, p) for p in PIXELS}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    print(f"{sum(map(len, tests + records)):,} records")
    for _ in range(options.repeats):
        for name, side in sides.items():
            with new_topics(overrides) as (config, stream):
                sending, reading, read = side(config, stream, dataset)
            if not same(read, tests + records):
                raise SystemExit(f"{name} did not read what it sent")
            seconds[name].append(sending + reading)
            print(f"{name}: sent in {sending:.2f} s, read in {reading:.2f} s", flush=True)
    ours = np.array(seconds.pop("privdrift"))
    for name, theirs in seconds.items():
        ratios = theirs / ours
        spread = f"{min(ratios):.1f} to {max(ratios):.1f}"
        print(f"against {name}: {statistics.median(ratios):.1f} times as fast ({spread})")


if __name__ == "__main__":
    main()
