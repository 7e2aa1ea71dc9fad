import json

import numpy as np
import pytest

from privdrift.monitor.drift.trends import Trends
from privdrift.monitor.readings import Findings
from privdrift.streams.errors import InputError


def audit(trends, accuracy=None, auc=None, attack="loss", **holdouts):
    findings = Findings("1")
    if accuracy is not None:
        findings.add("accuracy", {"cohort": "all", "split": "member"}, accuracy)
    if auc is not None:
        findings.add("mia_auc", {"attack": attack, "cohort": "all"}, auc)
    for cohort, value in holdouts.items():
        findings.add("accuracy", {"cohort": cohort, "split": "holdout"}, value)
    trends.report(findings, attack)
    return findings


def forgetting(findings):
    return {r.labels["cohort"]: r.value for r in findings.select("forgetting")}


def test_the_correlation_matches_numpy_across_restarts_and_missing_readings():
    pairs = np.random.default_rng(0).random((20, 2))
    trends = Trends()
    for count, pair in enumerate(pairs, 1):
        audit(trends, accuracy=0.1)
        trends = Trends(json.loads(json.dumps(trends.state())))
        findings = audit(trends, *pair)
        reading = findings.one("accuracy_auc_correlation", attack="loss")
        if count < 3:
            assert reading is None
            assert "not enough data" in findings.gaps[0].reason
        else:
            assert reading.value == pytest.approx(np.corrcoef(pairs[:count].T)[0, 1])


def test_a_constant_accuracy_has_no_correlation():
    trends = Trends()
    findings = [audit(trends, 0.7, auc) for auc in (0.5, 0.6, 0.7, 0.8)][-1]
    assert findings.one("accuracy_auc_correlation") is None
    assert "not varied" in findings.gaps[0].reason


def test_another_attack_starts_the_correlation_again():
    trends = Trends()
    for value in (0.5, 0.6, 0.7):
        audit(trends, value, value)
    assert audit(trends, 0.8, 0.8, attack="rmia").one("accuracy_auc_correlation") is None


def test_forgetting_is_the_best_earlier_holdout_accuracy_minus_the_current():
    trends = Trends()
    assert forgetting(audit(trends, A=0.5, all=0.5, recent=0.5)) == {}
    assert forgetting(audit(trends, A=0.8, all=0.8, recent=0.8)) == pytest.approx({"A": -0.3})
    assert forgetting(audit(trends, A=0.6, B=0.9, all=0.7)) == pytest.approx({"A": 0.2})
    trends = Trends(json.loads(json.dumps(trends.state())))
    assert forgetting(audit(trends, A=0.3, B=0.9)) == pytest.approx({"A": 0.5, "B": 0})


def test_without_named_cohorts_forgetting_is_of_all():
    trends = Trends()
    audit(trends, all=0.9)
    assert forgetting(audit(trends, all=0.8)) == pytest.approx({"all": 0.1})


def test_old_cohorts_are_dropped_but_one_that_is_still_audited_stays():
    trends = Trends()
    audit(trends, baseline=0.9)
    for number in range(600):
        findings = audit(trends, baseline=0.5, **{f"day {number}": 0.5})
    assert forgetting(findings) == pytest.approx({"baseline": 0.4})
    assert len(trends.state()["best"]) == 256


def test_a_newer_state_is_refused():
    with pytest.raises(InputError, match="format version 2"):
        Trends({"format": 2})
