"""The commands as a user types them."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import closing

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams.run.folder import RunFolder
from support import prometheus as real_prometheus
from support.runs import ROOT, SMALL, audits, finish, numbers, privdrift, run_jobs, sets, start

pytestmark = pytest.mark.slow

LEAN = (*SMALL, "references.offline=0")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    real_prometheus.wait_until(condition, timeout=300)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    run_jobs(out, *LEAN, "learner.threads=1", "monitor.threads=1")
    return out


def test_ctrl_c_stops_every_process_and_the_run_resumes_to_the_same_readings(tmp_path, undisturbed):
    stalling = sets(*LEAN, "learner.threads=1", "monitor.threads=1", "data.path=stall")
    held = start("run", "--out", tmp_path, *stalling, start_new_session=True)
    try:
        wait_for(lambda: (tmp_path / "history.sqlite").exists() and audits(tmp_path))
        second = privdrift("run", "--out", tmp_path)
        assert (second.returncode, "in use" in second.stderr) == (2, True)
    finally:
        os.killpg(held.pid, signal.SIGINT)
    stopped = finish(held)
    assert (stopped.returncode, "to resume" in stopped.stderr) == (130, True)
    for job in ("run", "replay", "learner", "monitor"):
        with RunFolder.open(tmp_path).claim(job):
            pass

    resumed = privdrift("run", "--out", tmp_path, "--set", "data.path=")
    assert resumed.returncode == 0, resumed.stderr
    assert "Verdict on snapshot 6" in resumed.stdout
    assert numbers(tmp_path) == numbers(undisturbed)
    assert (tmp_path / "report.html").exists()


def test_the_three_commands_started_apart_give_the_same_readings(tmp_path, undisturbed):
    (tmp_path / "empty.toml").touch()
    options = ["--out", tmp_path / "run", *sets(*LEAN, "learner.threads=1", "monitor.threads=1")]
    started = [
        start(job, tmp_path / "empty.toml", *options) for job in ("monitor", "learn", "replay")
    ]
    assert [finish(process).returncode for process in started] == [0, 0, 0]
    assert numbers(tmp_path / "run") == numbers(undisturbed)


def test_when_one_process_dies_the_others_stop_and_the_cause_is_shown(tmp_path):
    done = privdrift(
        "run", "--out", tmp_path, *sets(*LEAN, "learner.objective=support.plugins:dying")
    )
    assert done.returncode == 1
    assert "the learner was ended by signal 9" in done.stderr
    with RunFolder.open(tmp_path).claim("monitor"):
        pass


def test_a_port_in_use_is_named(tmp_path):
    with closing(socket.create_server(("127.0.0.1", 0))) as taken:
        port = taken.getsockname()[1]
        done = privdrift("run", "--out", tmp_path, *sets(*LEAN, f"monitor.port={port}"))
    assert done.returncode == 2
    assert f"port {port} of 127.0.0.1: it is in use" in done.stderr


def test_a_missing_broker_is_named_and_leaves_no_folder(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    done = privdrift("run", "--out", tmp_path / "run", *sets(*LEAN, f"log.brokers={address}"))
    assert done.returncode == 1
    assert [address in line for line in done.stderr.splitlines()] == [True]
    assert not (tmp_path / "run").exists()


def test_history_prints_each_reading_as_a_json_line_without_importing_torch(undisturbed):
    command = [sys.executable, "-X", "importtime", "-m", "privdrift.cli", "history"]
    done = subprocess.run([*command, undisturbed, "--json"], capture_output=True, text=True)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(lines) == sum(len(findings.readings) for findings in audits(undisturbed))
    assert list(lines[0]) == ["snapshot", "time", "metric", "labels", "value", "low", "high"]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert "torch" not in imported


def test_cifar_reads_the_same_through_kafka_and_prometheus_answers(
    tmp_path, real_data, kafka, prometheus
):
    short = f"data.path={real_data / 'cifar100'}", "data.limit=1000", "learner.epochs=2"
    short += "holdout.share=0.25", "monitor.test_pool=400", "monitor.every=2", "log.partitions=2"
    command = "run", ROOT / "examples/cifar20.toml", *sets(*short)
    embedded = privdrift(*command, "--out", tmp_path / "embedded", "--set", "monitor.port=0")
    assert embedded.returncode == 0, embedded.stderr

    port, name = free_port(), f"cifar-{os.getpid()}"
    through = sets(f"log.brokers={kafka}", f"monitor.port={port}", f"name={name}")
    served = start(*command, "--out", tmp_path / "kafka", *through, "--serve")
    try:
        with real_prometheus.scraped(port, run=name):
            wait_for(lambda: served.poll() is not None or (tmp_path / "kafka/report.html").exists())
            wait_for(lambda: real_prometheus.query(f'privdrift_stream_ended{{run="{name}"}} == 1'))
            answer = real_prometheus.query(f'privdrift_mia_auc{{run="{name}",attack="loss"}}')
    finally:
        served.send_signal(signal.SIGINT)
    assert finish(served).returncode == 0

    assert not (tmp_path / "kafka/log.sqlite").exists()
    assert LEARNER.store(tmp_path / "kafka").numbers() == list(range(1, 9))
    assert numbers(tmp_path / "kafka") == numbers(tmp_path / "embedded")
    last = audits(tmp_path / "kafka")[-1]
    stored = {r.labels["cohort"]: r.value for r in last.select("mia_auc", attack="loss")}
    assert set(stored) == {*"ABCD", "recent", "all"}
    assert {labels["cohort"]: value for labels, value in answer} == stored
