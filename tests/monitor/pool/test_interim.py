"""With monitor.interim_pool, audits within a window score only a sample of the older cohorts."""

import shutil
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from privdrift.learners.settings import ReferenceSettings
from privdrift.monitor import Findings
from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.attack_choice import choose_attacks
from privdrift.monitor.audit_settings import AuditSettings
from privdrift.monitor.drift.settings import DriftSettings
from privdrift.monitor.explain.from_pool import ScoredPool
from privdrift.monitor.history.history import History
from privdrift.monitor.inspector import Inspector
from privdrift.monitor.recipes.run_trial import trial_of
from privdrift.monitor.scene import References
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.settings import MonitorSettings
from privdrift.streams import Batch, Schema
from privdrift.streams.holdout import Holdout, HoldoutSettings
from support.reaudits import command
from support.runs import audits, numbers, run_jobs

HOLDOUT = Holdout(b"key", HoldoutSettings(share=0.5))
SIZE, UNITS = 3000, 1500
SETTINGS = MonitorSettings(interim_pool=UNITS, perturbations=0, outputs=True, exposed=3)
X = np.column_stack([np.arange(3 * SIZE), np.random.default_rng(0).normal(size=3 * SIZE)])
RECORDS = Batch(X, np.zeros(len(X), int), id=np.arange(len(X)), cohort=np.repeat([*"ABC"], SIZE))
ROLES = HOLDOUT.roles(RECORDS)
A = RECORDS.cohort == "A"
UNSAMPLED = A & (ROLES.priority > np.sort(ROLES.priority[A])[UNITS - 1])


class Model:
    """Surer of the members among the rows that it `knows`."""

    def __init__(self, knows=False, by=3.0):
        self.lift, self.asked = by * (ROLES.member & knows), 0

    def scores(self, x):
        self.asked += len(x)
        return np.column_stack([x[:, 1] + self.lift[x[:, 0].astype(int)], np.zeros(len(x))])


@pytest.fixture
def audit(tmp_path):
    """Each audit is made by a monitor that has just restarted."""
    attacks = choose_attacks((), ReferenceSettings(offline=0))
    rules = SETTINGS, AlertSettings(two_releases=False), DriftSettings(), attacks
    settings, schema = AuditSettings(*rules, HOLDOUT, tmp_path), Schema(("yes", "no"), (2,))
    with closing(History(tmp_path)) as history:

        def audit(window, model, *, end=False, last=False):
            inspector = Inspector(settings, schema, None, history)
            for done in range(inspector.window, window):
                inspector.admit(RECORDS[done * SIZE : (done + 1) * SIZE], None)
            findings = Findings(str(len(list(history.audits())) + 1))
            inspector.audit(findings, model, References(), end_of_window=end, last=last)
            return findings

        yield audit


def sizes(findings):
    counts = {name: findings.select("audit_records", cohort=name) for name in "ABC"}
    return [sum(each.value for each in found) for found in counts.values() if found]


def test_only_audits_within_a_window_are_thinned_and_never_the_last(audit):
    audit(1, Model(), end=True)
    within = audit(2, model := Model())
    assert sizes(within) == [UNITS, SIZE] and model.asked == UNITS + SIZE
    assert not within.select("forgetting")
    # No audit came at the second window's end, so the next one is whole.
    assert sizes(audit(3, Model())) == [SIZE] * 3
    assert sizes(audit(3, Model())) == [UNITS, UNITS, SIZE]
    assert sizes(audit(3, Model(), last=True)) == [SIZE] * 3


def test_a_leak_of_the_newest_records_alerts_at_once(audit):
    audit(1, Model(), end=True)
    found = audit(2, Model(RECORDS.cohort == "B"))
    assert {alert.cohort for alert in found.alerts if alert.kind == "mia_budget"} == {"B"}


def test_no_alert_ends_on_a_sample_that_misses_the_leak(audit):
    audit(1, Model(), end=True)
    before = audit(2, Model(UNSAMPLED), end=True).alerts
    assert {"mia_budget", "mia_rise"} <= {alert.kind for alert in before if alert.cohort == "A"}
    within = audit(3, Model(UNSAMPLED))
    assert within.one("mia_auc", attack="loss", cohort="A").value < 0.55
    assert within.alerts == before and within.verdict.status == "over budget"
    assert not audit(3, Model(), end=True).alerts


def test_a_sample_never_passes_and_leaves_no_mark_on_what_whole_audits_keep(audit, tmp_path):
    gauges = Gauges("run")
    gauges.show(whole := audit(1, Model(), end=True))
    exposed = (tmp_path / "exposed.csv").read_bytes()
    gauges.show(within := audit(2, Model(UNSAMPLED)))
    assert within.one("mia_auc", attack="loss", cohort="A").high < 0.6
    assert within.verdict.status == "inconclusive" and "only a sample" in within.verdict.reason
    assert not within.select("mia_auc", cohort="all") and not within.select("mia_auc_peak")
    # Or a long window would raise the alert for a verdict that stays inconclusive.
    assert gauges.verdict == whole.verdict and whole.verdict.status == "within budget"
    assert (tmp_path / "exposed.csv").read_bytes() == exposed
    with closing(History(tmp_path)) as history:
        assert history.kept_snapshots().numbers() == {1}
        scores, pool = history.scored_pool(SETTINGS.pool)
    assert "sample" in ScoredPool.of(pool, scores).notes[0]


def test_a_run_that_stands_within_a_window_can_be_compared(audit, tmp_path):
    audit(1, Model(), end=True)
    audit(2, Model(RECORDS.cohort == "B"))
    with closing(History(tmp_path)) as history:
        parts = trial_of(history, SETTINGS).leakage
    assert parts.value > 0.9


def test_a_run_reads_the_same_at_each_window_s_end_and_its_commands_work(tmp_path):
    whole, light = tmp_path / "whole", tmp_path / "light"
    run_jobs(whole, "references.offline=0", jobs=["replay", "learner"])
    shutil.copytree(whole, light)
    run_jobs(whole, "references.offline=0")
    run_jobs(light, "references.offline=0", "monitor.interim_pool=200")
    wanted = ("mia_auc", "protocol_auc", "accuracy", "privacy_drift")
    ends = [[n for n in numbers(o) if n[0] in "246" and n[1] in wanted] for o in (whole, light)]
    assert ends[0] == ends[1]
    within = audits(light)[4]
    assert sizes(within)[:2] == [200, 200] and not within.select("protocol_auc")
    own = [f.one("mia_auc", attack="loss", cohort="C") for f in (within, audits(whole)[4])]
    assert replace(own[0], time=own[1].time) == own[1]
    assert "only a sample" in " ".join(command("check", light, 5).output.split())
    assert command("report", light).exit_code == 0
    assert '"result"' in command("reaudit", light, 5, "--json").stdout
