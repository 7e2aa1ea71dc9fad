"""What someone types before reading the docs."""

import tomllib

import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.cli.output.summary import print_verdict
from privdrift.monitor.drift.episode import Episode
from privdrift.monitor.readings import Alert, Findings
from privdrift.streams import InputError
from support.runs import ROOT


def privdrift(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_it_tells_its_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert privdrift("--version").output == f"privdrift {version}\n"


@pytest.mark.parametrize("command", [(), ("run",), ("dashboards", "export")])
def test_the_short_flag_gives_the_same_help(command):
    short = privdrift(*command, "-h")
    assert (short.exit_code, short.output) == (0, privdrift(*command, "--help").output)


def test_a_mistyped_command_gets_one_suggestion():
    assert privdrift("chek").output.count("'check'") == 1


@pytest.mark.parametrize("more", [(), ("--set", "retention.snapshots=10")])
def test_a_mistyped_resume_starts_no_run_on_the_default_data(tmp_path, monkeypatch, more):
    monkeypatch.setattr(
        "privdrift.cli.commands.running._run_all", lambda *_: pytest.fail("it started")
    )
    with pytest.raises(InputError, match="nothing to resume"):
        privdrift("run", "--out", tmp_path / "typo", *more)


@pytest.mark.parametrize("name", ["visits.csv", "visits.CSV.gz", "visits.parquet", "photos"])
def test_data_in_the_place_of_a_config_is_pointed_to_its_flag(tmp_path, name):
    path = tmp_path / name
    path.write_text("age,outcome\n") if path.suffix else path.mkdir()
    with pytest.raises(InputError, match=f"run --data {path}"):
        privdrift("run", path, "--label", "outcome")


def test_alerts_that_were_not_tested_for_one_reason_share_a_line(capsys):
    findings = Findings("1")
    for kind in ("label_drift", "data_drift"):
        Episode().report(findings, kind, None)
    print_verdict(findings)
    text = " ".join(capsys.readouterr().out.split())
    assert text.count("Not measured") == 1
    assert "the label_drift alert, the data_drift alert (" in text
    assert "needs a later window" in text


def test_an_alerts_line_names_its_snapshot_once(capsys):
    alert = Alert(kind="mia_budget", cohort="A", since="7", message="At snapshot 7, the AUC rose.")
    print_verdict(Findings("9", alerts=[alert]))
    assert capsys.readouterr().out == "ALERT mia_budget, since snapshot 7: The AUC rose.\n"
