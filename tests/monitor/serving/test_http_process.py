import ctypes
import os
import shlex
import signal
import socket
import struct
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.error import HTTPError
from urllib.request import Request

import pytest
from prometheus_client import generate_latest

from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.monitor import Findings
from privdrift.monitor.history.history import History
from privdrift.monitor.serving import http_process, http_supervisor, server
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from privdrift.streams import RunError, Schema
from privdrift.streams.progress import silent
from privdrift.streams.run.run import Run
from support.prometheus import opener, wait_until

posix = pytest.mark.skipif(os.name != "posix", reason="elsewhere the server is a thread")
MONITOR = """
import sys
from privdrift.monitor.serving import http_supervisor
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
http_supervisor.SILENCE = 5
with serving(Gauges("run"), str, "127.0.0.1", 0) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


def get(url):
    with opener.open(url, timeout=60) as response:
        return response.read()


def status(url):
    try:
        get(url)
    except HTTPError as error:
        error.close()
        return error.code
    return 200


def is_free(url):
    try:
        socket.create_server(("127.0.0.1", int(url.rpartition(":")[2]))).close()
    except OSError:
        return False
    return True


def audit(cohort="a"):
    findings = Findings("7")
    findings.add("mia_auc", {"attack": "loss", "cohort": cohort}, 1 / 3, 0.1, 0.7)
    return findings


@pytest.fixture
def children(monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *a, **k: started.append(start(*a, **k)) or started[-1]
    )
    return started


@pytest.mark.parametrize("process", [pytest.param(True, marks=posix), False])
def test_the_page_is_what_the_library_makes_of_the_gauges(process, monkeypatch):
    monkeypatch.setattr(http_supervisor, "INHERITS_SOCKETS", process)
    gauges = Gauges("run")
    with serving(gauges, lambda: "größe\n", "127.0.0.1", 0) as url:
        gauges.show(audit('två\n"rader"\\'))
        assert get(f"{url}/metrics") == generate_latest(gauges)
        gauges.health = lambda: {"stream_ended": 1.0}
        wait_until(lambda: b"stream_ended" in get(f"{url}/metrics"))
        assert get(f"{url}/?a=b").decode() == "größe\n"
    wait_until(lambda: is_free(url))


def test_a_report_that_is_slow_or_fails_holds_up_no_scrape(caplog):
    drawing, may_fail = threading.Event(), threading.Event()

    def page():
        drawing.set()
        may_fail.wait(120)
        raise ValueError("no ink")

    gauges = Gauges("run")
    with serving(gauges, page, "127.0.0.1", 0) as url, ThreadPoolExecutor() as reader:
        assert get(f"{url}/healthz") == b"ok\n" and not drawing.is_set()
        report = reader.submit(status, url)
        assert drawing.wait(60)
        gauges.show(audit())
        assert b"mia_auc" in get(f"{url}/metrics")
        may_fail.set()
        assert report.result() == 500
    assert "could not be drawn: no ink" in caplog.text


@posix
def test_a_scrape_is_answered_while_the_monitor_holds_the_gil():
    with serving(Gauges("run"), str, "127.0.0.1", 0) as url:
        client = "import http.client as h; c = h.HTTPConnection('%s', timeout=30); "
        client += "c.request('GET', '/metrics'); assert c.getresponse().status == 200"
        command = shlex.join([sys.executable, "-c", client % url.removeprefix("http://")])
        assert ctypes.PyDLL(None).system(command.encode()) == 0  # such a call keeps the GIL


@posix
def test_a_server_that_dies_is_replaced_and_none_is_left(children, caplog):
    gauges = Gauges("run")
    with serving(gauges, lambda: "page", "127.0.0.1", 0) as url:
        gauges.show(audit())
        children[0].kill()
        wait_until(lambda: len(children) == 2)
        assert (get(f"{url}/metrics"), get(url)) == (generate_latest(gauges), b"page")
    assert "Starting another" in caplog.text
    assert None not in [child.returncode for child in children] and is_free(url)


@posix
def test_a_replaced_server_still_waits_for_the_last_scrape(children, caplog, monkeypatch):
    caplog.set_level("INFO", "privdrift")
    monkeypatch.setattr(server, "LINGER", 0)
    gauges, headers = Gauges("run"), {"X-Prometheus-Scrape-Timeout-Seconds": "10"}
    with serving(gauges, str, "127.0.0.1", 0) as url:
        get(Request(f"{url}/metrics", headers=headers))
        gauges.show(audit())
        children[0].kill()
        wait_until(lambda: len(children) == 2)
    assert "for Prometheus to scrape the last audit" in caplog.text


def test_a_restarted_monitor_serves_its_last_audit_while_it_waits(tmp_path, monkeypatch, caplog):
    config = resolve_config(None, tmp_path / "run", ["monitor.port=0"])
    folder, pages = open_run(config, replays=False), []
    with closing(History(folder.path)) as history:
        history.commit(audit(), {}, history.resume(2, Schema(("a", "b"), (1,)))[1], None)

    def brokers_away(_):
        (url,) = {each.args[0] for each in caplog.records if each.msg.startswith("Gauges at")}
        pages.append(get(f"{url}/metrics"))
        raise RunError("the brokers are away")

    caplog.set_level("INFO", "privdrift")
    monkeypatch.setattr(Run, "connect", brokers_away)
    with pytest.raises(RunError, match="brokers are away"):
        do_job("monitor", config, folder, silent, supervised=False)
    assert b"privdrift_mia_auc{" in pages[0]


@posix
def test_a_server_that_cannot_start_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "absent"))
    with pytest.raises(RunError, match="cannot start"), serving(Gauges("r"), str, "127.0.0.1", 0):
        pass


@pytest.mark.slow
@posix
def test_a_frozen_monitor_is_unhealthy_and_a_killed_one_frees_its_port():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", MONITOR], text=True, **pipes) as monitor:
        try:
            url = monitor.stdout.readline().strip()
            monitor.send_signal(signal.SIGSTOP)
            wait_until(lambda: status(f"{url}/healthz") == status(f"{url}/metrics") == 503)
            monitor.send_signal(signal.SIGCONT)
            wait_until(lambda: status(f"{url}/healthz") == 200)
        finally:
            monitor.kill()
        # The server shares this pipe, so its end is the server's too.
        assert "Traceback" not in monitor.communicate(timeout=60)[1]
    wait_until(lambda: is_free(url))


def test_a_client_that_resets_its_connection_prints_nothing(capfd):
    with serving(Gauges("run"), str, "127.0.0.1", 0) as url:
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as client:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            assert status(f"{url}/healthz") == 200
        assert status(f"{url}/metrics") == 200
    assert capfd.readouterr().err == ""


def test_replaced_gauges_are_freed_at_once():
    showing = http_process._Showing([("auc", "An AUC.", [({"cohort": "all"}, 0.5)])])
    (family,) = map(weakref.ref, showing.registry.collect())
    del showing
    assert family() is None
