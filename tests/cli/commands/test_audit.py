import json
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from privdrift.cli.main import main


@pytest.fixture
def privdrift(monkeypatch, capsys):
    def privdrift(*arguments):
        monkeypatch.setattr(sys, "argv", ["privdrift", "audit", *map(str, arguments)])
        # The command installs a handler for SIGTERM, which must not outlive the test.
        monkeypatch.setattr("signal.signal", lambda *_: None)
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return privdrift


@pytest.fixture
def scores(tmp_path):
    """Writes Gaussian losses, `gap` lower for members, and returns the path and their AUC."""

    def scores(gap, rows=2000, header="member,loss"):
        member = np.arange(rows) % 2
        loss = np.random.default_rng(0).normal(size=rows) - gap * member
        path = tmp_path / "scores.csv"
        np.savetxt(path, np.c_[member, loss], delimiter=",", fmt="%.17g", header=header)
        return path, roc_auc_score(member, -loss)

    return scores


def auc_of(output):
    readings = [json.loads(line) for line in output.splitlines()]
    [auc] = [r for r in readings if r["metric"] == "mia_auc" and r["labels"]["cohort"] == "all"]
    return auc


def test_json_puts_only_readings_on_standard_output(privdrift, scores):
    path, expected = scores(gap=1)
    status, output, notes = privdrift(path, "--json")
    auc = auc_of(output)
    assert status == 0
    assert list(auc) == ["snapshot", "time", "metric", "labels", "value", "low", "high"]
    assert auc["low"] < auc["value"] == pytest.approx(expected, abs=1e-12)
    assert "drawn alike" in notes
    assert "verdict: over budget (weak attacks only)" in notes


def test_the_table_has_the_auc_and_a_verdict(privdrift, scores):
    path, expected = scores(gap=1)
    status, output, _ = privdrift(path)
    assert status == 0
    assert all(text in output for text in (f"{expected:.3f}", "over budget", "drawn alike"))


@pytest.mark.parametrize(
    ("gap", "rows", "flags", "status"),
    [
        (0, 2000, [], 0),
        (1, 2000, [], 3),
        (1, 2000, ["--budget", 0.9, "--exposure", 0.5], 0),
        (0, 20, [], 4),
    ],
)
def test_the_gate_passes_only_on_evidence(privdrift, scores, gap, rows, flags, status):
    assert privdrift(scores(gap, rows)[0], "--fail-on-alert", *flags)[0] == status


def test_flags_map_columns(privdrift, scores):
    path, expected = scores(gap=1, header="Was Trained,nll")
    _, output, _ = privdrift(path, "--json", "--member", "was_trained", "--score", "nll")
    assert auc_of(output)["labels"]["attack"] == "score"
    assert auc_of(output)["value"] == pytest.approx(1 - expected)


def test_flags_settle_the_decimal_mark_and_the_encoding(privdrift, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("член;loss\n1;1,234\n0;7\n", encoding="cp1251")
    flags = [path, "--json", "--member", "член", "--encoding", "cp1251"]
    assert privdrift(*flags)[0] == 2
    assert auc_of(privdrift(*flags, "--decimal", "comma")[1])["value"] == 1
    assert auc_of(privdrift(*flags, "--decimal", "point")[1])["value"] == 0


def test_a_bad_last_row_gives_status_2_and_no_readings(privdrift, scores):
    path, _ = scores(gap=1)
    path.write_text(path.read_text() + "0,\x1b[2J\n")
    status, output, error = privdrift(path, "--json")
    assert (status, output) == (2, "")
    assert error.startswith(f"error: {path}, row 2002, column 'loss'")
    assert "\x1b" not in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", "1.5"], "--budget 1.5"),
        (["--budget", "nan"], "--budget nan"),
        (["--cohort", "day"], "no column 'day' for --cohort"),
        (["--prob-prefix", "p", "--logit-prefix", "z"], "exclude each other"),
    ],
)
def test_bad_flags_give_status_2(privdrift, scores, flags, message):
    status, _, error = privdrift(scores(gap=1)[0], *flags)
    assert status == 2
    assert message in error


def test_the_report_never_overwrites_the_scores(privdrift, scores):
    path, _ = scores(gap=1)
    before = path.read_bytes()
    assert privdrift(path, "--report", path)[0] == 2
    assert path.read_bytes() == before


def test_the_report_is_written_even_when_the_gate_fails(privdrift, scores, tmp_path):
    report = tmp_path / "report.html"
    status, _, said = privdrift(scores(gap=1)[0], "--report", report, "--fail-on-alert")
    assert (status, f"Report: {report}" in said) == (3, True)
    page = report.read_text().lower()
    assert all(text in page for text in ("over budget", "drawn alike", "scores.csv"))


@pytest.mark.slow
def test_an_audit_of_class_outputs_imports_no_slow_library(tmp_path):
    rng = np.random.default_rng(0)
    path = tmp_path / "scores.npz"
    logits, label = rng.normal(size=(400, 3)), rng.integers(3, size=400)
    np.savez(path, member=np.arange(400) % 2, label=label, logits=logits)
    command = [sys.executable, "-X", "importtime", "-m", "privdrift.cli", "audit", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert imported.isdisjoint({"torch", "sklearn", "river", "matplotlib", "scipy.stats", "kafka"})


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_warning_on_an_earlier_snapshot_is_shown_with_that_snapshot(privdrift, tmp_path, flags):
    member, snapshot = np.arange(400) % 2, np.repeat([7, 8], 200)
    label = np.where(snapshot == 7, member, np.arange(400) // 2 % 2)
    path = tmp_path / "scores.npz"
    np.savez(path, member=member, snapshot=snapshot, label=label, loss=np.arange(400.0))
    text = "".join(privdrift(path, *flags)[1:])
    assert "snapshot 7: The label mixes of members and non-members differ" in text
    assert text.count("The result holds only if") == 1


def test_the_table_says_which_alert_could_not_be_tested(privdrift, scores):
    assert "Not measured: the mia_budget alert (" in privdrift(scores(gap=0, rows=20)[0])[1]
