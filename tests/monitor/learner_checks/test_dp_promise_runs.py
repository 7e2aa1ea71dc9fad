"""The promise of the real DP learner, checked by the real monitor."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from privdrift.cli.main import app
from privdrift.cli.run_folder.closing import close_run
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.monitor.live.announcements import Announcements
from privdrift.monitor.snapshot_models import SnapshotModels
from privdrift.streams.errors import RunError
from support.private import CANARY_RUN, switch_noise_off
from support.runs import audits, numbers, run_jobs
from support.streams import three_cohorts

ALONE = "references.offline=0"
SPENDING = (
    *("data.limit=200", "learner.epochs=3", "dp.noise=4", "dp.epsilon=0.67", "dp.rate=0.1"),
    *("dp.steps=5", "dp.disjoint=false", "dp.canaries=60", "dp.seed=1", ALONE),
    "window.size=100",
)
"""Its budget ends in the second epoch of the third of six windows."""


def test_a_learner_without_noise_is_refuted_and_fails_the_gate(tmp_path, monkeypatch, capsys):
    switch_noise_off(monkeypatch)
    run = run_jobs(tmp_path, *CANARY_RUN)
    (found,) = audits(tmp_path)
    assert found.one("epsilon_spent").value <= 0.5 < found.one("epsilon_lower_bound").value
    assert [(a.kind, "200 canaries" in a.message) for a in found.alerts] == [("dp_violation", True)]
    assert sum(r.value for r in found.select("audit_records", cohort="all")) < 100
    assert close_run(*run) == 3
    shown = capsys.readouterr().out
    assert "ε spent: 0.5 of 0.5, at δ = 1e-05 (not private)" in shown
    assert f"lower bound: {found.one('epsilon_lower_bound').value:.3g}" in shown
    assert CliRunner().invoke(app, ["check", str(tmp_path)]).exit_code == 3


def test_a_correct_learner_passes_a_test_that_it_could_have_failed(tmp_path):
    run_jobs(tmp_path, *CANARY_RUN, ALONE)
    (found,) = audits(tmp_path)
    assert found.one("epsilon_lower_bound").value < 0.5 < found.one("epsilon_ceiling").value
    assert (found.alerts, found.one("alert", kind="dp_violation").value) == ([], 0)


def test_clients_own_models_are_held_to_the_promise(tmp_path, monkeypatch):
    switch_noise_off(monkeypatch)
    run_jobs(tmp_path, *CANARY_RUN, ALONE, "federation.clients=2", "federation.keep_models=true")
    (alert,) = audits(tmp_path)[0].alerts
    assert alert.kind == "dp_violation"
    assert "200 canaries in the clients' own models" in alert.message


def test_canaries_too_few_in_one_window_refute_together(tmp_path, monkeypatch):
    switch_noise_off(monkeypatch)
    small = "window.size=25", "dp.canaries=40", "dp.steps=40", "monitor.every=9"
    run_jobs(tmp_path, *CANARY_RUN, ALONE, *small)
    (found,) = audits(tmp_path)
    assert "160 canaries" in found.alerts[0].message


def unsized(settings, seed):
    return replace(three_cohorts(settings, seed), size=None)


def test_the_end_of_a_stream_of_unknown_length_is_tested(tmp_path, monkeypatch):
    monkeypatch.setattr(Announcements, "is_last", lambda *_, **__: False)
    private = "dp.epsilon=1", "dp.steps=1", "learner.epochs=1"
    run_jobs(tmp_path, f"data.name={__name__}:unsized", "data.limit=200", *private, ALONE)
    assert "at snapshot 3 on" in audits(tmp_path)[-1].details["promise"]
    assert "weak without 100 canaries" in audits(tmp_path)[-1].details["promise"]


@pytest.fixture(scope="module")
def spent(tmp_path_factory):
    out = tmp_path_factory.mktemp("spent") / "run"
    run_jobs(out, *SPENDING, jobs=("replay", "learner"))
    last = LEARNER.store(out).manifest(LEARNER.store(out).numbers()[-1])
    assert (last.number, last.window, last.epoch) == (8, 3, 2)
    return lambda to: shutil.copytree(out, to)


def test_a_restart_of_the_monitor_changes_no_reading(spent, tmp_path):
    def crash(*_):
        raise RunError("stopped after an audit")

    whole, broken = spent(tmp_path / "whole"), spent(tmp_path / "broken")
    run_jobs(whole, *SPENDING, "monitor.every=2", jobs=["monitor"])
    for _ in range(4):
        with pytest.raises(RunError, match="stopped"):
            run_jobs(broken, *SPENDING, "monitor.every=2", jobs=["monitor"], progress=crash)
    assert numbers(broken) == numbers(whole)
    tested = [bool(found.select("probe_success", probe="promise")) for found in audits(whole)]
    assert tested == [False, True, True, True]


def test_the_snapshot_that_spent_the_budget_is_tested_and_alerts(spent, tmp_path, monkeypatch):
    # As for a monitor that audits it before the learner has announced its end.
    monkeypatch.setattr(Announcements, "is_last", lambda *_, **__: False)
    run_jobs(spent(tmp_path / "run"), *SPENDING, jobs=["monitor"])
    found, store = audits(tmp_path / "run"), LEARNER.store(tmp_path / "run")
    assert [f.one("alert", kind="dp_budget").value for f in found] == [0] * 7 + [1]
    promised = [store.manifest(n).facts["model"]["epsilon_spent"] for n in store.numbers()]
    assert [f.one("epsilon_spent").value for f in found] == promised
    assert np.all(np.diff(promised) > 0)
    assert "at snapshot 8 on" in found[-1].details["promise"]
    assert "180 canaries" in found[-1].details["promise"]


def test_a_window_cut_short_does_not_renumber_the_earlier_ones(spent, tmp_path):
    models = SnapshotModels(spent(tmp_path / "run"), None, lambda: None)
    ends = [models.end_of(window, models.manifest(8)) for window in (1, 2)]
    assert [(end.window, end.epoch) for end in ends] == [(1, 3), (2, 3)]
