import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from privdrift.dashboards.report import render
from privdrift.monitor.leakage.sample import Slice
from privdrift.monitor.readings import Alert, Findings, Verdict
from support.audits import Run, draw
from support.reports import part, stated, words


def page_of(*history):
    return render(iter(history), title="run")


def add_rate(findings, cohort, fpr, *estimate):
    findings.add("mia_tpr", {"attack": "loss", "cohort": cohort, "fpr": fpr}, *estimate)


def test_the_verdict_counts_the_members_that_the_scores_really_expose():
    run = Run()
    sample, scores = draw(run.rng, {"calm": 0.5, "leaky": 0.85}, 2000)
    rows = sample.cohorts["leaky"]
    members, others = scores[rows][sample.member[rows]], scores[rows][~sample.member[rows]]
    found = 100 * (members > np.sort(others)[-21]).mean()

    text = words(page_of(run.audit(sample, scores)), "verdict")

    assert text.startswith("Over budget weak attacks only In cohort 'leaky', an attacker finds")
    assert f"finds {found:.0f} of 100 members while wrongly accusing 1 of 100 others." in text
    low, high = map(float, re.search(r"interval is (\S+) to (\S+) of", text).groups())
    assert low < found < high
    assert "Do not release" in text


def test_the_cohort_with_the_alert_leads_and_not_a_luckier_one():
    findings = stated(1, {"small": 0.9, "proven": 0.7}, alerts=[("proven", 1)])
    assert "In cohort 'proven'" in words(page_of(findings), "verdict")


def test_a_rate_that_does_not_beat_guessing_gives_way_to_one_that_shows_the_leak():
    findings = stated(1, {"a": 0.9}, alerts=[("a", 1)])
    add_rate(findings, "a", "0.01", 0.079, 0.0, 0.3)
    add_rate(findings, "a", "0.1", 0.98, 0.57, 1.0)
    text = words(page_of(findings), "verdict")
    assert "an attacker finds 98 of 100 members while wrongly accusing 10 of 100 others" in text
    assert "7.9 of 100 members (0 to 30) while wrongly accusing 1 of 100 others" in text


def test_a_leak_in_one_class_is_told_by_that_class():
    run = Run()
    sample, scores = draw(run.rng, {"a": 0.5}, 5000)
    rare = np.r_[:100, 5000:5100]
    scores[:100] += 2
    sample = replace(sample, slices=(Slice("mia_class_auc", {"class": "rare"}, rare),))
    pairs = 100 * (scores[:100, None] > scores[5000:5100]).mean()

    page = page_of(run.audit(sample, scores))

    assert f"class 'rare', an attacker ranks a member above a non-member in {pairs:.0f} of" in (
        words(page, "verdict")
    )
    assert "rare alert" in words(page, "slices")


def test_the_last_snapshot_within_budget_is_named_with_its_own_checksum():
    history = [
        stated(1, {"a": 0.5}),
        stated(2, {"a": 0.5}),
        stated(3, {"a": 0.59}, status="inconclusive"),
        stated(4, {"a": 0.8}, alerts=[("a", 4)]),
    ]
    for findings in history:
        findings.details |= {"checksum": findings.snapshot * 64, "note": "It was injected."}
    page = page_of(*history)
    assert f"Snapshot 2 (weak attacks only) SHA-256 {'2' * 64}" in words(page, "fallback")
    assert "4" * 64 in words(page, "model")
    assert "Fall back to snapshot 2," in words(page, "steps")
    assert "Leak in a." in words(page, "alerts")
    assert page.index("It was injected.") < page.index('id="verdict"')


def test_a_pass_still_warns_of_the_leaky_snapshot_before_it():
    page = page_of(stated(1, {"a": 0.8}, alerts=[("a", 1)]), stated(2, {"a": 0.52}))
    assert "over budget, most recently 1:" in words(page, "steps")
    assert "0.520 0.500 to 0.540" in words(page, "cohorts")
    assert "0.800 at 1" in words(page, "cohorts")
    assert "no longer audited" not in words(page, "ended")


def test_an_alert_that_ends_with_its_cohort_is_not_passed_off_as_mended():
    first = stated(1, {"a": 0.8}, alerts=[("a", 1)])
    first.warnings.append("The references were missing.")
    page = page_of(first, stated(2, {"b": 0.5}))
    assert "no longer audited; leakage was not seen to fall" in words(page, "ended")
    assert "a no longer audited 0.800" in words(page, "cohorts")
    assert "The verdict says nothing about them" in words(page, "untested")
    assert "Snapshot 1: The references were missing." in words(page, "lapsed")


def test_a_rise_that_ends_with_a_new_baseline_says_so():
    run = Run()
    history = [run.step({"a": auc}) for auc in (0.5, 0.8)]
    run.judge.accept_baseline(run.judge.candidate(), "agreed")
    page = page_of(*history, run.step({"a": 0.8}))
    assert "a new baseline was accepted" in words(page, "ended")
    assert "snapshot 2 (agreed)" in words(page, "baseline")


def test_a_failed_audit_does_not_end_an_alert():
    failed = Findings("2")
    failed.add("probe_success", {"probe": "statistics"}, 0)
    first, last = (stated(number, {"a": 0.8}, alerts=[("a", 1)]) for number in (1, 3))
    assert 'id="ended"' not in page_of(first, failed, last)


def test_too_few_records_give_not_enough_data_and_no_pass():
    findings = Run().step({"a": 0.5}, size=4)
    findings.skip("label_drift", {}, "not enough data: needs 200 records")
    page = page_of(findings)
    assert words(page, "verdict").startswith("Inconclusive")
    assert "it needs 100 holdouts and has 4" in words(page, "verdict")
    assert "Do not take this for a pass" in words(page, "steps")
    assert "Not enough data" in words(page, "alerts")
    assert words(page, "label-drift") == "Label drift Not enough data: needs 200 records."
    assert "Not measured" in words(page, "data-drift")
    assert "%" not in words(page, "cohorts").split("Peak AUC")[1]
    assert "No checksum" in words(page, "model")


def test_another_attack_does_not_stand_in_for_a_failed_primary():
    run = Run("rmia_offline")
    sample, scores = draw(run.rng, {"a": 0.5})
    findings = run.audit(sample, {"loss": scores, "rmia_offline": scores * np.nan})
    text = words(page_of(findings), "verdict")
    assert "rmia_offline attack has no result for this snapshot: no record has a score" in text
    assert "an attacker finds" not in text


def test_what_was_not_tested_follows_what_ran():
    run = Run("rmia_offline")
    sample, scores = draw(run.rng, {"a": 0.5}, 500)
    strong = page_of(run.audit(sample, {"rmia_offline": scores, "snapshot_ratio": scores}))
    weak = page_of(Run().audit(sample, scores))
    for missing in ("Weak attacks only", "compared this snapshot with an earlier one"):
        assert missing in words(weak, "untested")
        assert missing not in words(strong, "untested")
    assert "reference model" in words(strong, "attacker")
    assert "no guarantee" in words(strong, "untested")
    assert "it needs 1,000 holdouts and has 500" in words(strong, "untested")


@pytest.mark.parametrize("verdict", [None, Verdict("inconclusive", "It failed.", "loss", True)])
def test_audits_without_a_reading_show_no_number(verdict):
    page = page_of(*(Findings(name, verdict=verdict, warnings=["Broken."]) for name in "ab"))
    assert "Broken." in words(page, "warnings")
    assert "no audit has an AUC" in words(page, "over-time")
    assert "<svg" not in page


@pytest.mark.parametrize(
    "losses",
    [
        (0, 0),
        (0, 1e11),
        (-3, -3),
        (-1e11, 5),
        (np.inf, 1),
        (np.inf, np.inf),
        (9, 1e-9),
        (np.nan, 1),
    ],
    ids=str,
)
def test_extreme_losses_are_drawn_inside_their_charts(losses):
    run = Run()
    sample, _ = draw(run.rng, {"a": 0.5}, 120)
    values = np.where(sample.member, *losses).astype(float)
    page = page_of(*(run.audit(sample, -values, losses=values) for _ in range(2)))
    drawings = "".join(re.findall(r'<svg viewBox="0 0 720 288".*?</svg>', page))
    points = np.array(re.findall(r"[ML] (\S+) (\S+)", drawings), float)
    assert (points >= 0).all()
    assert (points <= (720, 288)).all()
    assert not re.search(r"\b(nan|inf)\b", page)


def test_a_drift_alert_is_shown_with_its_reading():
    findings = stated(1, {"a": 0.5})
    for feature, distance in {"age": 0.02, "income": 0.412}.items():
        findings.add("data_drift", {"feature": feature}, distance)
    findings.alerts.append(Alert("data_drift", "recent", "1", "Income moved."))
    text = words(page_of(findings), "data-drift")
    assert "alert since snapshot 1" in text
    assert "income at 0.412, age at 0.020" in text


def test_only_a_live_page_reloads_itself():
    assert 'http-equiv="refresh"' in render([], title="run", live=True)
    assert 'http-equiv="refresh"' not in render([], title="run")


def test_threads_and_a_users_matplotlib_style_change_nothing():
    run = Run()
    history = [run.step({"a": auc}, 200) for auc in (0.5, 0.7)]
    page = page_of(*history)
    assert "<path" in part(page, "over-time")
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(lambda _: page_of(*history), range(3))) == {page}
    style = {"savefig.bbox": "tight", "text.usetex": True, "lines.marker": "x", "figure.dpi": 300}
    with matplotlib.rc_context(style):
        assert page_of(*history) == page
