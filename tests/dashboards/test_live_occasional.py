"""Real Prometheus scrapes the gauges of probed, private and federated runs."""

import time
import uuid
from contextlib import ExitStack

import pytest

from privdrift.dashboards.grafana.boards import dashboards
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from support.grafana import lines, panel_lines
from support.measured import calm, everything, private
from support.prometheus import query, scraped, wait_until

AWKWARD = r"""it's "a" {{b}} \d+ (c|d) <e>"""
BOARDS = {board["uid"].removeprefix("privdrift-"): board for board in dashboards()}


class Served:
    def __init__(self):
        self.audits = {
            "full": everything([AWKWARD])[-1],
            "sound": private(calm(1)),
            "seeded": private(calm(1), seeded=True),
            "unchecked": private(calm(1), spent=50, budget=None),
        }
        other_tasks = self.audits["full"]
        for metric in ("root_mean_squared_error", "r2", "f1", "perplexity"):
            other_tasks.add(metric, {"cohort": "all"}, 0.5)
        other_tasks.add("mean_absolute_error", {"cohort": "all", "split": "member"}, 3)
        other_tasks.add("prequential_error", {}, 0.1)
        other_tasks.add("canary_exposure_bits", {"role": "planted"}, 7)
        other_tasks.add("join_waiting", {"side": "record"}, 40)
        other_tasks.add("join_expired", {"side": "label"}, 2)
        self.names = {run: uuid.uuid4().hex for run in self.audits}
        self.period = None

    def lines(self, target, run="full"):
        return lines(target, {"run": self.names[run]}, self.period)

    def shown(self, board, title, run="full"):
        return panel_lines(BOARDS[board], title, {"run": self.names[run]}, self.period)

    def word(self, board, title, run):
        (panel,) = (each for each in BOARDS[board]["panels"] if each["title"] == title)
        (value,) = self.shown(board, title, run).values()
        return panel["fieldConfig"]["defaults"]["mappings"][0]["options"][f"{value:g}"]["text"]


@pytest.fixture(scope="module")
def served(prometheus):
    served, start = Served(), time.time()
    with ExitStack() as stack:
        for run, findings in served.audits.items():
            gauges = Gauges(served.names[run])
            gauges.show(findings)
            url = stack.enter_context(serving(gauges, str, "127.0.0.1", 0))
            stack.enter_context(scraped(int(url.rpartition(":")[2])))
        for name in served.names.values():
            seen = f'privdrift_dp_private{{run="{name}"}} offset 1s'
            wait_until(lambda seen=seen: query(seen), "a scrape")
        served.period = start, time.time()
        yield served


@pytest.mark.parametrize("name", ["stability", "training", "tasks"])
def test_every_query_returns_data(served, name):
    panels = BOARDS[name]["panels"]
    empty = [(p["title"], t["expr"]) for p in panels for t in p["targets"] if not served.lines(t)]
    assert not empty


def test_panels_show_the_readings_under_the_users_names(served):
    assert served.shown("stability", "Attribute advantage") == {AWKWARD: 0.3, "budget": 0.1}
    assert served.shown("stability", "Mean rank as a share of chance") == {
        "targets": 0.7,
        "baseline of targets": 0.2,
    }
    assert served.shown("stability", "Randomised AUC") == {AWKWARD: 0.59, "(none)": 0.97}
    assert served.shown("stability", "Accuracy on target domains") == {
        "ood": 0.63,
        "permuted": 0.34,
    }
    assert served.shown("training", "AUC by client") == {
        f"client {AWKWARD}, loss": 0.53,
        "budget": 0.6,
    }
    assert served.shown("health", "Late labels") == {"records waiting": 40, "labels expired": 2}
    last = served.audits["full"]
    assert served.shown("training", "Epsilon spent and shown") == {
        "spent": 2,
        "budget": 2,
        "lower bound": last.one("epsilon_lower_bound").value,
        "ceiling": last.one("epsilon_ceiling").value,
    }


def test_the_probes_and_their_alerts_do_not_pass_for_drift(served):
    assert served.shown("drift", "Drift alerts") == {}
    assert served.shown("drift", "Accuracy on all cohorts") == {"member": 0.99}
    marks = {each["name"]: served.lines(each) for each in BOARDS["drift"]["annotations"]["list"]}
    assert {name: set(found) for name, found in marks.items()} == {
        "Shared name": set(),
        "Privacy alerts": {f"attribute_leak attribute:{AWKWARD}", "dp_violation all"},
        "Drift alerts": set(),
        "Warnings": {"stability_drop rank:targets", "dp_budget all"},
    }


def test_a_privacy_alert_takes_the_place_of_a_calm_verdict(served):
    assert served.word("privacy", "Verdict", "full") == "privacy alert"
    assert served.word("privacy", "Verdict", "sound") == "within budget"


def test_the_promise_is_told_as_it_stands(served):
    assert {run: served.word("training", "Promise", run) for run in served.audits} == {
        "full": "refuted",
        "sound": "stood its last test",
        "seeded": "not private: fixed seed",
        "unchecked": "unchecked",
    }
    assert served.shown("privacy", "Epsilon", "seeded")["spent, but not private"] == 0.5
    assert "spent" not in served.shown("privacy", "Epsilon", "seeded")
