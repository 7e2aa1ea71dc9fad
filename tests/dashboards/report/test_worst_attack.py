"""The report shows the attack and the slice that broke the budget, and tells a leak once."""

import pytest

from privdrift.dashboards.report import render
from privdrift.monitor.readings import Findings
from support.reports import part, stated, words

SLICES = {
    "class:x": ("mia_class_auc", {"class": "x"}, "class x"),
    "slice:domain:Ely": ("mia_domain_auc", {"domain": "Ely"}, "domain Ely"),
    "slice:client:3": ("mia_client_auc", {"client": "3"}, "client 3"),
    "slice:attribute:a=b": ("mia_attribute_auc", {"attribute": "a", "value": "b"}, "a b"),
    "slice:units": ("mia_unit_auc", {}, "units with all their records"),
}


def audit(number, learned, *alerts):
    findings = stated(number, {"a": 0.51}, alerts=[(label, 1) for label in alerts])
    findings.add("mia_auc", {"attack": "learned", "cohort": "a"}, learned, 0.5, 0.9)
    for label, (metric, labels, _) in SLICES.items():
        for attack, auc in {"loss": 0.501, "learned": 0.88 if label in alerts else 0.52}.items():
            findings.add(metric, {"attack": attack, **labels}, auc, auc - 0.02, auc + 0.02)
    return findings


def page_of(*history: Findings):
    return render(history, title="run")


def test_the_headline_and_the_cohorts_are_by_the_worst_attack():
    page = page_of(audit(1, 0.77, "a"))
    assert "in 77 of 100 pairs" in words(page, "verdict")
    assert "those of the learned attack" in words(page, "verdict")
    assert "a alert 0.770 0.500 to 0.900 learned" in words(page, "cohorts")
    assert "The worst of them is held to the budgets" in words(page, "attacker")


@pytest.mark.parametrize("label", SLICES)
def test_a_slice_of_any_kind_leads_when_it_leaks_alone_and_has_one_row(label):
    page = page_of(audit(1, 0.52, label))
    assert "in 88 of 100 pairs" in words(page, "verdict")
    assert f"{SLICES[label][2]} alert 0.880 0.860 to 0.900 learned" in words(page, "slices")
    assert part(page, "slices").count("<tr>") == 1 + len(SLICES)
    ended = words(page_of(audit(1, 0.52, label), audit(2, 0.52)), "ended")
    assert "no longer audited" not in ended


def test_an_attacker_with_two_releases_is_named():
    findings = audit(1, 0.52, "slice:releases")
    findings.add("mia_release_auc", {"attack": "snapshot_ratio"}, 0.9, 0.88, 0.92)
    findings.add("mia_release_tpr", {"attack": "snapshot_ratio"}, 0.4, 0.3, 0.5)
    page = page_of(findings)
    assert "an attacker who compares two releases finds 40 of 100" in words(page, "verdict")
    assert "new records alert 0.900 0.880 to 0.920 snapshot_ratio" in words(page, "slices")
    assert "compared this snapshot with an earlier one" not in words(page, "untested")


def test_a_leak_is_one_item_that_holds_all_its_alerts_and_ends_as_one():
    leak = audit(1, 0.77, *SLICES, "a")
    text = words(page_of(leak), "alerts")
    assert text.index("Leak in a.") < text.index("With it:") < text.index("Leak in class:x.")
    assert all(alert.message in text for alert in leak.alerts)
    assert part(page_of(leak, audit(2, 0.52)), "ended").count("<li>") == 1
