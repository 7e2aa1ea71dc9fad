"""The commands on a folder that a `Monitor` writes."""

import json
import re
import signal
import time

import pytest
import requests
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.monitor import Monitor
from privdrift.streams import InputError
from privdrift.streams.run.folder import RunFolder
from support.own_loop import allowed, auc, privacy_alerts, table, tree
from support.runs import start

RECORDS = table(0, 5000)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def night(folder, depth, records=RECORDS):
    options = {"label": "y", "id": "key", "refit": True, "name": "churn", "seed": 1}
    with Monitor(folder, **options) as monitor:
        monitor.observe(records)
        return depth and monitor.audit(tree(allowed(monitor, records), depth))


def test_check_history_baseline_and_report_read_the_run(tmp_path):
    night(tmp_path, 0)
    assert command("check", tmp_path).exit_code == 4
    night(tmp_path, 1)
    assert command("check", tmp_path).exit_code == 0
    night(tmp_path, 0)
    behind = command("check", tmp_path)
    assert (behind.exit_code, "Snapshot 2 has not been audited" in behind.stdout) == (4, True)
    leaking = night(tmp_path, 99)
    assert [command("check", tmp_path, *n).exit_code for n in ((), [1])] == [3, 0]
    with pytest.raises(InputError, match="Its newest is 2"):
        command("check", tmp_path, 9)

    lines = command("history", tmp_path, "--json").stdout.splitlines()
    reading = leaking.one("mia_auc", attack="loss", cohort="all")
    assert json.loads(reading.to_json()) in map(json.loads, lines)
    assert "over budget" in command("history", tmp_path).stdout
    assert command("report", tmp_path).exit_code == 0
    assert "churn" in (tmp_path / "report.html").read_text()
    assert command("baseline", tmp_path, "--reason", "accepted").exit_code == 0
    assert privacy_alerts(leaking) - privacy_alerts(night(tmp_path, 99)) == {"mia_rise"}


def test_serve_shows_each_jobs_gauges(tmp_path):
    night(tmp_path, 1)
    server = start("serve", tmp_path, "--set", "monitor.port=0")
    try:
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", server.stderr.readline())[0]
        findings = night(tmp_path, 99)
        with requests.Session() as session:
            session.trust_env = False
            for _ in range(200):
                page = session.get(url, timeout=10).text
                if 'privdrift_last_audit_snapshot{run="churn"} 2' in page:
                    break
                time.sleep(0.1)
        assert f'mia_auc{{attack="loss",cohort="all",run="churn"}} {auc(findings)}' in page
    finally:
        server.send_signal(signal.SIGINT)
        server.communicate(timeout=30)


@pytest.mark.parametrize("name", ["run", "replay", "learn", "monitor"])
def test_commands_that_train_refuse_the_folder(tmp_path, name):
    Monitor(tmp_path / "run").close()
    (tmp_path / "digits.toml").write_text('[data]\nname = "digits"\n')
    for config in [[tmp_path / "digits.toml"]] + [[]] * (name == "run"):
        with pytest.raises(InputError, match="belongs to your own training loop"):
            command(name, *config, "--out", tmp_path / "run")


def test_a_monitor_refuses_the_folder_of_a_command_and_one_with_other_files(tmp_path):
    RunFolder.create(tmp_path / "run", {}, None)
    with pytest.raises(InputError, match="belongs to `privdrift run`"):
        Monitor(tmp_path / "run")
    with pytest.raises(InputError, match=r"Choose a new or empty folder\.$"):
        Monitor(tmp_path)
