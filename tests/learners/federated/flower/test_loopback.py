"""Flower itself: a SuperLink, two SuperNodes and Kafka. Each order costs a start of torch."""

import os
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
import safetensors.numpy

from privdrift.cli.processes.flower import own_flower
from privdrift.learners.snapshots.model_sets import LEARNER, MODEL
from support.runs import ROOT, run_jobs

SETTINGS = (
    *("data.name=support.federated:one_window", "learner.model=support.federated:tiny"),
    *("federation.clients=2", "learner.batch_size=16", "learner.precision=float32"),
)


def weights(out):
    store = LEARNER.store(out)
    return safetensors.numpy.load(store.read(store.manifest(2), f"{MODEL}.safetensors"))


def alive(group):
    """The processes of a group, without the dead that are still to be reaped."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, own_group = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        found += [stat.parent.name] if int(own_group) == group and state != "Z" else []
    return found


def test_two_supernodes_on_kafka_train_the_embedded_model_and_leave_no_process(
    tmp_path, kafka, monkeypatch
):
    if (flwr := find_spec("flwr")) is None:
        pytest.skip("needs Flower: pip install '.[flower]'")
    # Without stored bytecode, each of a dozen processes would compile Flower or torch afresh.
    if not Path(flwr.cached).exists():
        monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path / "bytecode"))
        monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    out = tmp_path / 'it\'s a "run"'
    flower = (*SETTINGS, "federation.engine=flower", f"log.brokers={kafka}", "log.partitions=2")
    config, folder = run_jobs(out, *flower, jobs=["replay"])
    with own_flower(config, folder) as processes:
        group = os.getpgid(processes[0].pid)
        run_jobs(out, *flower, jobs=["learner"])
        assert [process.poll() for process in processes] == [None] * 4
    for _ in range(100):
        time.sleep(0.1 * len(alive(group)))
    assert alive(group) == []

    run_jobs(tmp_path / "embedded", *SETTINGS, jobs=["replay", "learner"])
    expected, found = weights(tmp_path / "embedded"), weights(out)
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert found[name].dtype == tensor.dtype
        assert found[name] == pytest.approx(tensor, abs=1e-6), name
    assert LEARNER.store(out).manifest(2).facts[MODEL]["clients_trained"] == 2
