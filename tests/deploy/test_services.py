import json
import os
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.request import Request

import pytest
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from privdrift.streams import RunError
from privdrift.streams.log.kafka import clients
from privdrift.streams.log.settings import LogSettings
from privdrift.streams.run.run import open_log
from support.prometheus import opener, pages, query, scraped, wait_until

SCRIPT = Path(__file__).parents[2] / "deploy" / "services"
PORTS = [
    "KAFKA",
    "KAFKA_SASL",
    "KAFKA_CONTROLLER",
    "PROMETHEUS",
    "ALERTMANAGER",
    "WEBHOOK",
    "METRICS",
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="deploy/services needs Linux"),
]


def services(state, *arguments, **variables):
    env = {"PATH": os.environ["PATH"], "PRIVDRIFT_SERVICES": str(state)} | variables
    return subprocess.run([SCRIPT, *arguments], env=env, capture_output=True, text=True)


def test_prometheus_scrapes_a_registered_target(prometheus):
    registry = CollectorRegistry()
    Gauge("answer", "A constant.", registry=registry).set(42)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    with server, scraped(server.server_port) as run:
        ((labels, value),) = wait_until(lambda: query(f'answer{{run="{run}"}}'))
        server.shutdown()
    assert (labels["job"], value) == ("privdrift", 42)


def test_the_alerts_of_one_run_make_one_page(alertmanager, webhook):
    run = uuid.uuid4().hex
    alerts = [{"labels": {"alertname": name, "run": run}} for name in ("First", "Second")]
    alerts.append({"labels": {"alertname": "Third", "run": f"not-{run}"}})
    headers = {"Content-Type": "application/json"}
    with pages(run) as received:
        request = Request(f"{alertmanager}/api/v2/alerts", json.dumps(alerts).encode(), headers)
        opener.open(request, timeout=30).close()
        (page,) = wait_until(lambda: received)
    assert {alert["labels"]["alertname"] for alert in page["alerts"]} == {"First", "Second"}


def test_a_second_copy_runs_beside_the_first_and_its_end_is_reported(
    prometheus, tmp_path, monkeypatch
):
    first = Path(os.environ["PRIVDRIFT_TEST_TARGETS"]).parent
    (tmp_path / "kafka-jars").symlink_to(first / "kafka-jars")
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in PORTS]
        ports = {
            f"PRIVDRIFT_PORT_{name}": str(server.getsockname()[1])
            for name, server in zip(PORTS, free, strict=True)
        }
    with ExitStack() as stack:
        stack.callback(services, tmp_path, "stop")
        started = services(tmp_path, "start", **ports)
        assert started.returncode == 0, started.stderr
        assert services(tmp_path, "start", **ports).stderr == started.stderr
        settings = LogSettings(brokers=f"127.0.0.1:{ports['PRIVDRIFT_PORT_KAFKA']}")
        log = stack.enter_context(closing(open_log(settings, tmp_path)))
        log.create("records", 1, keep_forever=False)
        log.append("records", 0, b"x")
        assert log.end("records") == {0: 1}

        services(tmp_path, "stop")
        monkeypatch.setattr(clients, "PATIENCE_SECONDS", 0.2)
        with pytest.raises(RunError, match="brokers are up"):
            log.read("records", 0, 1, 0)
        with pytest.raises(RunError, match="brokers are up"):
            log.append("records", 0, b"y")
    assert services(tmp_path, "status").stdout.count("stopped") == 3
    assert services(first, "status").returncode == 0


def test_seaweedfs_starts_alone_on_loopback_and_stops(s3, tmp_path):
    first = Path(os.environ["PRIVDRIFT_TEST_TARGETS"]).parent
    for name in ("kafka-jars", "seaweedfs"):
        (tmp_path / name).symlink_to(first / name)
    names = [part + kind for part in ("S3", "MASTER", "VOLUME", "FILER") for kind in ("", "_GRPC")]
    with ExitStack() as stack:
        free = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in names]
        ports = dict(zip(names, (server.getsockname()[1] for server in free), strict=True))
    with ExitStack() as stack:
        stack.callback(services, tmp_path, "stop")
        variables = {f"PRIVDRIFT_PORT_{name}": str(port) for name, port in ports.items()}
        started = services(tmp_path, "start", "seaweedfs", **variables)
        assert (started.returncode, started.stderr.count("stopped")) == (0, 3), started.stderr
        process = Path("/proc", (tmp_path / "seaweedfs.pid").read_text().split()[0])
        sockets = {os.path.realpath(file).rpartition("/")[2] for file in process.glob("fd/*")}
        rows = [
            line.split()
            for table in process.glob("net/tcp*")
            for line in table.read_text().splitlines()
        ]
        listening = {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
        assert listening == {f"0100007F:{port:04X}" for port in ports.values()}
    assert services(tmp_path, "status").stdout.count("stopped") == 4


def test_a_port_in_use_is_named_and_nothing_starts(prometheus, tmp_path):
    # The pom.xml in that folder is all that marks the jars as fetched.
    (tmp_path / "kafka-jars").symlink_to(SCRIPT.parent / "kafka")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = services(tmp_path, "start", PRIVDRIFT_PORT_KAFKA=port)
    assert result.returncode == 1
    assert f"port {port}, for kafka, is in use" in result.stderr
    assert not list(tmp_path.glob("*.pid"))


def test_stop_spares_a_process_that_took_over_a_pid(tmp_path):
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        (tmp_path / "kafka.pid").write_text(f"{other.pid} 1 {boot}")
        assert services(tmp_path, "stop").returncode == 0
        assert other.poll() is None


@pytest.mark.parametrize(
    ("command", "variables", "status", "message"),
    [
        ("start", {}, 1, "fetch' first"),
        ("env", {}, 1, "not all running"),
        ("restart", {}, 2, "Usage"),
        ("start minio", {}, 2, "Usage"),
        ("start", {"PRIVDRIFT_PORT_OFFSET": "ten"}, 2, "whole number"),
        ("start", {"PRIVDRIFT_PORT_OFFSET": "60000"}, 2, "not a port"),
        ("start", {"PRIVDRIFT_PORT_KAFKA": "9090"}, 2, "share port 9090"),
    ],
)
def test_misuse_is_explained(tmp_path, command, variables, status, message):
    result = services(tmp_path, *command.split(), **variables)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
