import pytest

from support.audits import Run, draw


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
    [("loss", True), ("rmia_offline", False), ("lira_online", False), ("reference_loss", False)],
)
def test_a_verdict_without_a_reference_is_weak(attack, weak):
    assert Run(attack).step({"A": 0.5}, 50).verdict.weak is weak
