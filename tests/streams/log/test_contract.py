"""What every implementation of `Log` must do."""

import importlib
import inspect
import pkgutil
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest

import privdrift.streams
from privdrift.streams import InputError, RunError
from privdrift.streams.log.interface import Log, Message
from privdrift.streams.log.kafka.log import LeasedLog
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.run.run import open_log

METHODS = [name for name in vars(Log) if not name.startswith("_")]
SETTINGS = {
    "SqliteLog": lambda request: LogSettings(),
    "KafkaLog": lambda request: LogSettings(brokers=request.getfixturevalue("kafka")),
}
SETTINGS["LeasedLog"] = SETTINGS["KafkaLog"]
HELD = SimpleNamespace(confirm=lambda: None, check=lambda: None)
"""A lease that is never lost."""
WRITER = """
import sys, pathlib
from privdrift.streams.run.run import LogSettings, open_log
settings, folder, topic, name = sys.argv[1:]
log = open_log(LogSettings.model_validate_json(settings), pathlib.Path(folder))
log.create(topic, 1, keep_forever=False)
for number in range(40):
    print(log.append(topic, 0, f"{name} {number}".encode()), flush=True)
import os; os._exit(0)
"""


def implementations():
    for found in pkgutil.walk_packages(privdrift.streams.__path__, "privdrift.streams."):
        for name, kind in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            is_log = kind is not Log and all(hasattr(kind, method) for method in METHODS)
            if is_log and kind.__module__ == found.name:
                yield name


@pytest.fixture(params=list(implementations()))
def kind(request):
    return request.param


@pytest.fixture
def settings(kind, request):
    return SETTINGS[kind](request)


@pytest.fixture
def connect(kind, settings, tmp_path):
    def opened():
        return LeasedLog(settings, HELD) if kind == "LeasedLog" else open_log(settings, tmp_path)

    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(opened()))


@pytest.fixture
def log(connect):
    return connect()


@pytest.fixture
def name():
    return f"test-{uuid.uuid4().hex}"


@pytest.fixture
def topic(log, name):
    log.create(name, 2, keep_forever=False)
    return name


def read_all(log, topic, partition, count, timeout=0):
    values = []
    while len(values) < count:
        messages = log.read(topic, partition, len(values), timeout)
        assert messages
        assert [m.offset - len(values) for m in messages] == list(range(len(messages)))
        values += [m.value for m in messages]
    return values


def test_each_partition_counts_its_own_offsets(log, topic):
    assert log.end(topic) == {0: 0, 1: 0}
    assert [log.append(topic, p, b"x") for p in (0, 1, 0, 0, 1)] == [0, 0, 1, 2, 1]
    assert log.end(topic) == {0: 3, 1: 2}


def test_a_poll_by_another_instance_returns_the_stored_bytes(log, topic, connect):
    values = [b"", b"\x00\xff", bytes(range(256)) * 100]
    for value in values:
        log.append(topic, 1, value)
    found = read_all(connect(), topic, 1, 3)
    assert found == values
    assert {type(value) for value in found} == {bytes}


def test_a_poll_sees_a_message_as_soon_as_it_is_confirmed(log, topic, connect):
    reader = connect()
    for offset in range(20):
        assert reader.read(topic, 0, offset, 0.01 * (offset % 2)) == []
        log.append(topic, 0, b"%d" % offset)
        assert reader.read(topic, 0, offset, 0) == [Message(offset, b"%d" % offset)]


def test_a_reader_may_jump_between_topics_partitions_and_offsets(log, topic):
    log.create(f"{topic}-other", 1, keep_forever=True)
    places = [(topic, 0), (topic, 1), (f"{topic}-other", 0)]
    for offset in range(6):
        for place in places:
            log.append(*place, repr((place, offset)).encode())
    for index, offset in np.random.default_rng(0).integers((3, 6), size=(40, 2)).tolist():
        place = places[index]
        assert log.read(*place, offset, 0)[0] == Message(offset, repr((place, offset)).encode())


def test_a_waiting_read_returns_a_message_that_comes_later(log, topic, connect):
    writer = threading.Timer(0.3, connect().append, (topic, 0, b"late"))
    writer.start()
    assert log.read(topic, 0, 0, 30) == [Message(0, b"late")]
    writer.join()


def test_a_read_is_bounded_in_size(log, topic):
    values = [bytes([number]) * 1_000_000 for number in range(10)]
    for value in values:
        log.append(topic, 0, value)
    assert 1 <= len(log.read(topic, 0, 0, 0)) <= 5
    assert read_all(log, topic, 0, 10) == values


def test_the_message_limit_is_exact(log, topic):
    limit = log.message_limit(topic)
    assert limit >= 1_000_000
    value = np.random.default_rng(0).bytes(limit)
    with pytest.raises(RunError, match="too large"):
        log.append(topic, 0, value + b"x")
    assert log.append(topic, 0, value) == 0
    assert log.read(topic, 0, 0, 0) == [Message(0, value)]


def test_an_offset_past_the_end_is_refused_and_the_log_stays_usable(log, topic):
    log.append(topic, 0, b"only")
    with pytest.raises(RunError, match="offset 2 lies past the end"):
        log.read(topic, 0, 2, 0)
    assert log.read(topic, 0, 0, 0) == [Message(0, b"only")]


def test_creating_a_topic_again_keeps_its_messages(log, topic):
    log.append(topic, 0, b"kept")
    log.create(topic, 2, keep_forever=False)
    with pytest.raises(InputError, match="has 2 partitions, not 3"):
        log.create(topic, 3, keep_forever=False)
    assert log.end(topic) == {0: 1, 1: 0}


def test_racing_creators_all_succeed(connect, name):
    def create(number):
        log = connect()
        log.create(name, 4, keep_forever=True)
        return log.append(name, number, b"first")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(create, range(4))) == [0] * 4


def test_a_missing_topic_is_reported_and_never_made(log, name):
    for use in (
        lambda: log.append(name, 0, b"x"),
        lambda: log.read(name, 0, 0, 0),
        lambda: log.message_limit(name),
        lambda: log.end(name),
    ):
        with pytest.raises(RunError, match=f"no topic '{name}'"):
            use()


def test_a_missing_partition_is_reported(log, topic):
    with pytest.raises(RunError, match="partition 2"):
        log.append(topic, 2, b"x")
    with pytest.raises(RunError, match="partition 2"):
        log.read(topic, 2, 0, 0)


def test_processes_that_write_at_once_and_never_close_lose_nothing(settings, tmp_path, log, name):
    command = [sys.executable, "-c", WRITER, settings.model_dump_json(), tmp_path, name]
    writers = {w: subprocess.Popen([*command, w], stdout=subprocess.PIPE) for w in "abc"}
    log.create(name, 1, keep_forever=False)
    values = read_all(log, name, 0, 120, timeout=60)
    for writer, process in writers.items():
        offsets = map(int, process.communicate()[0].split())
        assert [values[o].decode() for o in offsets] == [f"{writer} {n}" for n in range(40)]
