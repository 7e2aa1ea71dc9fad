"""The probes, differential privacy and federation in the report."""

import re

import pytest

from privdrift.cli.output.exit_status import exit_status
from privdrift.dashboards.report import render
from privdrift.monitor.alerts.kinds import PRIVACY_KINDS
from privdrift.monitor.readings import Alert, Findings
from support.measured import add, calm, everything, federated, private, probe_alerts, probed
from support.reports import part, stated, words

SECTIONS = {"attributes", "ranks", "randomised", "domains", "dp", "clients"}


def page_of(*history):
    return render(history, title="run")


def sections(page):
    return SECTIONS & set(re.findall(r'<section id="([\w-]+)"', page))


def ended(*history):
    return words(page_of(*history), "ended")


@pytest.fixture(scope="module")
def full():
    return page_of(*everything())


@pytest.mark.parametrize("kind", [*PRIVACY_KINDS, "stability_drop", "dp_budget", "data_drift"])
def test_the_headline_is_calm_only_if_the_gate_passes(kind):
    findings = calm(1)
    findings.alerts.append(Alert(kind, "a", "1", "It happened."))
    page = page_of(findings)
    if exit_status(findings):
        assert words(page, "verdict").startswith("Privacy alert weak attacks only It happened.")
        assert 'class="verdict over"' in page
        assert "Do not release" in words(page, "steps")
        assert words(page, "fallback").endswith("without a privacy alert None")
    else:
        assert words(page, "verdict").startswith("Within budget")
        assert words(page, "fallback") == "Last snapshot within budget This one"


def test_a_failed_audit_does_not_calm_the_headline():
    failed = Findings("2")
    failed.add("probe_success", {"probe": "statistics"}, 0)
    page = page_of(stated(1, {"a": 0.8}, alerts=[("a", 1)]), failed)
    assert words(page, "verdict").startswith("Privacy alert Leak in a.")
    assert "Leak in a." in words(page, "alerts")


def test_the_fallback_is_never_a_snapshot_that_gave_an_attribute_away():
    alerts = probe_alerts()
    history = [probed(calm(number), alerts, lead) for number, lead in ((1, 0), (2, 0.3))]
    page = page_of(*history, stated(3, {"a": 0.8}, alerts=[("a", 3)]))
    assert "Fall back to snapshot 1," in words(page, "steps")


def test_a_refuted_promise_leads_and_leaves_nothing_to_fall_back_to(full):
    assert re.match(r"Privacy alert .*400 canaries.* one of 3 privacy", words(full, "verdict"))
    assert "Fall back" not in words(full, "steps")
    assert "cannot be trusted" in words(full, "fallback")
    assert "DP promise refuted DP budget spent" in words(full, "dp")


@pytest.mark.parametrize(
    ("section", "figures"),
    [
        ("attributes", "sex alert +30.0 points +28.0 points to +32.0 points 85.0% 83.0% to 87.0%"),
        ("attributes", "87.0% 51.0% site"),
        ("ranks", "Target domains alert 0.700 0.680 to 0.720 0.200 70.0 15.0% 45.0%"),
        ("randomised", "sex 0.590 0.570 to 0.610 0.540 in sex"),
        ("targets", "target domains 63.0% 61.0% to 65.0% Accuracy on the permuted test 34.0%"),
        ("targets", "against targets 87.0% Loss-threshold attack, against sources 53.0%"),
        ("each-domain", "site 61.0% 59.0% to 63.0% 88.0%"),
        ("dp", "2.000 2 1e-05"),
        ("clients", "2 trained, 1 stalled. So far a client was dropped from a round 3 times"),
        ("clients", "site 0.530 0.510 to 0.550 0.800 0.780 to 0.820"),
        ("steps", "that of client sex has AUC 0.800, over the budget"),
    ],
)
def test_readings_appear_under_their_own_names(full, section, figures):
    assert figures in words(full, section)


def test_each_history_is_drawn(full):
    assert [
        s for s in ("attributes", "ranks", "dp", "clients") if "<svg" not in part(full, s)
    ] == []


def test_only_the_sections_that_apply_appear(full):
    ordinary = calm(1)
    ordinary.add("epsilon_lower_bound", {}, 0.3)
    assert sections(page_of(ordinary)) == set()
    assert sections(page_of(private(calm(1)))) == {"dp"}
    assert sections(page_of(federated(calm(1), {"0": 0.5}))) == {"clients"}
    assert sections(full) == SECTIONS


def test_what_was_not_tested_follows_the_probes_and_the_learner(full):
    plain, told = words(page_of(federated(calm(1), {})), "untested"), words(full, "untested")
    for denial in ("or to infer their attributes", "No client's own model was audited"):
        assert denial in plain
        assert denial not in told
    assert "No attribute but 'sex' and 'site' was inferred" in told
    assert "ε covers" in told
    assert "ε covers" not in plain


def test_a_fixed_seed_is_not_private_and_a_test_that_cannot_fail_is_no_pass(full):
    page = page_of(private(calm(1), spent=50, budget=None, seeded=True))
    assert words(page, "verdict").startswith("Within budget weak attacks only not private")
    assert words(page, "dp").startswith("Differential privacy not private")
    assert "The promise is unchecked" in words(page, "dp")
    assert "The dp_violation alert — at snapshot 1 even a perfect" in words(page, "untested")
    assert "not private" not in full


def test_probes_that_are_not_due_show_their_last_run_and_keep_their_alert():
    alerts, last = probe_alerts(), calm(2)
    first = probed(calm(1), alerts, 0.3)
    alerts.report(last)
    page = page_of(first, last)
    assert words(page, "verdict").startswith("Privacy alert")
    assert re.search("last measured at snapshot 1 .* sex alert", words(page, "attributes"))


def test_a_probe_without_a_reading_says_why():
    findings = calm(1)
    findings.add("probe_success", {"probe": "rank:sources"}, 1)
    findings.skip("mean_rank", {"pairs": "sources"}, "the records have no match")
    findings.add("probe_success", {"probe": "attribute:sex"}, 0)
    page = page_of(findings)
    assert sections(page) == {"ranks", "attributes"}
    assert words(page, "ranks") == "Stable features The records have no match."
    assert "the probe failed" in words(page, "attributes")


def test_a_probes_alert_has_a_caveat_only_if_it_was_not_seen_to_mend():
    def raised():
        alerts = probe_alerts()
        return alerts, [probed(calm(1), alerts), probed(calm(2), alerts, 0.3, 0.7)]

    alerts, history = raised()
    mended = probed(calm(3), alerts)
    mended.add("probe_success", {"probe": "statistics"}, 0)
    text = ended(*history, mended)
    assert text.count("ended at 3") == 2
    assert "because" not in text

    alerts, history = raised()
    alerts.accept_baseline(alerts.candidate())
    last = probed(calm(3), alerts, rank=0.7, names=())
    last.details["baseline"] = {"snapshot": "2", "reason": "", "worst": "a", "auc": {"a": 0.52}}
    text = ended(*history, last)
    assert "no longer measured; leakage was not seen to fall" in text
    assert "a new baseline was accepted; stability was not seen to return" in text


def test_a_cohort_is_not_blamed_for_the_alert_of_a_probe_with_its_name():
    findings = probed(stated(1, {"attribute:sex": 0.5}), probe_alerts(), 0.3)
    assert 'class="tag firing"' not in part(page_of(findings), "cohorts")


def test_of_many_clients_and_domains_the_worst_are_listed():
    shared = {f"c{number}": 0.5 + number / 1000 for number in range(100)}
    findings = probed(federated(calm(1), shared, {"c0": 0.9}), probe_alerts(), names=())
    for name, accuracy in shared.items():
        add(findings, "domain_accuracy", accuracy, domain=name)
    page = page_of(findings)
    clients, domains = (re.findall(r"\bc\d+", words(page, s)) for s in ("clients", "each-domain"))
    assert clients == ["c0", *[*shared][:-30:-1]]
    assert domains == [*shared][:30]
    assert "the 30 highest of 100" in words(page, "clients")
