"""`dashboards export`, and the rules that it writes."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from privdrift.cli.config.loading import build_config
from privdrift.cli.main import app
from privdrift.dashboards.grafana.boards import dashboards
from privdrift.dashboards.kinds import ATTRIBUTE_LEAK, DP_VIOLATION, WARNING_KINDS
from privdrift.streams import InputError
from support.measured import everything

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "prometheus" / "privdrift.rules.yml"
RUNBOOK = (ROOT / "docs" / "runbook.md").read_text()


def export(folder, *options):
    arguments = ["dashboards", "export", str(folder), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def read(path):
    return yaml.safe_load(path.read_text())


def rules(path):
    return {rule["alert"]: rule for group in read(path)["groups"] for rule in group["rules"]}


def test_the_deployed_rules_are_the_exported_ones(tmp_path):
    export(tmp_path)
    assert RULES.read_text() == (tmp_path / RULES.name).read_text(), (
        f"run `privdrift dashboards export DIR` and copy DIR/{RULES.name} to deploy/prometheus/"
    )


@pytest.mark.slow
def test_promtool_passes_the_rules_and_their_tests(promtool):
    assert f"{len(rules(RULES))} rules found" in promtool("check", "rules", "--lint-fatal", RULES)
    cases = RULES.with_name("privdrift.test.yml")
    assert [name for name in rules(RULES) if name not in cases.read_text()] == []
    assert "SUCCESS" in promtool("test", "rules", cases)


def test_the_kinds_of_alert_are_spelled_as_the_monitor_spells_them():
    raised = {alert.kind for alert in everything()[-1].alerts}
    assert raised == {ATTRIBUTE_LEAK, DP_VIOLATION, *WARNING_KINDS}


def test_every_rule_links_to_its_own_section_of_the_runbook():
    sections = {
        text.partition("\n")[0].lower().replace(" ", "-"): text for text in RUNBOOK.split("\n## ")
    }
    for name, rule in rules(RULES).items():
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert page == "docs/runbook.md"
        assert f"`{name}`, severity `{rule['labels']['severity']}`" in sections[anchor]
        steps = re.findall(r"\*\*(\w+)\.\*\*", sections[anchor])
        assert steps == ["Confirm", "Contain", "Mend", "Recheck"], anchor


def test_the_runbook_names_real_commands_flags_and_keys():
    commands = re.findall(r"(?:^ *|`)privdrift ([^`\n|#]+)", RUNBOOK, re.MULTILINE)
    assert len(commands) > 10
    for line in commands:
        command, words = typer.main.get_command(app), shlex.split(line)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= flags, line
    config = build_config({}).model_dump()
    keys = re.findall(rf"[ `]({'|'.join(config)})\.(?!md|sqlite|traceback)([a-z_]+)", RUNBOOK)
    assert keys
    assert [(section, key) for section, key in keys if key not in config[section]] == []


def test_export_lists_its_files_and_can_be_repeated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert export("new/out").stdout == (listed := export("new/out").stdout)
    assert set(map(Path, listed.splitlines())) == {p for p in Path().rglob("*") if p.is_file()}
    (provider,) = read(Path("new/out/provisioning/dashboards/privdrift.yml"))["providers"]
    monkeypatch.chdir(ROOT)
    provided = [json.loads(f.read_text()) for f in Path(provider["options"]["path"]).iterdir()]
    assert {board["uid"]: board for board in provided} == {b["uid"]: b for b in dashboards()}
    assert "http" not in "".join(p.read_text() for p in tmp_path.rglob("*.*") if p.is_file())


def test_options_reach_the_files(tmp_path, promtool):
    runbook, source = "https://wiki.example/run%20book?page=1", "http://prometheus.example:9090"
    options = "--runbook-url", runbook, "--prometheus-url", source, "--stale-hours", "48"
    assert export(tmp_path, *options, "--mounted-at", "/mnt/$x/").exit_code == 0
    stale = rules(tmp_path / RULES.name)["PrivdriftAuditsStale"]
    assert stale["annotations"]["runbook_url"] == f"{runbook}#audits-stale"
    assert "> 48 * 3600" in stale["expr"]
    promtool("check", "rules", tmp_path / RULES.name)
    provisioning = tmp_path / "provisioning"
    (provided,) = read(provisioning / "datasources/privdrift.yml")["datasources"]
    board = json.loads((tmp_path / "dashboards/privdrift-health.json").read_text())
    preset = board["templating"]["list"][0]["current"]["value"]
    assert (provided["url"], provided["uid"]) == (source, preset)
    (provider,) = read(provisioning / "dashboards/privdrift.yml")["providers"]
    assert provider["options"]["path"] == "/mnt/$$x/dashboards"


@pytest.mark.parametrize(
    ("option", "value", "fault"),
    [
        ("--runbook-url", "wiki.example/runbook", "not a web address"),
        ("--runbook-url", "", "not a web address"),
        ("--runbook-url", "https://wiki.example/{{.X}}", "holds '{'"),
        ("--runbook-url", "https://wiki.example/a#top", "holds '#'"),
        ("--prometheus-url", "http://me:secret@prometheus.example", "password"),
        ("--prometheus-url", "http://prometheus.example:99999", "not a web address"),
        ("--mounted-at", "here", "absolute path"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_written(tmp_path, option, value, fault):
    with pytest.raises(InputError, match=f"{option} .*{fault}") as refusal:
        export(tmp_path / "out", option, value)
    assert "secret" not in str(refusal.value)
    assert not list(tmp_path.iterdir())


def test_a_file_in_the_folders_place_is_refused(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(InputError, match=r"cannot write .*out"):
        export(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"
