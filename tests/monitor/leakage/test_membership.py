from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from privdrift.monitor.leakage.sample import Sample, Slice
from support.audits import Run, draw, firing, shift


def value(findings, metric, **labels):
    (reading,) = findings.select(metric, **labels)
    return reading.value


def test_each_cohort_has_its_own_auc_and_all_is_their_weighted_mean():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.55, "B": 0.8}, {"A": 900, "B": 300}, recent="B")
    scores[sample.cohorts["B"]] += 5
    findings = run.audit(sample, scores)
    own = {c: roc_auc_score(sample.member[r], scores[r]) for c, r in sample.cohorts.items()}
    own |= {"recent": own["B"], "all": 0.75 * own["A"] + 0.25 * own["B"]}
    assert {r.labels["cohort"]: r.value for r in findings.select("mia_auc")} == pytest.approx(own)
    assert value(findings, "audit_records", cohort="all", role="holdout") == 1200


def test_rows_of_one_unit_give_one_score():
    member, unit = np.array([1, 1, 1, 0, 0], bool), np.array(list("aabcd"), object)
    findings = Run().audit(Sample(member, unit, {}), np.array([0.0, 4, 0, 1, 3]))
    assert value(findings, "mia_auc") == 0.25
    assert value(findings, "audit_records", role="member") == 2


def test_a_unit_with_infinities_of_both_signs_still_has_a_score():
    member, unit = np.array([1, 1, 0], bool), np.array(list("aab"), object)
    findings = Run().audit(Sample(member, unit, {}), np.array([np.inf, -np.inf, -np.inf]))
    assert value(findings, "mia_auc") == 1


def test_units_repeated_in_every_cohort_do_not_narrow_the_interval_of_all():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.6}, 200)
    cohorts = {name: np.arange(400) + 400 * i for i, name in enumerate("ABC")}
    thrice = Sample(np.tile(sample.member, 3), np.tile(sample.unit, 3), cohorts)
    findings = run.audit(thrice, np.tile(scores, 3))
    one, mean = (findings.one("mia_auc", cohort=name) for name in ("A", "all"))
    assert (mean.low, mean.high) == pytest.approx((one.low, one.high))
    assert value(findings, "audit_records", cohort="all", role="member") == 200


def test_rows_without_a_score_are_left_out_for_that_attack_only():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.6, "B": 0.6}, 100)
    partial = np.where(np.arange(400) >= 250, scores, np.nan)
    findings = run.audit(sample, {"loss": scores, "partial": partial, "none": scores * np.nan})
    expected = roc_auc_score(sample.member[250:], scores[250:])
    assert value(findings, "mia_auc", attack="partial", cohort="all") == pytest.approx(expected)
    assert findings.one("mia_auc", attack="loss", cohort="A")
    assert [gap.labels for gap in findings.gaps if gap.metric == "mia_auc"] == [
        {"attack": "partial", "cohort": "A"},
        {"attack": "none"},
    ]


def test_small_cohorts_get_point_estimates_and_reasons():
    findings = Run().step({"A": 0.9}, 12)
    assert findings.one("mia_auc", cohort="A").low is None
    assert [r.labels["fpr"] for r in findings.select("mia_tpr", cohort="A")] == ["0.1"]
    assert any("needs 100 holdouts and has 12" in gap.reason for gap in findings.gaps)


@pytest.mark.parametrize("rows", [0, 50])
def test_a_sample_without_both_sides_has_no_auc(rows):
    sample = Sample(np.ones(rows, bool), np.arange(rows).astype(str), {}, np.arange(0))
    findings = Run(coins=False).audit(sample, np.zeros(rows), losses=np.zeros(rows))
    assert not findings.select("mia_auc")
    assert findings.verdict.status == "inconclusive"


def test_a_score_that_only_tells_cohorts_apart_is_not_read_as_leakage():
    run = Run(coins=False)
    late = np.arange(8000) >= 4000
    member = run.rng.random(8000) < np.where(late, 0.85, 0.15)
    scores = run.rng.normal(size=8000) + 3 * late
    assert roc_auc_score(member, scores) > 0.8
    cohorts = {"early": np.flatnonzero(~late), "late": np.flatnonzero(late)}
    whole = Slice("mia_class_auc", {"class": "cat"}, np.arange(8000))
    findings = run.audit(Sample(member, None, cohorts, slices=(whole,)), scores)
    assert value(findings, "mia_auc", cohort="all") == pytest.approx(0.5, abs=0.03)
    assert value(findings, "mia_class_auc") == pytest.approx(0.5, abs=0.03)
    assert not findings.select("mia_tpr", cohort="all")
    assert any("share of members differs" in gap.reason for gap in findings.gaps)
    assert not findings.alerts


def test_memorising_a_class_of_half_a_percent_raises_an_alert_through_its_slice():
    run = Run()
    sample, _ = draw(run.rng, {"A": 0.5}, 10_000)
    label = np.where(np.arange(20_000) % 200 == 0, 20, run.rng.integers(20, size=20_000))
    slices = [
        Slice("mia_class_auc", {"class": str(c)}, np.flatnonzero(label == c)) for c in range(21)
    ]
    sample = replace(sample, slices=tuple(slices))
    for _ in range(5):
        assert not run.audit(sample, run.rng.normal(size=20_000)).alerts
    scores = run.rng.normal(size=20_000) + (sample.member & (label == 20)) * shift(0.95)
    findings = run.audit(sample, scores)
    assert firing(findings) == {("mia_budget", "class:20")}
    assert value(findings, "mia_auc", cohort="all") < 0.52
    assert findings.verdict.status == "over budget"


def test_slices_are_of_the_deciding_attacks_and_any_kind_alerts():
    run = Run()
    sample, scores = draw(run.rng, {"A": 0.5})
    rows = np.arange(0, 2000, 25)
    scores[rows] = np.where(sample.member[rows], 0.1, -0.1)
    sample = replace(sample, slices=(Slice("mia_domain_auc", {"domain": "north"}, rows),))
    findings = run.audit(sample, {"loss": scores, "other": scores})
    assert value(findings, "mia_domain_auc") == 1
    assert firing(findings) == {("mia_budget", "slice:domain:north")}


def test_real_cohorts_cannot_pass_for_all_recent_or_a_class():
    run = Run()
    names = ["all", "recent", "class:1", "cohort:all"]
    findings = run.step(dict.fromkeys(names, 0.5), 100, recent="all")
    labels = [r.labels["cohort"] for r in findings.select("mia_auc")]
    assert labels == [*(f"cohort:{name}" for name in names), "recent", "all"]
    assert run.judge.baseline_cohorts == tuple(names)


def test_a_peak_outlasts_the_leak_and_its_bound_is_stricter_than_one_audits():
    run = Run()
    run.step({"A": 0.55})
    high = run.step({"A": 0.75}).one("mia_auc", cohort="A")
    run.step({"B": 0.5})
    peak = run.step({"A": 0.55}).one("mia_auc_peak", cohort="A")
    assert peak.value == high.value
    assert 0.68 < peak.low < high.low


@pytest.mark.parametrize(("swing", "pooled"), [(0, True), (0.2, False)])
def test_many_slightly_uneven_cohorts_are_not_pooled(swing, pooled):
    run, cohort = Run(coins=False), np.arange(2000) // 20
    member = run.rng.random(2000) < 0.5 + swing * (-1.0) ** cohort
    sample = Sample(member, None, {str(c): np.flatnonzero(cohort == c) for c in range(100)})
    findings = run.audit(sample, run.rng.normal(size=2000))
    assert bool(findings.select("mia_tpr", cohort="all")) is pooled
