import numpy as np
import pytest

from privdrift.dashboards.report import render
from privdrift.monitor.explain.explanation import explain
from support.browser import chromium
from support.explained import audited, people
from support.reports import HOSTILE, stated, words


def page_of(explanation):
    return render([stated(1, {"a": 0.7})], title="run", explanation=explanation)


def test_the_section_shows_subgroups_causes_and_remedies():
    columns = people()
    small = columns["site"] == "small"
    leaks, wrong = np.where(small, 0.95, 0.5), np.where(small, 0.5, 0.1)
    found = explain(audited(columns, leaks, wrong=wrong, model="SVC"))
    page = page_of(found)
    row = f"site = small {small.mean():.1%} of the records {found.subgroups[0].leak.auc:.3f}"
    assert row in words(page, "subgroups")
    assert "Mislabelled records where site = small" in words(page, "causes")
    assert "gamma" in words(page, "remedies")
    assert "record-" not in page


@pytest.mark.parametrize(("rows", "said"), [(600, "No leak found"), (5, "Nothing can be")])
def test_without_a_leak_the_section_only_says_so(rows, said):
    page = page_of(explain(audited(people(rows))))
    assert said in words(page, "explanation")
    assert 'id="remedies"' not in page


def test_without_an_explanation_there_is_no_section():
    assert 'id="explanation"' not in page_of(None)


@pytest.mark.slow
def test_hostile_names_stay_text_and_fit_a_phone(tmp_path):
    values = np.resize(np.array(HOSTILE[1:7], object), 2400)
    ids = np.resize(np.array([HOSTILE[1], HOSTILE[7]], object), 2400)
    records = audited({HOSTILE[0]: values}, np.where(values == HOSTILE[1], 0.97, 0.5), ids=ids)
    file = tmp_path / "page.html"
    file.write_bytes(page_of(explain(records, by=[HOSTILE[0]], ids=True)).encode())
    with chromium() as browser:
        browser.open(file.as_uri(), 320)
        assert (browser.errors(), browser.requests()) == ([], [file.as_uri()])
        assert browser.overflow() <= 0
        assert browser.evaluate("document.querySelectorAll('script, img').length") == 0
        text = browser.evaluate("document.querySelector('#explanation').textContent")
    assert all(name in text for name in HOSTILE[:6])
