"""Each stall, on real Kafka, raises its own alert in real Prometheus and fails /healthz."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from pathlib import Path
from urllib.error import HTTPError

import pytest

from privdrift.cli.processes.pipeline_looks import looks_of
from privdrift.dashboards.grafana.boards import dashboards
from privdrift.monitor.live.pipeline import watching_pipeline
from privdrift.monitor.readings import Findings, Verdict
from privdrift.monitor.serving import server
from privdrift.monitor.serving.gauges import Gauges
from privdrift.streams.ingest.loop import ingest
from privdrift.streams.log.interface import Cancelled
from support.grafana import panel_lines
from support.prometheus import opener, query, scraped, wait_until
from support.runs import ROOT, sets, start
from support.topics import Topic, encoded, loan

STALL = 10
CAUSES = "broker", "ingest", "transaction", "learner", "unlabelled", "bad", "inconclusive", "disk"
ENDLESS = "data.stop_at_end=false", "data.sample=100", f"monitor.stall={STALL}"


def get(url):
    try:
        with opener.open(url, timeout=30) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        with error:
            return error.code, error.read().decode()


def fired(name):
    """Every alert on the monitor's health that the run has ever had."""
    found = query(f'count_over_time(ALERTS{{run="{name}", kind="", alertstate="firing"}}[1h])')
    return {labels["alertname"].removeprefix("Privdrift") for labels, _ in found}


def gauge(metric, name, label):
    return {labels[label]: value for labels, value in query(f'privdrift_{metric}{{run="{name}"}}')}


def renamed(number):
    record = loan(number)
    return {"result": record.pop("outcome"), **record}


class Watched(ExitStack):
    """An ingest and the monitor's watch on it. No window closes, so no learner is missed."""

    def __init__(self, kafka, folder, *overrides):
        super().__init__()
        self.topic = topic = Topic(kafka, folder)
        topic.write([loan(n) for n in range(150)])
        topic.open("own_topic", *ENDLESS, "window.size=9000", "window.seconds=9000", *overrides)
        self.gauges, self._stop = Gauges(topic.name), threading.Event()
        self._ingest = self.enter_context(ThreadPoolExecutor(1)).submit(self._read)
        self.callback(self._stop.set)
        self.url = self.enter_context(server.serving(self.gauges, str, "127.0.0.1", 0))
        looks = looks_of(topic.config, topic.run)
        self.enter_context(watching_pipeline(topic.run, looks, self.gauges, STALL))
        self.port = int(self.url.rpartition(":")[2])

    def _read(self):
        with suppress(Cancelled), self.topic.run.connect(self._stop) as stream:
            ingest(self.topic.run, stream, self.topic.config.data, None)

    def stop_ingest(self):
        self._stop.set()
        self._ingest.result()


@pytest.fixture(scope="module")
def runs(kafka, prometheus, tmp_path_factory):
    """All at once, since each has to last."""
    names = "ingest", "transaction", "unlabelled", "exempt", "bad", "inconclusive"
    folder = tmp_path_factory.mktemp("stalls")

    def watched(name):
        return Watched(kafka, folder / name, *["monitor.unlabelled=1"] * (name == "exempt"))

    with ExitStack() as stack, ThreadPoolExecutor(len(names)) as pool:
        stack.enter_context(pytest.MonkeyPatch.context()).setattr(server, "LINGER", 0)
        runs = dict(zip(names, map(stack.enter_context, pool.map(watched, names)), strict=True))
        for run in runs.values():
            stack.enter_context(scraped(run.port))
        doubt = Verdict("inconclusive", "There are too few holdouts.", "loss", weak=True)
        runs["inconclusive"].gauges.show(Findings("1", verdict=doubt))
        for run in runs.values():
            wait_until(lambda run=run: 'stage="ingest"} 0' in get(f"{run.url}/metrics")[1])
        runs["ingest"].stop_ingest()
        runs["ingest"].topic.write([loan(n) for n in range(150, 190)])
        for name in ("unlabelled", "exempt"):
            runs[name].topic.write([renamed(n) for n in range(150, 750)])
        runs["bad"].topic.write([b"{not json" if n % 2 else loan(n) for n in range(150, 750)])
        topic = runs["transaction"].topic
        options = {"transactional_id": topic.name, "transaction_timeout_ms": 600_000}
        producer = stack.enter_context(closing(topic.producer(**options)))
        producer.init_transactions()
        producer.begin_transaction()
        stack.callback(producer.abort_transaction)
        producer.send(topic.name, encoded(loan(999)), partition=0).get()
        topic.write([loan(n) for n in range(150, 170)], partition=0)
        yield runs


@pytest.fixture
def broker(prometheus, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    fetched = Path(os.environ["PRIVDRIFT_TEST_TARGETS"]).parent
    with import_module("own_broker").own_broker(tmp_path / "services", fetched) as broker:
        yield broker


@pytest.mark.usefixtures("runs")  # whose stalls ripen meanwhile
def test_a_quiet_run_raises_nothing_until_its_learner_dies_and_then_its_broker(broker, tmp_path):
    topic = Topic(broker.address, tmp_path)
    topic.write([loan(n) for n in range(2050)])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, name = free.getsockname()[1], topic.name
    model = "learner.model=river.naive_bayes", "references.offline=0", "alerts.budget=0.7"
    file, overrides = topic.settings("own_topic", *ENDLESS, *model, "window.seconds=9000")
    options = file, *sets(*overrides, f"monitor.port={port}", f"name={name}")
    url = f"http://127.0.0.1:{port}"
    with scraped(port), ExitStack() as stack:
        jobs = {job: start(job, *options) for job in ("replay", "learn", "monitor")}
        for process in jobs.values():
            stack.enter_context(process)
            stack.callback(process.kill)
        wait_until(lambda: gauge("verdict", name, "status").get("within budget"), timeout=200)
        time.sleep(1.5 * STALL)
        assert gauge("backlog_records", name, "stage") == {"ingest": 0, "learner": 50}
        assert gauge("pipeline_alert", name, "cause") == dict.fromkeys(CAUSES, 0)
        assert (fired(name), get(f"{url}/healthz")) == (set(), (200, "ok\n"))

        jobs["learn"].kill()
        topic.write([loan(n) for n in range(2050, 4100)])
        assert wait_until(lambda: fired(name)) == {"LearnerStalled"}
        status, text = get(f"{url}/healthz")
        assert status == 503 and "The learner has 2,100 records waiting" in text

        broker.kill()
        assert wait_until(lambda: fired(name) - {"LearnerStalled"}) == {"BrokerDown"}
        said = f"Kafka at {broker.address} does not answer the monitor.\n"
        assert (get(f"{url}/healthz"), get(f"{url}/livez")) == ((503, said), (200, "ok\n"))
        assert not gauge("backlog_records", name, "stage")


@pytest.mark.parametrize(
    ("cause", "alert", "words"),
    [
        ("ingest", "IngestStalled", "The ingest has 40 offsets"),
        ("transaction", "OpenTransaction", "An open transaction holds back 21 offsets"),
        ("unlabelled", "LabelsMissing", "have no label"),
        ("bad", "BadRecords", "cannot be used"),
        ("inconclusive", "VerdictInconclusive", "inconclusive. There are too few holdouts."),
    ],
)
def test_a_stall_raises_its_own_alert_and_no_other(runs, cause, alert, words):
    run = runs[cause]
    assert wait_until(lambda: fired(run.topic.name), timeout=120) == {alert}
    status, text = get(f"{run.url}/healthz")
    assert status == 503 and words in text and text.count("\n") == 1


def test_a_run_that_allows_unlabelled_records_shows_their_share_and_raises_nothing(runs):
    wait_until(lambda: fired(runs["unlabelled"].topic.name))
    name = runs["exempt"].topic.name
    assert gauge("message_share", name, "outcome") == {"unlabelled": 1, "bad": 0}
    assert (fired(name), get(f"{runs['exempt'].url}/healthz")[0]) == (set(), 200)


def test_the_panels_show_a_stall(runs):
    name, (board,) = runs["transaction"].topic.name, dashboards()[2:3]
    wait_until(lambda: fired(name))

    def shown(title):
        return panel_lines(board, title, {"run": name}, (time.time() - 1, time.time()))

    assert shown("Records waiting") == {"ingest": 0, "open transaction": 21, "learner": 150}
    assert [cause for cause, firing in shown("Stalls").items() if firing] == ["transaction"]
    assert shown("Unlabelled and bad messages") == {"unlabelled": 0, "bad": 0}
