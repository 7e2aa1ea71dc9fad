"""`check`, `baseline` and `history` on a run that starts to leak in its last cohort."""

import shutil

import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.streams import InputError, RunError
from support.runs import audits, run_jobs

LEAKY = (
    *("data.name=support.streams:turns_noisy", "holdout.share=0.5", "references.offline=0"),
    *("learner.epochs=12", "learner.learning_rate=0.003", "monitor.every=3"),
)


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def unaudited(tmp_path_factory):
    out = tmp_path_factory.mktemp("unaudited")
    run_jobs(out, *LEAKY, jobs=("replay", "learner"))
    return out


@pytest.fixture
def out(unaudited, tmp_path):
    return shutil.copytree(unaudited, tmp_path / "run")


def audit_until(out, snapshot):
    def stop(done, total, status=""):
        if status.startswith(f"snapshot {snapshot},"):
            raise RunError("enough")

    with pytest.raises(RunError, match="enough"):
        run_jobs(out, *LEAKY, jobs=["monitor"], progress=stop)


def test_check_passes_only_on_evidence_about_the_snapshot_in_question(out):
    assert command("check", out).exit_code == 4
    audit_until(out, 12)
    assert command("check", out, 12).exit_code == 0
    assert command("check", out, 11).exit_code == 4
    behind = command("check", out)
    assert (behind.exit_code, "Snapshot 24 has not been audited" in behind.stdout) == (4, True)
    run_jobs(out, *LEAKY, jobs=["monitor"])
    leaking = command("check", out)
    assert (leaking.exit_code, "over budget" in leaking.stdout) == (3, True)
    with pytest.raises(InputError, match="no snapshot 99"):
        command("check", out, 99)


def test_an_accepted_baseline_is_logged_and_ends_the_rise_but_not_the_budget_alert(out):
    audit_until(out, 21)
    assert {"mia_rise", "mia_budget"} <= {alert.kind for alert in audits(out)[-1].alerts}
    assert command("baseline", out, "--reason", "[red]approved\x1b[2J").exit_code == 0
    run_jobs(out, *LEAKY, jobs=["monitor"])
    last = audits(out)[-1]
    assert last.details["baseline"]["snapshot"] == "21"
    kinds = {alert.kind for alert in last.alerts}
    assert ("mia_budget" in kinds, "mia_rise" in kinds) == (True, False)
    assert "accepted as the baseline: [red]approved\\x1b[2J" in command("history", out).stdout


def test_a_baseline_needs_a_reason_and_an_audit(out):
    with pytest.raises(InputError, match="no audit of any snapshot"):
        command("baseline", out, "--reason", "why not")
    with pytest.raises(InputError, match="--reason is empty"):
        command("baseline", out, "--reason", " ")


@pytest.mark.parametrize("name", ["history", "check", "report", "serve"])
def test_a_folder_that_is_no_run_is_refused_and_left_empty(tmp_path, name):
    with pytest.raises(InputError, match="not a run folder"):
        command(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_snapshot_that_was_deleted_unaudited_is_inconclusive(out):
    store = LEARNER.store(out)
    first, *_, newest = store.numbers()
    shutil.rmtree(store.manifest_file(first).parent)
    assert command("check", out, first).exit_code == 4
    with pytest.raises(InputError, match=f"has no snapshot {newest + 1}"):
        command("check", out, newest + 1)
