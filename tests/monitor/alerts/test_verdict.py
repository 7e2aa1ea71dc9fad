import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri
from sklearn.metrics import roc_curve

from privdrift.monitor.leakage.sample import Slice
from support.audits import Run, draw, firing, shift


@pytest.mark.parametrize(
    ("aucs", "size", "status", "reason"),
    [
        ({"A": 0.5, "B": 0.53}, 2000, "within budget", "under the budget of 0.6"),
        ({"A": 0.5, "B": 0.7}, 2000, "over budget", "AUC is over 0.6 on cohort 'B'"),
        ({"A": 0.5, "B": 0.6}, 2000, "inconclusive", "AUC on cohort 'B'"),
        ({"A": 0.5, "B": 0.5}, {"A": 2000, "B": 10}, "inconclusive", "Not enough data"),
        ({"A": 0.2}, 2000, "inconclusive", "reversed"),
    ],
)
def test_the_verdict_follows_the_least_safe_cohort(aucs, size, status, reason):
    findings = Run().step(aucs, size)
    assert findings.verdict.status == status
    assert reason in findings.verdict.reason
    assert [r.labels["status"] for r in findings.select("verdict") if r.value] == [status]


def test_a_rise_within_the_budget_leaves_the_verdict_alone():
    run = Run(budget=0.8, exposure=0.5)
    run.step({"A": 0.5})
    findings = run.step({"A": 0.7})
    assert [alert.kind for alert in findings.alerts] == ["mia_rise"]
    assert findings.verdict.status == "within budget"
    assert findings.one("alert_threshold", kind="mia_budget").value == 0.8


def test_an_unproven_exposure_over_budget_is_inconclusive():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.48}, 400)
    scores[:24] = 10
    verdict = run.audit(sample, scores).verdict
    assert verdict.status == "inconclusive"
    assert "at 1% FPR" in verdict.reason


def test_within_budget_admits_when_the_pool_cannot_bound_exposure():
    assert "too few records" in Run(budget=0.8).step({"A": 0.5}, 90).verdict.reason
    assert "too few records" not in Run().step({"A": 0.5}, 5000).verdict.reason


def test_a_stronger_attack_over_budget_withholds_within_budget():
    run = Run()
    sample, quiet = draw(run.rng, {"A": 0.5})
    findings = run.audit(sample, {"loss": quiet, "lira_online": quiet + sample.member})
    assert (findings.alerts, findings.verdict.status) == ([], "inconclusive")
    assert "lira_online" in findings.verdict.reason


@pytest.mark.parametrize(
    ("attack", "weak"),
    [("loss", True), ("rmia_offline", False), ("lira_online", False)],
)
def test_a_verdict_without_a_reference_is_weak(attack, weak):
    assert Run(attack).step({"A": 0.5}, 50).verdict.weak is weak


def test_another_attack_that_exposes_a_tenth_of_the_members_withholds_within_budget():
    run = Run("rmia_offline")
    sample, quiet = draw(run.rng, {"A": 0.5}, 5000)
    exposing = np.where(np.arange(10_000) < 500, 10, quiet)
    fpr, tpr, _ = roc_curve(sample.member, exposing, drop_intermediate=False)
    findings = run.audit(sample, {"rmia_offline": quiet, "loss": exposing})
    assert findings.one("mia_auc", attack="loss", cohort="all").high < 0.6
    assert findings.verdict.status == "inconclusive"
    assert f"the loss attack finds {tpr[fpr <= 0.01].max():.1%}" in findings.verdict.reason


@pytest.mark.parametrize(("members", "status"), [(750, "inconclusive"), (75, "within budget")])
def test_a_tie_at_the_threshold_hides_no_exposure(members, status):
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5}, 5000)
    scores[:members] = scores[-75:] = 10
    findings = run.audit(sample, scores)
    assert findings.one("mia_tpr", cohort="all", fpr="0.01").value == 0
    assert findings.verdict.status == status
    # 15% of the members tie with 1.5% of the holdouts, so two thirds of the tie may be accused.
    assert ("finds 10.0% of the members" in findings.verdict.reason) == (members == 750)


@pytest.mark.parametrize(
    ("size", "status"), [(25, "inconclusive"), (5, "inconclusive"), (2, "within budget")]
)
def test_a_fully_exposed_class_too_small_for_an_alert_counts_once_luck_is_ruled_out(size, status):
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5}, 5000)
    scores[:size] = 10
    rare = Slice("mia_class_auc", {"class": "rare"}, np.r_[:size, 5000 : 5000 + size])
    findings = run.audit(replace(sample, slices=(rare,)), scores)
    assert (findings.alerts, findings.verdict.status) == ([], status)


def test_the_reason_names_a_leaking_cohort_before_classes_that_began_earlier():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5}, 5000)
    rows = np.arange(10_000)
    slices = (Slice("mia_class_auc", {"class": str(k)}, rows[k::50]) for k in range(4))
    sample = replace(sample, slices=tuple(slices))
    first = run.audit(sample, scores + 1.5 * sample.member * (rows % 50 < 4))
    assert {alert.cohort for alert in first.alerts} == {f"class:{k}" for k in range(4)}
    reason = run.audit(sample, scores + sample.member).verdict.reason
    assert "AUC is over 0.6 on cohort 'A', class '0'" in reason


def test_the_worst_deciding_attack_raises_the_budget_alerts_and_the_fixed_one_the_rise():
    run, deciding = Run(), ["learned"]
    sample, quiet = draw(run.rng, {"A": 0.5})
    run.audit(sample, {"loss": quiet, "learned": quiet}, deciding=deciding)
    findings = run.audit(
        sample, {"loss": quiet, "learned": quiet + 1.5 * sample.member}, deciding=deciding
    )
    assert firing(findings) == {("mia_budget", "A"), ("mia_exposure", "A")}
    assert all("the learned attack" in alert.message for alert in findings.alerts)
    assert findings.verdict.reason.startswith("The learned attack's AUC is over 0.6")
    assert findings.verdict.attack == "loss"

    for scores, options in (
        ({"loss": quiet}, {}),
        ({"loss": quiet, "learned": quiet}, {"complete": False}),
    ):
        assert firing(run.audit(sample, scores, deciding=deciding, **options)) == firing(findings)
    assert not run.audit(sample, {"loss": quiet, "learned": quiet}, deciding=deciding).alerts
    failed = run.audit(sample, {"loss": quiet}, deciding=deciding).verdict
    assert (failed.status, "The learned attack" in failed.reason) == ("inconclusive", True)


def sites(sample, count, shown=100):
    rows = np.arange(len(sample.member))
    labels = ({"attribute": "site", "value": str(n)} for n in range(count))
    parts = (
        Slice("mia_attribute_auc", each, rows[n::count], n < shown) for n, each in enumerate(labels)
    )
    return replace(sample, slices=tuple(parts))


def test_a_slice_without_readings_still_blocks_and_a_pass_names_the_small_ones():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5}, 4000)
    sample = sites(sample, 200)
    passed = run.audit(sample, scores).verdict
    assert passed.status == "within budget"
    assert "too few records to bound it on records with 'site=" in passed.reason
    leaking = run.audit(sample, scores + 4 * sample.member * (np.arange(8000) % 200 == 150))
    assert (leaking.alerts, leaking.verdict.status) == ([], "inconclusive")
    assert "records with 'site=150'" in leaking.verdict.reason
    assert len(leaking.select("mia_attribute_auc")) == 100


@pytest.mark.parametrize("auc", [0.5, 0.56])
def test_many_slices_seldom_block_a_model_that_is_evenly_within_budget(auc):
    statuses = []
    for seed in range(40):
        sample, scores = draw((run := Run(seed=seed)).rng, {"A": auc}, 3000)
        statuses.append(run.audit(sites(sample, 40), scores).verdict.status)
    assert statuses.count("within budget") >= 35


def test_a_resolution_bounds_small_cohorts_together_and_still_finds_the_one_that_leaks():
    aucs = dict.fromkeys("ABCDEFGH", 0.5)
    blocked = [Run(seed=seed).step(aucs, 100).verdict.status for seed in range(20)]
    passed = [Run(seed=seed, resolution=400).step(aucs, 100).verdict for seed in range(20)]
    assert blocked.count("inconclusive") >= 15
    assert sum("judged together with their neighbours" in each.reason for each in passed) >= 18
    leaking = [Run(seed=seed, resolution=400).step(aucs | {"C": 0.7}, 100) for seed in range(20)]
    assert "within budget" not in {findings.verdict.status for findings in leaking}


@pytest.mark.parametrize(("auc", "status"), [(0.5, "within budget"), (0.95, "inconclusive")])
def test_a_tiny_last_window_decides_nothing_unless_it_plainly_leaks(auc, status):
    verdict = Run().step({"A": 0.5, "B": auc}, {"A": 2000, "B": 12}, recent="B").verdict
    assert (verdict.status, "cohort 'B'" in verdict.reason) == (status, True)


def test_a_block_names_a_size_that_does_lift_it():
    sample, _ = draw(np.random.default_rng(0), {"A": 0.5}, 60)
    quantiles = ndtri((np.arange(60) + 0.5) / 60)
    reason = (
        Run()
        .audit(replace(sample, share=0.1), np.r_[quantiles + shift(0.54), quantiles])
        .verdict.reason
    )
    needed = int(re.search(r"About (\d+) members", reason)[1])
    assert f"{needed / 60:.1f} times the records" in reason
    statuses = [Run(seed=seed).step({"A": 0.54}, needed).verdict.status for seed in range(40)]
    assert 26 <= statuses.count("within budget") < 40
    reason = Run().audit(replace(sample, share=0.1), np.r_[quantiles, quantiles]).verdict.reason
    assert "About 140 members" in reason and "holdout.share = 0.24" in reason


@pytest.mark.parametrize(("auc", "size", "named"), [(0.5, 10, True), (0.605, 20_000, False)])
def test_a_block_names_the_recipe_audit_if_records_are_what_it_lacks(auc, size, named):
    verdict = Run().step({"A": auc}, size).verdict
    assert verdict.status == "inconclusive"
    assert ("`privdrift recipe`" in verdict.reason, "audit_recipe" in verdict.reason) == (
        named,
    ) * 2
