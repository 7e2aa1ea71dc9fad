import weakref

import numpy as np
import pytest

from privdrift.dashboards.report import render
from privdrift.dashboards.report.digest import Digest
from support.reports import long_history, stated, words


def test_one_leaky_audit_in_ten_thousand_stays_on_a_small_page():
    page = render(long_history(), title="run")
    assert len(page) < 200_000
    assert "day-432 no longer audited 0.937 at 4321" in words(page, "cohorts")
    assert "day-999" in words(page, "cohorts")
    assert "raised at snapshot 4321, ended at 4322" in words(page, "ended")
    assert "day-432" in words(page, "heat-map")
    for key in ("Alert raised", "Privacy alert firing", "Over budget", "too many cohorts"):
        assert key in words(page, "over-time")


@pytest.mark.parametrize("audits", [1, 128, 129, 256, 257, 1025])
def test_each_span_and_cell_holds_the_extreme_of_its_audits(audits):
    aucs, accuracies = np.random.default_rng(audits).uniform(0.4, 0.9, (2, audits))
    history = [stated(number, {"a": auc}) for number, auc in enumerate(aucs)]
    for findings, accuracy in zip(history, accuracies, strict=True):
        findings.add("prequential_accuracy", {}, accuracy)

    digest = Digest(history)

    spans, width = digest.timeline.spans, digest.cohorts.stride
    assert len(spans) <= 256
    assert [place for span in spans for place in range(span.start, span.stop)] == [*range(audits)]
    for span in spans:
        own, point = slice(span.start, span.stop), span.points["highest"]
        assert point.value == aucs[own].max() == aucs[point.audit]
        assert point.low == point.value - 0.02
        assert span.points["prequential_accuracy"].value == accuracies[own].min()
    cells = [auc for _, auc in digest.cohorts.rows()[0].cells.values()]
    assert cells == [aucs[start : start + width].max() for start in range(0, audits, width)]


def test_audits_are_let_go_as_they_are_read():
    alive, most = [], 0

    def watched():
        nonlocal most
        for findings in long_history(600, spike=300):
            alive.append(weakref.ref(findings))
            most = max(most, sum(each() is not None for each in alive))
            yield findings

    assert Digest(watched()).timeline.audits == 600
    assert most <= 5


def test_of_a_thousand_cohorts_in_one_audit_the_worst_are_listed():
    aucs = {f"site-{number}": 0.5 + (number * 37 % 1000) / 4000 for number in range(1000)}
    page = render([stated(1, aucs), stated(2, aucs)], title="run")
    listed = set(words(page, "cohorts").split()) & set(aucs)
    assert listed == set(sorted(aucs, key=aucs.get)[-30:])
    assert "Only some cohorts have a row" in words(page, "heat-map")
