"""Histories for the report, and its parts as text."""

import html
import re

from privdrift.monitor.readings import Alert, Findings, Verdict

HOSTILE = (
    "<script>document.title='owned'</script>",
    '"><img src=x onerror="document.title=1">',
    "</svg></style>{{ 7 * 7 }}",
    r"$\frac{1}{$ _x",
    "_hidden",
    "病院 مستشفى 🏥",
    "W" * 5000,
    "flip\u202eped\x00\ud800",
)


def stated(snapshot, aucs, *, alerts=(), status="within budget"):
    """An audit with exactly these AUCs, each within 0.02; `alerts` are (cohort, since)."""
    findings = Findings(str(snapshot), "2026-01-01T00:00:00Z", details={"cohort": [*aucs][-1]})
    for cohort, auc in aucs.items():
        findings.add("mia_auc", {"attack": "loss", "cohort": cohort}, auc, auc - 0.02, auc + 0.02)
    findings.add("alert_threshold", {"kind": "mia_budget"}, 0.6)
    findings.alerts = [Alert("mia_budget", c, str(since), f"Leak in {c}.") for c, since in alerts]
    findings.verdict = Verdict("over budget" if alerts else status, "As stated.", "loss", True)
    return findings


def long_history(audits=10_000, spike=4321):
    """A new cohort every ten audits, eight at a time, and one audit with a leak."""
    for number in range(audits):
        newest = number // 10
        aucs = {f"day-{day}": 0.5 + day % 7 / 200 for day in range(max(newest - 7, 0), newest + 1)}
        alerts = [(f"day-{newest}", number)] if number == spike else []
        yield stated(number, aucs | {cohort: 0.937 for cohort, _ in alerts}, alerts=alerts)


def part(page, name):
    """The markup of the element with this id."""
    start = re.search(rf'<(\w+) id="{name}"', page)
    assert start, f"the page has no #{name}"
    depth = 0
    for tag in re.finditer(rf"<(/?){start[1]}\b[^>]*>", page[start.start() :]):
        depth += -1 if tag[1] else 1
        if not depth:
            return page[start.start() : start.start() + tag.end()]
    raise AssertionError(f"#{name} is never closed")


def words(page, name):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", part(page, name))).split())
