"""The examples of the Python API, run as scripts. Like real runs they have no seed."""

import re
import runpy
import sys

import pytest

from privdrift.streams.run import folder
from support.own_loop import auc, privacy_alerts, table
from support.runs import ROOT, audits


@pytest.fixture
def run(monkeypatch, capsys):
    monkeypatch.setattr(folder.secrets, "token_bytes", bytes)  # the same roles every time

    def example(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return example


def test_six_lines_catch_the_day_on_which_a_network_memorises(run, tmp_path):
    assert (ROOT / "examples/own_loop.py").read_text().count("  # privdrift") == 6
    run("own_loop.py", tmp_path)
    history = audits(tmp_path)
    assert ["mia_budget" in privacy_alerts(findings) for findings in history] == [0, 0, 1]
    assert history[1].one("prequential_accuracy").value > 0.8


def test_the_nightly_job_adds_what_is_new_and_catches_the_forest(run, tmp_path):
    records = table(0, 6000, town=["Ayr", "Ely", "Rye"] * 2000).drop(columns="key")
    for rows, choice in ((4000, ()), (6000, ("forest",))):
        records[:rows].to_csv(tmp_path / "table.csv", index=False)
        said = run("nightly.py", tmp_path / "table.csv", "y", tmp_path / "run", *choice)
    assert said.startswith("2,000 new records. Snapshot 2")
    boosted, forest = audits(tmp_path / "run")
    assert (privacy_alerts(boosted), forest.verdict.status) == (set(), "over budget")
    assert forest.verdict.attack == "rmia_offline"


def test_an_older_model_is_seen_to_leak_both_ways(run, tmp_path):
    said = run("older_model.py", tmp_path)
    assert float(re.search(r"original split: AUC (\S+)", said)[1]) > 0.7
    assert re.findall(r"Cohort (\d\S+):", said) == ["2026-02", "2026-03"]
    assert auc(audits(tmp_path)[0]) > 0.6


@pytest.mark.parametrize("name", ["own_loop.py", "nightly.py", "older_model.py"])
def test_an_example_without_its_arguments_says_how_to_run_it(run, name):
    with pytest.raises(SystemExit, match=f"python examples/{name} "):
        run(name)
