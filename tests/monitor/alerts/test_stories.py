"""One leak is one story, in the log and in the terminal."""

import logging
from collections import Counter

from privdrift.cli.output.summary import print_summary, print_verdict
from privdrift.monitor.alerts.news import log_news
from privdrift.monitor.alerts.stories import stories
from privdrift.monitor.readings import Alert, Findings, Verdict


def alert(kind, cohort, since=5):
    return Alert(kind, cohort, str(since), f"At snapshot {since}, {kind} fired.")


def leads(*alerts):
    return [(each.lead.kind, each.lead.cohort, len(each.others)) for each in stories(alerts)]


LEAK = [
    alert("label_drift", "recent"),
    *(alert("mia_budget", f"class:{number}") for number in range(11)),
    alert("mia_budget", "slice:releases"),
    *(
        alert(kind, cohort)
        for cohort in ("all", "recent", "C")
        for kind in ("mia_rise", "mia_exposure", "mia_budget")
    ),
]


def test_a_leak_leads_with_its_cohort_and_names_or_counts_the_rest():
    leak, drift = stories(LEAK)
    assert (leak.lead, drift.alerts) == (LEAK[-1], (LEAK[0],))
    assert Counter([*leak.alerts, drift.lead]) == Counter(LEAK)
    assert leak.also.startswith("With it: mia_exposure and mia_rise on cohort 'C', all audited")
    assert "compares two releases" in leak.also
    assert leak.also.endswith("mia_budget on class '0', class '1', class '2' and 8 more.")


def test_cohorts_stay_apart_and_a_slice_joins_the_one_that_it_began_with():
    cohorts = alert("mia_budget", "A", 3), alert("mia_budget", "B", 9)
    slices = (alert("mia_budget", f"class:{since}", since) for since in (3, 10, 11))
    assert leads(*cohorts, *slices) == [("mia_budget", "A", 1), ("mia_budget", "B", 2)]


def test_slices_that_leak_alone_are_a_story_that_no_rise_speaks_for():
    slices = alert("mia_budget", "slice:domain:Ely"), alert("mia_budget", "class:x")
    assert leads(alert("mia_rise", "A"), alert("mia_rise", "all"), *slices) == [
        ("mia_budget", "slice:domain:Ely", 1),
        ("mia_rise", "A", 1),
    ]


def test_other_kinds_stay_apart():
    kinds = "dp_violation", "dp_budget", "data_drift"
    assert len(stories(alert(kind, "all") for kind in ("mia_budget", *kinds))) == 4


def test_the_log_tells_a_story_once_and_then_only_what_joins_it(caplog):
    first = Findings("5", alerts=LEAK)
    later = Findings("6", alerts=[*LEAK, alert("mia_budget", "class:late", 6)])
    with caplog.at_level(logging.WARNING, "privdrift.monitor"):
        for findings, before in ((first, None), (later, first), (later, later)):
            log_news(findings, before)
    leak, _, joined = caplog.messages
    assert leak.startswith("Alert mia_budget at snapshot 5:")
    assert joined == "Snapshot 6: the alert on cohort 'C' is joined by mia_budget on class 'late'."


def test_the_terminal_has_a_line_a_story_even_if_its_alerts_end_one_by_one(capsys):
    print_verdict(Findings("5", alerts=LEAK))
    assert capsys.readouterr().out.count("ALERT") == 2
    print_summary(Findings(str(5 + gone), alerts=LEAK[gone:]) for gone in range(len(LEAK) + 1))
    assert capsys.readouterr().out.count("Ended:") == 2


def test_the_terminal_shows_the_attack_that_broke_the_budget(capsys):
    findings = Findings("5", verdict=Verdict("over budget", "As stated.", "loss", True))
    findings.alerts = [alert("mia_budget", "slice:domain:Ely")]
    findings.add("audit_records", {"cohort": "A", "role": "member"}, 500)
    for attack, auc in {"loss": 0.511, "learned": 0.733, "entropy": 0.999}.items():
        findings.add("mia_auc", {"attack": attack, "cohort": "A"}, auc)
    for attack, auc in {"loss": 0.522, "learned": 0.844}.items():
        findings.add("mia_domain_auc", {"attack": attack, "domain": "Ely"}, auc)
    findings.add("mia_release_auc", {"attack": "snapshot_ratio"}, 0.555)
    print_summary([findings])
    text = " ".join(capsys.readouterr().out.split())
    assert "0.733 learned" in text
    assert "domain 'Ely' learned 0.844 alert two releases compared snapshot_ratio 0.555" in text
    assert not any(other in text for other in ("0.511", "0.522", "0.999"))
