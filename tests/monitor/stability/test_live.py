"""Domains go through real Kafka to a real learner, and real Prometheus scrapes the monitor."""

import socket
import uuid

import pytest

from support.prometheus import query, scraped, wait_until
from support.runs import audits, run_jobs

pytestmark = pytest.mark.slow

QUICK = ("references.offline=0", "learner.learning_rate=0.01", "learner.epochs=2")
TWO_WINDOWS = ("window.size=3000", "probes.attributes=colour", "probes.attacker_steps=600")
STREAMS = {
    "slab": ("data.name=slab", "probes.randomised=x1", "probes.attacker_steps=100"),
    "steady": ("data.name=support.domains:steady", *TWO_WINDOWS),
    "planted": ("data.name=support.domains:turns_spurious", *TWO_WINDOWS),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def scraped_run(out, port, overrides):
    """The run's audits, and its gauges in Prometheus while the monitor still serves them."""
    name, gauges = uuid.uuid4().hex, {}
    overrides = (*QUICK, *overrides, f"name={name}", f"monitor.port={port}")
    run_jobs(out, *overrides, jobs=("replay", "learner"))

    def progress(done, size, *_):
        if done == size and not gauges:
            newest = f'privdrift_last_audit_snapshot{{run="{name}"}} == {audits(out)[-1].snapshot}'
            wait_until(lambda: query(newest), "a scrape of the last audit")
            for labels, value in query(f'{{run="{name}"}}'):
                gauges.setdefault(labels["__name__"], []).append((labels, value))

    def gauge(metric, **wanted):
        series = gauges[f"privdrift_{metric}"]
        (value,) = (value for labels, value in series if wanted.items() <= labels.items())
        return value

    run_jobs(out, *overrides, jobs=["monitor"], progress=progress)
    return audits(out), gauge


@pytest.fixture(scope="module")
def runs(kafka, prometheus, tmp_path_factory):
    port = free_port()
    with scraped(port):
        return {
            name: scraped_run(tmp_path_factory.mktemp(name), port, (*own, f"log.brokers={kafka}"))
            for name, own in STREAMS.items()
        }


@pytest.mark.parametrize(
    ("metric", "labels"),
    [
        ("mean_rank", {"pairs": "targets"}),
        ("randomised_auc", {"features": "x1"}),
        ("accuracy", {"split": "ood"}),
        ("attribute_accuracy", {"attribute": "domain"}),
    ],
)
def test_slabs_readings_reach_prometheus(runs, metric, labels):
    history, gauge = runs["slab"]
    assert gauge(metric, **labels) == history[-1].one(metric, **labels).value
    assert all(reading.value for reading in history[-1].select("probe_success"))


def test_erm_on_slab_rests_on_the_linear_feature(runs):
    _, gauge = runs["slab"]
    assert gauge("randomised_auc_high", features="x1") < 0.65
    assert gauge("domain_accuracy", domain="0.9") < 0.65 < gauge("domain_accuracy", domain="0.2")


@pytest.mark.parametrize(
    "labels",
    [
        {"kind": "attribute_leak", "cohort": "attribute:colour"},
        {"kind": "stability_drop", "cohort": "rank:targets"},
    ],
    ids=lambda labels: labels["kind"],
)
def test_an_alert_fires_on_the_planted_change_and_stays_quiet_without_it(runs, labels):
    for name, expected in {"steady": 0, "planted": 1}.items():
        history, gauge = runs[name]
        assert gauge("alert", **labels) == expected
        states = [findings.one("alert", **labels).value for findings in history[1:]]
        assert states == [0, expected, expected]
