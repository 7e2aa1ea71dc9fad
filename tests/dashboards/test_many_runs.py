"""Runs that share the real Kafka, Prometheus and Alertmanager, and one set of dashboards."""

import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from types import SimpleNamespace

import pytest
import yaml

from privdrift.cli.processes.jobs import do_job
from privdrift.cli.run_folder.opening import open_run, resolve_config
from privdrift.dashboards.grafana.boards import dashboards
from privdrift.dashboards.rules import rules_file
from privdrift.monitor.alerts.stories import stories
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from privdrift.streams import InputError
from privdrift.streams.progress import silent
from support.grafana import lines, options, panel_lines
from support.prometheus import pages, query, scraped, wait_until
from support.runs import SMALL, audits, numbers, run_jobs

BOARDS = dashboards()
MARKS = BOARDS[0]["annotations"]["list"]
RULES = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(rules_file("runbook.md", 6))["groups"]
    for rule in group["rules"]
}
LEAK = "data.name=support.streams:turns_noisy", "learner.epochs=20", "monitor.every=20"
DRIFT = "data.name=support.streams:shifts_at_last"
SETTINGS = {"leaky": ("references.offline=0", *LEAK), "sound": ("references.offline=0", DRIFT)}
# Read as a pattern, the second would match the first. Each would also break out of a query or a
# template that took it for anything but text.
NAMES = {"leaky": '"} or up #\\ {{ $value }} <b>\n${cohort}', "sound": "(?s).*|.*"}


def of(name, expression):
    return [labels for labels, _ in query(expression) if labels.get("run") == name]


@pytest.fixture(scope="module")
def runs(kafka, tmp_path_factory):
    """Both at once through one broker, each in a process of its own and a folder named `run`."""
    folders = {run: tmp_path_factory.mktemp(run) / "run" for run in SETTINGS}
    with ProcessPoolExecutor(2, get_context("spawn")) as processes:
        started = [
            processes.submit(run_jobs, folder, *SETTINGS[run], f"log.brokers={kafka}")
            for run, folder in folders.items()
        ]
        for each in started:
            each.result()
    return folders


@contextmanager
def monitor(folder, name, *, ended=False):
    """The run's last audit under `name`. Yields what stops its server."""
    gauges = Gauges(name)
    gauges.show(audits(folder)[-1])
    gauges.health = lambda: {"stream_ended": float(ended)}
    with ExitStack() as server:
        url = server.enter_context(serving(gauges, str, "127.0.0.1", 0))
        with scraped(int(url.rpartition(":")[2])):
            yield server.close
            server.close()


@pytest.fixture(scope="module")
def served(runs, prometheus, alertmanager, webhook):
    """Each run under a name of its own, and both under a third."""
    unique = uuid.uuid4().hex
    names = {run: f"{name} {unique}" for run, name in NAMES.items()} | {"both": f"run {unique}"}
    with ExitStack() as stack:
        received = stack.enter_context(pages(*names.values()))
        for run, folder in runs.items():
            stack.enter_context(monitor(folder, names[run], ended=run == "sound"))
            stack.enter_context(monitor(folder, names["both"]))

        def seen():
            return [len(of(name, "privdrift_stream_ended")) for name in names.values()]

        wait_until(lambda: seen() == [1, 1, 2], "a scrape of each")
        start = time.time()
        wait_until(lambda: len(received) >= len(names), "the notifications")
        wait_until(lambda: time.time() > start + 1, "a period to ask about")
        yield SimpleNamespace(names=names, pages=received, period=(start, time.time()))


def choose(served, run):
    return {"run": served.names[run], "attack": "loss", "cohort": "recent"}


def test_runs_on_one_broker_read_as_each_does_alone(runs, tmp_path):
    for run, folder in runs.items():
        run_jobs(tmp_path / run, *SETTINGS[run])
        assert numbers(folder) == numbers(tmp_path / run) != []


def test_a_second_run_with_the_same_prefix_is_refused_by_every_process(kafka, tmp_path):
    shared = f"log.brokers={kafka}", f"log.prefix=test-{uuid.uuid4().hex}", "references.offline=1"
    run_jobs(tmp_path / "first", *shared, jobs=["replay"])
    config = resolve_config(None, tmp_path / "second", (*SMALL, *shared))
    folder = open_run(config, replays=False)
    for job in ("replay", "learner", "references", "monitor"):
        with pytest.raises(InputError, match=r"belong to another run.*log\.prefix"):
            do_job(job, config, folder, silent, supervised=True)


def test_each_run_is_notified_of_its_own_alerts_and_only_the_leak_pages(runs, served):
    """The sound run's inputs drift, so it has a notification too, which must stay apart."""
    sent = {page["groupLabels"]["run"]: page["alerts"] for page in served.pages}
    for run, folder in runs.items():
        alerts = sent[served.names[run]]
        raised = {(each.lead.kind, each.lead.cohort) for each in stories(audits(folder)[-1].alerts)}
        assert {(each["labels"]["kind"], each["labels"]["cohort"]) for each in alerts} == raised
        assert all(served.names[run] in each["annotations"]["summary"] for each in alerts)
    paging = 'count_over_time(ALERTS{severity="page"}[1h])'
    assert [run for run, name in served.names.items() if of(name, paging)] == ["leaky", "both"]
    assert "page" in {each["labels"]["severity"] for each in sent[served.names["leaky"]]}


@pytest.mark.parametrize(("run", "verdict"), [("leaky", "over"), ("sound", "within")])
def test_a_dashboard_shows_the_chosen_runs_own_numbers(runs, served, run, verdict):
    board, values, last = BOARDS[0], choose(served, run), audits(runs[run])[-1]
    assert values["run"] in options(board["templating"]["list"][1], values, served.period)
    aucs = {
        reading.labels["cohort"]: reading.value
        for reading in last.readings
        if reading.metric == "mia_auc" and reading.labels["attack"] == "loss"
    }
    assert set(options(board["templating"]["list"][-1], values, served.period)) == aucs.keys()
    assert panel_lines(board, "AUC by cohort", values, served.period) == aucs | {"budget": 0.6}
    assert word(board["panels"][0], values, served.period) == f"{verdict} budget"
    assert not lines(MARKS[-1], values, served.period)


def word(panel, values, period):
    (value,) = lines(panel["targets"][0], values, period).values()
    return panel["fieldConfig"]["defaults"]["mappings"][0]["options"][f"{value:.0f}"]["text"]


def test_two_runs_of_one_name_show_no_number_and_say_why(served):
    values, why = choose(served, "both"), "two runs share this name"
    for panel in (panel for board in BOARDS for panel in board["panels"]):
        if panel["type"] == "stat":
            assert word(panel, values, served.period) == why
        else:
            assert not any(lines(each, values, served.period) for each in panel["targets"])
    assert [list(lines(mark, values, served.period)) for mark in MARKS] == [[], [], [], [why]]
    warned = RULES["PrivdriftNameShared"]
    assert [len(of(name, warned)) for name in served.names.values()] == [0, 0, 1]


def test_a_silent_run_is_down_beside_healthy_ones_and_a_finished_one_is_not(runs, served):
    """With seconds for the rule's five minutes, which privdrift.test.yml has in full."""
    down = RULES["PrivdriftMonitorDown"].replace("[5m]", "[3s]")
    silent, finished = (f"{name} {uuid.uuid4().hex}" for name in NAMES.values())
    names = silent, finished, *served.names.values()

    def only_the_silent_run():
        gone = not of(finished, "last_over_time(privdrift_stream_ended[3s])")
        return gone and [len(of(name, down)) for name in names] == [1, 0, 0, 0, 0]

    with (
        monitor(runs["leaky"], silent) as stop,
        monitor(runs["sound"], finished, ended=True) as finish,
    ):
        wait_until(lambda: all(of(name, "privdrift_stream_ended") for name in names), "a scrape")
        stop()
        finish()
        wait_until(only_the_silent_run, "the rule")
