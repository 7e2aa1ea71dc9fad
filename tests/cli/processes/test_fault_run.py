"""A short fault run, and other uses of a broker that may be killed."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from privdrift.streams.ingest.loop import ingest
from privdrift.streams.ingest.reader import TopicReader
from privdrift.streams.log.interface import Cancelled
from privdrift.streams.log.kafka.log import KafkaLog
from privdrift.streams.log.settings import LogSettings
from support.commands import SLOW, apart, assert_sigterm_stops, at_work
from support.prometheus import wait_until
from support.runs import ROOT, sets
from support.topics import Topic, encoded, loan, role

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="deploy/services needs Linux"),
]


@pytest.fixture(scope="module")
def faults():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        yield import_module("fault_run")


@pytest.fixture(scope="module")
def services(faults, prometheus, tmp_path_factory):
    fetched = Path(os.environ["PRIVDRIFT_TEST_TARGETS"]).parent
    with faults.own_broker(tmp_path_factory.mktemp("broker") / "services", fetched) as broker:
        yield broker


@pytest.fixture
def broker(services):
    if not services.is_up():
        services.start()
        services.await_up()
    return services


def test_kills_and_a_broker_restart_change_nothing_and_a_gate_rides_it_out(
    faults, broker, tmp_path
):
    records, cancelled = 4 * faults.COHORT, threading.Event()
    topic = Topic(broker.address, tmp_path, 1)
    topic.write([loan(n) for n in range(100)])
    topic.open("own_trainer", "data.stop_at_end=false", "data.sample=100")

    def gate():
        with topic.run.connect(cancelled) as stream, pytest.raises(Cancelled):
            ingest(topic.run, stream, topic.config.data, topic.gated)

    with ThreadPoolExecutor(1) as thread:
        gating = thread.submit(gate)
        try:
            assert (
                faults.fault_run(tmp_path, broker, faults.plan_kills(12, 1, records, 1), records)
                == []
            )
            topic.write([loan(n) for n in range(100, 200)])
            wait_until(lambda: gating.done() or topic.state().account.records == 200, timeout=300)
        finally:
            cancelled.set()
        gating.result()
    allowed = [encoded(loan(n)) for n in range(200) if role(n) != "holdout"]
    assert [message.value for message in topic.read(topic.gated)[0]] == allowed


def test_the_comparison_finds_what_is_changed_lost_or_doubled(faults):
    calm = {"readings": [0.5, 0.7], "alerts": ["rise"], "windows": [[0, 1], [2]]}
    assert faults.differences(calm, calm, 3) == []
    for change in ({"readings": [0.5, 0.71]}, {"alerts": []}, {"alerts": ["rise", "rise"]}):
        assert len(faults.differences(calm, calm | change, 3)) == 1
    for change in ({"windows": [[0, 1], [1, 2]]}, {"windows": [[0], [2]]}, {"alerts": []}):
        assert len(faults.differences(calm | change, calm | change, 3)) == 1


def test_processes_say_that_the_broker_is_dead_and_stop_on_sigterm(broker, tmp_path, caplog):
    topic, out = Topic(broker.address, tmp_path, 1), tmp_path / "apart"
    topic.write([loan(n) for n in range(200)])
    endless = *SLOW[:3], "data.stop_at_end=false", "data.sample=100", "references.offline=0"
    file, overrides = topic.settings("own_topic", *endless)
    with (
        at_work(out, apart(out, f"log.brokers={broker.address}")) as processes,
        at_work(topic.out, [("run", file, *sets(*overrides))]) as together,
        closing(KafkaLog(LogSettings(brokers=broker.address))) as log,
    ):
        behind = TopicReader(log, topic.name, {})
        broker.kill()
        # One that the outage meets amid a backlog, and that is stopped once it has warned.
        log.heed(SimpleNamespace(wait=lambda _: "Trying for up to 5 min" in caplog.text))
        with pytest.raises(Cancelled):
            behind.read(10)
        for process in processes + together:
            assert any(line.startswith("Trying for up to 5 min") for line in process.stderr)
        assert_sigterm_stops(processes + together)
