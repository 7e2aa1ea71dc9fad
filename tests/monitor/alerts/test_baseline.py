import json
from dataclasses import replace

import numpy as np
import pytest

from privdrift.streams.errors import InputError
from support.audits import Run, draw, firing, shift


def test_the_baseline_is_the_first_large_end_of_window_audit_after_the_warmup():
    run = Run(warmup=1)
    early = [run.step({"A": 0.5}), run.step({"A": 0.5}, end_of_window=False)]
    early.append(run.step({"A": 0.5}, 99))
    assert run.judge.candidate() is None
    for findings in early:
        assert not findings.select("privacy_drift")
        assert any("no baseline yet" in gap.reason for gap in findings.gaps)
    pinned = run.step({"A": 0.5}, 100, recent="A")
    assert {(r.value, r.low) for r in pinned.select("privacy_drift")} == {(0, None)}
    assert run.step({"A": 0.5, "B": 0.5}).details["baseline"]["snapshot"] == "4"
    assert run.judge.baseline_cohorts == ("A",)


def test_a_cohort_is_compared_with_itself_and_a_new_one_with_the_worst():
    run = Run()
    then = run.step({"low": 0.5, "high": 0.7, "lucky": 0.9}, {"low": 900, "high": 900, "lucky": 40})
    now = run.step({"low": 0.65, "high": 0.7, "new": 0.7}, recent="new")
    for cohort, against in {"low": "low", "high": "high", "new": "high", "recent": "high"}.items():
        expected = (
            now.one("mia_auc", cohort=cohort).value - then.one("mia_auc", cohort=against).value
        )
        assert now.one("privacy_drift", cohort=cohort).value == pytest.approx(expected)
    assert ("mia_rise", "low") in firing(now)
    assert ("mia_rise", "new") not in firing(now)


def test_a_new_mix_of_unchanged_cohorts_is_no_rise():
    run = Run()
    then = run.step({"A": 0.5, "B": 0.7}, {"A": 4000, "B": 1000})
    now = run.step({"A": 0.5, "B": 0.7, "C": 0.7}, 4000)
    assert now.one("mia_auc", cohort="all").low > then.one("mia_auc", cohort="all").high + 0.05
    assert not firing(now, "mia_rise")


def test_cohorts_too_small_for_bounds_are_watched_together():
    run, names = Run(), "ABCDEFGH"
    run.step(dict.fromkeys(names, 0.5), 25)
    later = run.step(dict.fromkeys(names.lower(), 0.8), 25)
    assert firing(later, "mia_rise") == {("mia_rise", "all")}


def test_a_new_latest_window_is_held_to_the_worst_cohort_not_to_the_old_window():
    def window(run, name, auc):
        sample, scores = draw(run.rng, {"A": 0.7, "old": 0.5, name: auc}, recent=name)
        cohorts = {"A": sample.cohorts["A"], "B": np.arange(2000, 6000)}
        findings = run.audit(replace(sample, cohorts=cohorts), scores)
        return findings.one("baseline_auc", cohort="recent").value

    run = Run()
    first = window(run, "first", 0.5)
    assert window(run, "first", 0.6) == first == pytest.approx(0.5, abs=0.04)
    assert window(run, "second", 0.6) == pytest.approx(0.7, abs=0.04)


def test_pairing_catches_a_rise_that_anonymous_rows_cannot():
    def alerts(anonymous):
        run = Run()
        sample, scores = draw(run.rng, {"A": 0.5}, 500)
        order = run.rng.permutation(1000)
        sample = replace(sample, unit=None) if anonymous else sample
        run.audit(sample, scores)
        scores = scores + sample.member * shift(0.55) + run.rng.normal(0, 0.1, 1000)
        unit = None if anonymous else sample.unit[order]
        shuffled = replace(sample, member=sample.member[order], unit=unit)
        return firing(run.audit(shuffled, scores[order]), "mia_rise")

    assert (alerts(anonymous=False), alerts(anonymous=True)) == ({("mia_rise", "A")}, set())


def test_a_baseline_that_is_already_over_budget_says_so():
    leaking, harmless = Run(), Run()
    first, later = (leaking.step({"A": 0.8}) for _ in range(2))
    assert first.details["baseline"]["over_budget"] and later.details["baseline"]["over_budget"]
    assert not first.warnings  # nothing has been compared with it yet
    assert any("already over budget" in warning for warning in later.warnings)
    assert not any(harmless.step({"A": 0.55}).warnings for _ in range(2))


def test_accepting_a_baseline_ends_the_rise_but_not_the_budget_alert():
    run = Run()
    run.step({"A": 0.5})
    assert firing(run.step({"B": 0.7}), "mia_rise")
    run.judge.accept_baseline(json.loads(json.dumps(run.judge.candidate())), "a larger model")
    findings = run.step({"B": 0.73})
    assert not firing(findings, "mia_rise")
    assert firing(findings, "mia_budget")
    assert findings.details["baseline"]["reason"] == "a larger model"
    assert run.judge.baseline_cohorts == ("B",)


def test_a_baseline_of_another_attack_is_refused():
    other = Run("rmia_offline")
    other.step({"A": 0.5})
    with pytest.raises(InputError, match="rmia_offline"):
        Run().judge.accept_baseline(other.judge.candidate(), "wrong run")


def test_the_detectable_rise_is_caught_about_four_times_in_five():
    rise = Run().step({"A": 0.55}, 400).one("detectable_rise", cohort="A").value
    caught = []
    for seed in range(200):
        run = Run(seed=seed, coins=False)
        run.step({"A": 0.55}, 400)
        caught.append(bool(firing(run.step({"A": 0.55 + rise}, 400), "mia_rise")))
    assert 0.72 < np.mean(caught) < 0.92
