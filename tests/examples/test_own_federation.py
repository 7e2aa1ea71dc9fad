"""The user's own federation, in the real Flower and NVFlare. Like real runs they have no seed."""

import re
import runpy
import signal
import subprocess
import sys
import sysconfig

import pytest

from privdrift.learners.federated.flower.loopback import loopback
from privdrift.learners.federated.flower.programs import LOOPBACK, connection_file, environment
from privdrift.monitor import Monitor
from privdrift.monitor.api.guards import UNCHECKED
from privdrift.streams.run.folder import RunFolder
from support.own_loop import auc, audited
from support.runs import ROOT, audits

EXAMPLE = ROOT / "examples/own_federation"
NVFLARE = """
nvflare==2.9.0 blinker==1.9.0 docker==7.2.0 flask==3.1.3 flask-jwt-extended==4.6.0
flask-sqlalchemy==3.1.1 gunicorn==27.0.1 itsdangerous==2.2.0 msgpack==1.2.4 pyhocon==0.3.63
pyjwt==2.15.1 werkzeug==3.1.9
"""
"""With what it needs beyond our own environment."""
ON_LOOPBACK = """
import socket

bind, connect = socket.socket.bind, socket.socket.connect

def bind_locally(self, address):
    bind(self, ("127.0.0.1", address[1]) if address[0] == "" else address)

def connect_locally(self, address):
    if self.family == socket.AF_INET and address[0] not in ("127.0.0.1", "localhost"):
        raise OSError(f"{address} is not on loopback")
    connect(self, address)

socket.socket.bind, socket.socket.connect = bind_locally, connect_locally
"""
"""NVFlare tries ports on every interface, and finds its own address by aiming at a foreign one."""


def output(*command, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes, **options) as process:
        try:
            said, _ = process.communicate(timeout=600)
        finally:
            process.send_signal(signal.SIGINT)  # on which NVFlare ends what it has started
    assert process.returncode == 0, said
    return said


def check(run, said):
    rounds = re.findall(r"Round (\d), trained on (\d+) records", said)
    assert [number for number, _ in rounds] == ["1", "2", "3"], said
    history = audits(run)
    assert [findings.snapshot for findings in history] == ["1", "2", "3"]

    records = runpy.run_path(str(EXAMPLE / "task.py"))["pooled"]()
    with Monitor(run, label="y", id="id", holdout={"share": 0.4}) as monitor:
        allowed = monitor.may_train(records)
    assert {int(count) for _, count in rounds} == {allowed.sum()} != {len(allowed)}
    # That warning goes only once the ids that the clients reported have passed `trained=`.
    assert not any(UNCHECKED in findings.warnings for findings in history)

    assert audited(history[-1]) > 700
    assert auc(history[0]) < auc(history[-1])
    assert history[-1].verdict.status == "over budget"


@pytest.mark.slow
def test_flowers_server_audits_each_round(tmp_path):
    nodes = RunFolder.create(tmp_path / "nodes", {}, None)
    with loopback(nodes, clients=2, threads=1):
        config = "--run-config", f"out='{tmp_path / 'run'}'"
        variables = environment(connection_file(nodes).parent)
        said = output("flwr", "run", EXAMPLE, LOOPBACK, "--stream", *config, env=variables)
    check(tmp_path / "run", said)


@pytest.fixture
def python_with_nvflare(registry, tmp_path):
    """An environment that borrows our packages, and adds NVFlare's."""
    uv, folder = [sys.executable, "-m", "uv"], tmp_path / "env"
    subprocess.run([*uv, "venv", "-q", "-p", sys.executable, folder], check=True)
    install = "pip", "install", "-q", "--no-deps", "-p", folder
    subprocess.run([*uv, *install, *NVFLARE.split()], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "on_loopback.py").write_text(ON_LOOPBACK)
    ours = sysconfig.get_path("purelib")
    (site / "ours.pth").write_text(f"import on_loopback, site; site.addsitedir({ours!r})\n")
    return folder / "bin/python"


def test_nvflares_server_audits_each_round(python_with_nvflare, tmp_path):
    said = output(python_with_nvflare, EXAMPLE / "nvflare_job.py", "run", cwd=tmp_path)
    check(tmp_path / "run", said)
