from dataclasses import replace

import numpy as np
import pytest

from privdrift.dashboards.report import render
from privdrift.monitor.leakage.sample import Slice
from privdrift.monitor.readings import Alert
from privdrift.monitor.serving.gauges import Gauges
from privdrift.monitor.serving.server import serving
from support.audits import Run, draw
from support.browser import chromium
from support.measured import everything
from support.reports import HOSTILE, long_history, stated

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def hostile_history():
    run = Run()
    for number, name in enumerate(HOSTILE):
        aucs = dict.fromkeys(HOSTILE[:number], 0.52) | {name: 0.5 + number / 20}
        sample, scores = draw(run.rng, aucs, 300, recent=name)
        rows = np.arange(len(scores))
        slices = [Slice("mia_class_auc", {"class": c}, rows[i::8]) for i, c in enumerate(HOSTILE)]
        attacks = {"loss": scores} | {a: scores + run.rng.normal(size=len(rows)) for a in HOSTILE}
        sample = replace(sample, slices=tuple(slices))
        findings = run.audit(sample, attacks, losses=np.exp(-scores))
        findings.snapshot = name
        findings.details |= {"cohort": name, "note": HOSTILE[0], "checksum": "ab" * 32}
        findings.warnings += HOSTILE
        for feature in HOSTILE:
            findings.add("data_drift", {"feature": feature}, number / 10)
        findings.alerts.append(Alert("data_drift", "recent", name, name))
        yield findings


HISTORIES = {
    "empty": list,
    "one audit": lambda: [Run().step({"a": 0.7, "b": 0.5})],
    "long": lambda: long_history(1500, spike=700),
    "hostile": hostile_history,
    "every section": lambda: everything(HOSTILE),
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, history in HISTORIES.items():
        title = HOSTILE[0] + HOSTILE[6] if name == "hostile" else name
        (folder / f"{name}.html").write_bytes(render(history(), title=title).encode())
    return {name: (folder / f"{name}.html").as_uri() for name in HISTORIES}


def show(browser, folder, page):
    (folder / "page.html").write_text(page, "utf-8")
    browser.open((folder / "page.html").as_uri())


@pytest.mark.parametrize("width", [320, 760, 1280])
@pytest.mark.parametrize("name", HISTORIES)
def test_the_page_fits_asks_for_nothing_and_logs_nothing(browser, pages, name, width):
    browser.open(pages[name], width)
    assert browser.text("#verdict h2")
    assert browser.errors() == []
    assert browser.requests() == [pages[name]]
    assert browser.overflow() <= 0


@pytest.mark.parametrize(
    ("page", "title", "sections"),
    [
        ("hostile", HOSTILE[0], "#cohorts #slices #heat-map #roc #over-time #warnings"),
        ("every section", "every section", "#attributes #randomised #each-domain #clients"),
    ],
    ids=["membership", "probes and clients"],
)
def test_hostile_names_stay_text(browser, pages, page, title, sections):
    browser.open(pages[page])
    assert browser.evaluate("document.title").startswith(title[:22])
    assert browser.evaluate("document.querySelectorAll('script, img, [onerror]').length") == 0
    for section in sections.split():
        text = browser.evaluate(f"document.querySelector('{section}').textContent")
        for name in (*HOSTILE[:6], "WWW…WWW", r"flip\u202eped\x00\ud800"):
            assert name in text, section


def test_the_policy_would_stop_a_script_and_these_checks_would_see_it(browser, tmp_path):
    intruder = "<script>document.title = 'ran'</script><img src='x.png'><hr style='width:200vw'>"
    show(browser, tmp_path, render([], title="run").replace("</main>", f"{intruder}</main>"))
    assert browser.evaluate("document.title") != "ran"
    assert any("Content Security Policy" in error for error in browser.errors())
    assert any(url.endswith("x.png") for url in browser.requests())
    assert browser.overflow() > 0


def test_marks_lie_where_the_axis_labels_say(browser, tmp_path):
    history = [stated(name, {"a": auc}) for name, auc in (("x", 0.5), ("y", 0.8), ("z", 0.7))]
    show(browser, tmp_path, render(history, title="run"))

    def box(selector, text=""):
        found = f"[...document.querySelectorAll('#over-time {selector}')]"
        return browser.evaluate(
            f"{found}.find(e => e.textContent == '{text}').getBoundingClientRect()"
        )

    def middle(selector, text):
        label = box(selector, text)
        return label["x"] + label["width"] / 2, label["y"] + label["height"] / 2

    line = box('.marks path[style*="stroke: #0072b2"]')
    assert line["top"] == pytest.approx(middle(".y span", "0.8")[1], abs=1.5)
    assert line["bottom"] == pytest.approx(middle(".y span", "0.5")[1], abs=1.5)
    assert line["left"] == pytest.approx(middle(".x span", "x")[0], abs=1.5)
    assert line["right"] == pytest.approx(middle(".x span", "z")[0], abs=1.5)
    budget = box('.marks path[style*="stroke: #d55e00"]')
    assert budget["top"] == pytest.approx(middle(".y span", "0.6")[1], abs=1.5)


def test_a_served_page_makes_one_request(browser):
    def page():
        return render([stated(1, {"a": 0.5})], title="run", live=True)

    with serving(Gauges("run"), page, "127.0.0.1", 0) as url:
        browser.open(f"{url}/")
        assert browser.text("#verdict h2").startswith("Within budget")
        assert (browser.errors(), browser.requests()) == ([], [f"{url}/"])
        browser.open("about:blank")
