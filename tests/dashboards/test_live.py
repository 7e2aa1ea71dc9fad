"""Real Prometheus scrapes a real run; its alerts reach the webhook and its panels have data."""

import socket
import subprocess
import sys
import time
import uuid
from contextlib import closing
from importlib.resources import files
from types import SimpleNamespace

import pytest

from privdrift.dashboards.grafana.boards import dashboards
from privdrift.monitor.alerts.stories import stories
from privdrift.monitor.history.history import History
from privdrift.monitor.readings import Findings
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from support.grafana import lines, options, panel_lines
from support.prometheus import opener, pages, query, scraped, wait_until

AWKWARD = r"""it's "a" \d+ (b|c) [x]{2} $y^ .*/é"""
BOARDS = {board["uid"].removeprefix("privdrift-"): board for board in dashboards()}
OCCASIONAL = ("stability", "training", "tasks")
"""The demo has nothing for them. test_live_occasional.py has."""
# With a reference, the first week already leaks a little; only the last is over this budget.
SETTINGS = (
    "references.offline=1",
    "holdout.share=0.35",
    "learner.epochs=12",
    "monitor.every=12",
    "alerts.budget=0.75",
    "replay.rate=150",  # so that the monitor is scraped at work, however fast the machine
)


def of_run(metric, name):
    return [(labels, value) for labels, value in query(metric) if labels.get("run") == name]


@pytest.fixture(scope="module")
def run(prometheus, alertmanager, webhook, tmp_path_factory):
    """The demo's stream with a reference, scraped from its start and still served."""
    folder, name = tmp_path_factory.mktemp("live"), f"{AWKWARD} {uuid.uuid4().hex}"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "privdrift.cli", "run", files("privdrift.cli") / "demo.toml"]
    command += ["--serve", "--out", folder / "run"]
    command += [f"--set={each}" for each in (*SETTINGS, f"name={name}", f"monitor.port={port}")]
    log = folder / "log"

    def served():
        assert process.poll() is None, log.read_text()
        return "Ctrl-C stops" in log.read_text()

    with scraped(port) as target, log.open("w") as output:
        wait_until(lambda: of_run("up", target), "Prometheus to try the target")
        start = time.time()
        with subprocess.Popen(command, stdout=output, stderr=output) as process:
            try:
                with pages(name) as received:
                    wait_until(served, "the run to end", timeout=400)
                    wait_until(lambda: received, "a page")
                ended = time.time()
                fresh = (
                    f"privdrift_stream_ended == 1 and timestamp(privdrift_stream_ended) > {ended}"
                )
                wait_until(lambda: of_run(fresh, name), "a scrape of the finished run")
                with closing(History(folder / "run")) as history:
                    last = history.audit()
                yield SimpleNamespace(
                    name=name,
                    port=port,
                    last=last,
                    pages=received,
                    period=(start, time.time()),
                    values={"run": name, "attack": "rmia_offline", "cohort": "recent"},
                )
            finally:
                process.terminate()


def test_the_alerts_of_a_leak_arrive_as_one_page(run):
    (page,) = run.pages
    assert (page["status"], page["groupLabels"]) == ("firing", {"run": run.name})
    arrived = {
        (alert["labels"]["kind"], alert["labels"]["cohort"]): alert for alert in page["alerts"]
    }
    leads = [story.lead for story in stories(run.last.alerts)]
    assert arrived.keys() == {(lead.kind, lead.cohort) for lead in leads}
    assert len(leads) < len(run.last.alerts)
    leak, drift = arrived["mia_budget", "week-4"], arrived["concept_drift", "recent"]
    assert (leak["labels"]["severity"], drift["labels"]["severity"]) == ("page", "info")
    assert run.name in leak["annotations"]["summary"]


def test_a_sound_run_trips_no_rule_on_health(run):
    fired = of_run('count_over_time(ALERTS{alertstate="firing"}[1h])', run.name)
    names = {labels["alertname"] for labels, _ in fired}
    assert names == {"PrivdriftPrivacyAlert", "PrivdriftDriftAlert"}


def test_promtool_passes_the_metrics_page(run, promtool):
    with opener.open(f"http://127.0.0.1:{run.port}/metrics", timeout=30) as response:
        page = response.read().decode()
    assert "privdrift_mia_auc_low{" in page
    assert promtool("check", "metrics", text=page) == ""


@pytest.mark.parametrize("name", [name for name in BOARDS if name not in OCCASIONAL])
def test_every_query_returns_data(run, name):
    board = BOARDS[name]
    for variable in board["templating"]["list"]:
        if variable["type"] == "query":
            assert run.values[variable["name"]] in options(variable, run.values, run.period)
    of_topics = ["Unlabelled and bad messages", "Late labels", "Late labels"]
    empty = [
        (panel["title"], target["expr"])
        for panel in board["panels"]
        for target in panel["targets"]
        if not lines(target, run.values, run.period)
    ]
    assert [title for title, _ in empty] == of_topics * (name == "health")
    marks = [lines(each, run.values, run.period) for each in board["annotations"]["list"]]
    assert [bool(kind) for kind in marks] == [True, True, False, False]  # no warning, no twin
    assert {mark for kind in marks for mark in kind} == {
        f"{alert.kind} {alert.cohort}" for alert in run.last.alerts
    }


@pytest.mark.parametrize("name", OCCASIONAL)
def test_panels_that_do_not_apply_say_why(run, name):
    for panel in BOARDS[name]["panels"]:
        shown = panel_lines(BOARDS[name], panel["title"], run.values, run.period)
        if panel["title"].startswith("Epsilon spent and"):
            assert shown.keys() == {"lower bound", "ceiling"}
        else:
            assert not shown, panel["title"]
            assert panel["fieldConfig"]["defaults"]["noValue"].startswith("Not "), panel["title"]


def test_panels_show_what_the_history_holds(run):
    def shown(title, board="privacy"):
        return panel_lines(BOARDS[board], title, run.values, run.period)

    labels = {"attack": "rmia_offline", "cohort": "recent"}
    auc = run.last.one("mia_auc", **labels)
    assert shown("AUC of the cohort") == {
        "AUC": auc.value,
        "lower bound": auc.low,
        "upper bound": auc.high,
        "budget": 0.75,
        "baseline": run.last.one("baseline_auc", **labels).value,
    }
    words = BOARDS["privacy"]["panels"][0]["fieldConfig"]["defaults"]["mappings"][0]["options"]
    assert words[f"{shown('Verdict')['verdict']:g}"]["text"] == "over budget"
    assert shown("Epsilon")["lower bound"] == run.last.one("epsilon_lower_bound").value
    assert shown("Snapshots behind the learner", "health").keys() == {"monitor", "references"}


def test_a_short_alert_shows_between_two_long_steps(prometheus):
    name, start = f"A/B {uuid.uuid4().hex}", time.time()
    gauges = Gauges(name)
    with serving(gauges, str, "127.0.0.1", 0) as url, scraped(int(url.rpartition(":")[2])):
        for value in (1, 0):
            findings = Findings("1")
            findings.add("alert", {"kind": "mia_budget", "cohort": "C"}, value)
            gauges.show(findings)
            wait_until(lambda v=value: of_run(f"privdrift_alert == {v}", name), "a scrape")
        values, end = {"run": name}, time.time()
    board, period = BOARDS["privacy"], (end - 3600, end)
    (panel,) = (each for each in board["panels"] if each["title"] == "Privacy alerts")
    assert lines(panel["targets"][0], values, period, 3600) == {"mia_budget": 1}
    assert lines(board["annotations"]["list"][0], values, period, 3600) == {"mia_budget C": 1}
    assert name in options(board["templating"]["list"][1], values, (start, end))


def test_names_match_only_themselves(prometheus):
    name = uuid.uuid4().hex
    cohorts = [AWKWARD, ".*", "a", "a|b", "\\", '"} or vector(1) #', "two\nlines"]
    findings = Findings("1")
    for number, cohort in enumerate([*cohorts, "back`tick"]):
        findings.add("mia_auc", {"attack": "loss", "cohort": cohort}, number / 10)
    findings.add("mia_class_auc", {"attack": "loss", "class": AWKWARD}, 0.6)
    findings.add("mia_class_auc", {"attack": "learned", "class": AWKWARD}, 0.65)
    findings.add("mia_client_auc", {"attack": "loss", "client": "3"}, 0.55)
    findings.add("mia_unit_auc", {"attack": "loss"}, 0.51)
    for attack, auc in {"snapshot_ratio": 0.9, "snapshot_difference": 0.8}.items():
        findings.add("mia_release_auc", {"attack": attack}, auc)
    findings.add("mia_domain_auc", {"attack": "loss", "domain": AWKWARD}, 0.7)
    findings.add("mia_attribute_auc", {"attack": "loss", "attribute": "age", "value": "old"}, 0.8)
    gauges = Gauges(name)
    gauges.show(findings)
    start = time.time()
    with serving(gauges, str, "127.0.0.1", 0) as url, scraped(int(url.rpartition(":")[2])):
        wait_until(lambda: of_run("privdrift_mia_auc offset 1s", name), "a scrape")
        period = start, time.time()

    board, values = BOARDS["privacy"], {"run": name, "attack": "loss"}
    assert set(options(board["templating"]["list"][-1], values, period)) == set(cohorts)
    for number, cohort in enumerate(cohorts):
        shown = panel_lines(board, "AUC of the cohort", values | {"cohort": cohort}, period)
        assert shown == {"AUC": number / 10}
    assert panel_lines(board, "AUC of the worst slices", values, period) == {
        f"learned on class {AWKWARD}": 0.65,
        f"loss on domain {AWKWARD}": 0.7,
        "loss on attribute age old": 0.8,
        "loss on client 3": 0.55,
    }
    assert panel_lines(board, "AUC of two releases and whole units", values, period) == {
        "two releases, snapshot_ratio": 0.9,
        "whole units, loss": 0.51,
    }
