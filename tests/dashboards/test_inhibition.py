"""A real Alertmanager with each shipped config lets through what leads a story, and no more."""

import json
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import Request

import pytest
import yaml

from privdrift.monitor.alerts.stories import stories
from privdrift.monitor.readings import Alert
from support.prometheus import opener, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"
KINDS = "mia_budget", "mia_exposure", "mia_rise"
SLICES = [("mia_budget", name) for name in ("class:two\nlines", "slice:releases")]
RUNS = {
    "a cohort": [(kind, name) for kind in KINDS for name in ("C", "recent", "all")] + SLICES,
    "two cohorts": [("mia_exposure", "A"), ("mia_rise", "A"), ("mia_budget", "cohort:all")],
    "no cohort": [("mia_budget", "all"), *SLICES],
    "a slice": SLICES[:1],
    "a slice and a rise": [*SLICES[:1], ("mia_rise", "A"), ("mia_rise", "all")],
    "other kinds": [("mia_budget", "A"), ("dp_violation", "all"), ("data_drift", "recent")],
}


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def test_both_configs_inhibit_alike():
    rules = read("alertmanager.yml")["inhibit_rules"]
    assert rules == read("compose/alertmanager.yml")["inhibit_rules"]


@pytest.mark.skipif(not shutil.which("prometheus-alertmanager"), reason="needs Alertmanager")
def test_only_the_lead_of_each_story_is_sent(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["prometheus-alertmanager", f"--config.file={DEPLOY}/compose/alertmanager.yml"]
    command += [f"--storage.path={tmp_path}", f"--web.listen-address={address}"]
    names = dict.fromkeys(KINDS, "PrivdriftPrivacyAlert")
    alerts = [
        {"labels": {"alertname": names.get(kind, "Other"), "run": run, "kind": kind, "cohort": at}}
        for run, raised in RUNS.items()
        for kind, at in raised
    ]
    leads = {
        (run, story.lead.kind, story.lead.cohort)
        for run, raised in RUNS.items()
        for story in stories(Alert(*each, "1", "") for each in raised)
    }
    url, headers = f"http://{address}/api/v2/alerts", {"Content-Type": "application/json"}

    def posted():
        with suppress(OSError), opener.open(Request(url, json.dumps(alerts).encode(), headers)):
            return True

    def sent():
        with opener.open(f"{url}?inhibited=false") as response:
            labels = [each["labels"] for each in json.load(response)]
        return {(each["run"], each["kind"], each["cohort"]) for each in labels}

    with subprocess.Popen([*command, "--cluster.listen-address="]) as process:
        try:
            wait_until(posted, "Alertmanager to start")
            wait_until(lambda: sent() == leads, "the inhibitions", timeout=15)
        finally:
            process.terminate()
