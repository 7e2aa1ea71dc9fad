from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.special import ndtri

from privdrift.monitor.alerts import AlertSettings
from privdrift.monitor.alerts.episodes import Episodes
from privdrift.monitor.leakage.sample import Slice
from privdrift.monitor.readings import Alert, Findings
from support.audits import Run, draw, firing, shift


def exactly(auc, size=1000):
    """Evenly spaced quantiles, whose AUC has no sampling error."""
    sample, _ = draw(np.random.default_rng(0), {"A": auc}, size)
    quantiles = ndtri((np.arange(size) + 0.5) / size)
    return sample, np.r_[quantiles + shift(auc), quantiles]


def test_an_alert_starts_on_a_bound_and_ends_on_the_estimate():
    run = Run()
    story = [run.audit(*exactly(auc)) for auc in (0.5, 0.61, 0.7, 0.61, 0.59, 0.61, 0.7)]
    since = [[a.since for a in each.alerts if a.kind == "mia_budget"] for each in story]
    assert since == [[], [], ["3"], ["3"], [], [], ["7"]]
    gauges = [each.one("alert", kind="mia_budget", cohort="A").value for each in story]
    assert gauges == [0, 0, 1, 1, 0, 0, 1]


def test_evidence_enough_for_the_first_audit_is_not_enough_for_the_fiftieth():
    assert firing(Run().audit(*exactly(0.635)), "mia_budget")
    run = Run()
    for _ in range(49):
        run.audit(*exactly(0.5, 30))
    assert not firing(run.audit(*exactly(0.635)), "mia_budget")


def test_the_tests_of_one_audit_share_its_part_of_alpha():
    labels = ["A", "all", *(f"class:{number}" for number in range(100))]
    allowances = Episodes(AlertSettings(), "loss").allowances("mia_budget", labels)
    part = 0.05 * (1 - 1 / np.log2(3))
    assert (sum(allowances.values()), allowances["A"]) == pytest.approx((part, part / 4))


def test_a_few_fully_exposed_members_raise_exposure_though_auc_is_within_budget():
    sample, scores = exactly(0.5)
    scores[:1000:10] = 10
    findings = Run().audit(sample, scores)
    assert firing(findings) == {("mia_exposure", "A")}
    assert findings.verdict.status == "over budget"


def test_a_harder_cohort_that_does_not_leak_raises_nothing():
    run = Run()
    run.step({"A": 0.5})
    sample, scores = draw(run.rng, {"A": 0.5, "B": 0.5}, recent="B")
    scores[sample.cohorts["B"]] = 3 * scores[sample.cohorts["B"]] - 4
    assert not run.audit(sample, scores).alerts


def test_the_latest_window_alerts_where_its_cohort_hides_it():
    run = Run()
    sample, scores = draw(run.rng, {"old": 0.5, "new": 0.75}, {"old": 4000, "new": 300}, "new")
    findings = run.audit(replace(sample, cohorts={"day": np.arange(8600)}), scores)
    assert firing(findings, "mia_budget") == {("mia_budget", "recent")}


def test_recent_and_all_do_not_repeat_a_cohorts_alert():
    findings = Run().step({"A": 0.8}, recent="A")
    assert {cohort for _, cohort in firing(findings)} == {"A"}


def test_a_message_names_the_cohort_the_attack_the_change_and_the_drift():
    run = Run("rmia_offline")
    run.audit(*exactly(0.52))
    findings = run.audit(*exactly(0.8), drifting=["label_drift", "concept_drift"])
    messages = {alert.kind: alert.message for alert in findings.alerts}
    assert messages["mia_rise"] == (
        "At snapshot 2, the rmia_offline attack reached AUC 0.800 on cohort 'A', up from 0.520 in "
        "the baseline: a rise of more than 0.02. Also moving then: concept drift, label drift."
    )
    assert "AUC 0.800 on cohort 'A', from 0.520" in messages["mia_budget"]
    assert "of the members in cohort 'A'" in messages["mia_exposure"]


def test_a_name_cannot_put_control_characters_in_a_message():
    findings = Run().step({"\x1b[2J\n": 0.9})
    assert findings.alerts[0].message.isprintable()
    assert findings.verdict.reason.isprintable()


def test_an_alert_ends_with_a_warning_when_its_cohort_or_class_leaves():
    run = Run(warmup=9)
    sample, scores = draw(run.rng, {"A": 0.9})
    whole = Slice("mia_class_auc", {"class": "cat"}, np.arange(2000))
    assert ("mia_budget", "class:cat") in firing(
        run.audit(replace(sample, slices=(whole,)), scores)
    )
    findings = run.step({"B": 0.5})
    assert not findings.alerts
    for name in ("cohort 'A'", "class 'cat'"):
        assert any(f"{name} ended because it is no longer audited" in w for w in findings.warnings)


def test_too_little_data_neither_raises_nor_clears_an_alert():
    run = Run()
    assert not run.step({"A": 0.999}, 29).select("alert")
    raised = run.step({"A": 0.9}).alerts
    held = run.step({"A": 0.3}, 29)
    assert held.alerts == raised != []
    assert any("stays on from snapshot 2" in warning for warning in held.warnings)


def test_another_attack_neither_raises_nor_clears_an_alert():
    run = Run("rmia_offline")
    (sample, leaky), (_, quiet) = exactly(0.9), exactly(0.5)
    for scores in (leaky, quiet):
        findings = run.audit(sample, {"loss": scores})
        assert (findings.alerts, findings.verdict.status) == ([], "inconclusive")
    raised = run.audit(sample, leaky).alerts
    findings = run.audit(sample, {"loss": quiet, "rmia_offline": quiet * np.nan})
    assert findings.alerts == raised != []
    assert findings.verdict.status == "over budget"


def test_drift_alerts_are_kept_and_do_not_touch_the_verdict():
    drift = Alert("data_drift", "all", "1", "Features moved.")
    findings, (sample, scores) = Findings("1", alerts=[drift]), exactly(0.5)
    Run().judge.audit(findings, sample, {"loss": scores}, end_of_window=True)
    assert (findings.alerts, findings.verdict.status) == ([drift], "within budget")


@pytest.mark.parametrize(
    "values", [{"budget": 60}, {"exposure": 0}, {"rise": -0.1}, {"alpha": 0}, {"warmup": -1}]
)
def test_settings_out_of_range_are_refused(values):
    with pytest.raises(ValidationError):
        AlertSettings(**values)


@pytest.mark.parametrize(
    ("tested", "ending"),
    [([], "Drift was not measured then."), (["label_drift"], "quiet then: label drift.")],
)
def test_a_message_calls_only_tested_drift_signals_quiet(tested, ending):
    findings = Findings("1")
    for kind in tested:
        findings.add("alert", {"kind": kind, "cohort": "recent"}, 0)
    sample, scores = exactly(0.8)
    Run().judge.audit(findings, sample, {"loss": scores}, end_of_window=True)
    assert [alert.message.endswith(ending) for alert in findings.alerts] == [True, True]
