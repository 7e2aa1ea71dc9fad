"""A run that deletes its old audits, beside the same run that keeps them."""

import html
import re
import shutil
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from privdrift.cli.commands import stored as commands
from privdrift.cli.config.loading import build_config
from privdrift.cli.output.exit_status import exit_status
from privdrift.dashboards.report import digest, render
from privdrift.dashboards.report.live import LiveReport
from privdrift.learners.snapshots.model_sets import LEARNER
from privdrift.monitor.history import deleted_summary as past
from privdrift.monitor.history import history
from privdrift.monitor.history.history import Deleted, History
from privdrift.monitor.pool import fingerprints
from privdrift.monitor.pool.pool import Pool
from privdrift.monitor.readings import Alert, Findings, Verdict
from privdrift.streams import InputError
from privdrift.streams.tasks.classification import Classification
from support.crashes import Crash
from support.runs import audits, numbers, run_jobs

pytestmark = pytest.mark.slow

SETTINGS = ("window.size=30", "learner.epochs=1", "monitor.outputs=true", "monitor.slices=0")
"""Sixty windows of one epoch."""
LIMITS = ("retention.snapshots=2", "retention.windows=1", "retention.audits=32")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The monitor of `few` is killed after every tenth audit."""
    whole, few = (tmp_path_factory.mktemp("audits") / name for name in ("whole", "few"))
    run_jobs(whole, *SETTINGS, jobs=("replay", "learner", "references"))
    shutil.copytree(whole, few)

    def kill(_done, _total, status):
        if int(re.search(r"\d+", status)[0]) % 10 == 0:
            raise Crash

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fingerprints, "REMEMBERED", 100)
        patch.setattr(history, "CANDIDATES", 3)
        run_jobs(whole, *SETTINGS, jobs=["monitor"])
        for _ in range(6):
            with pytest.raises(Crash):
                run_jobs(few, *SETTINGS, *LIMITS, jobs=["monitor"], progress=kill)
    return SimpleNamespace(whole=whole, few=few)


def test_no_reading_alert_or_verdict_changes(runs):
    kept = {findings.snapshot: findings for findings in audits(runs.few)}
    assert numbers(runs.few) == [row for row in numbers(runs.whole) if row[0] in kept]
    for findings in audits(runs.whole):
        if same := kept.get(findings.snapshot):
            assert (same.alerts, same.verdict) == (findings.alerts, findings.verdict)


def test_the_newest_audits_stay_with_those_of_kept_snapshots_and_their_outputs(runs):
    snapshots = set(LEARNER.store(runs.few).numbers())
    baseline = int(audits(runs.whole)[-1].details["baseline"]["snapshot"])
    assert baseline < 29 and baseline in snapshots
    expected = snapshots | set(range(29, 61))
    assert {int(findings.snapshot) for findings in audits(runs.few)} == expected
    assert {int(path.stem) for path in (runs.few / "outputs").iterdir()} == expected
    assert len(expected) < 45


def test_a_higher_limit_on_windows_brings_no_complaint(runs, tmp_path, caplog):
    out = shutil.copytree(runs.few, tmp_path / "run")
    run_jobs(out, *SETTINGS, "retention.windows=9")
    assert "Retention failed" not in caplog.text


def test_a_deleted_audit_is_not_called_unaudited(runs, capsys):
    gone = min(set(range(1, 29)) - {int(findings.snapshot) for findings in audits(runs.few)})
    with closing(History(runs.few)) as kept:
        with pytest.raises(Deleted, match="up to snapshot 28 were deleted"):
            kept.audit(gone)
        assert kept.audit(61) is None
    commands.history(runs.few)
    said = " ".join(capsys.readouterr().out.split())
    assert "were deleted, as retention.audits asks: of the 28 up to snapshot 28" in said


def test_without_a_limit_on_snapshots_the_key_is_refused():
    with pytest.raises(InputError, match=r"Set retention\.snapshots too"):
        build_config({"retention": {"audits": 100}})


def made(number):
    """Snapshot 2 is the last to pass, 5 is the peak, and each of 3 to 7 raises an alert."""
    status = "within budget" if number < 3 else "over budget" if number < 8 else "inconclusive"
    findings = Findings(str(number), verdict=Verdict(status, "why", "loss", weak=True))
    labels = {"attack": "loss", "cohort": "A"}
    findings.add("audit_records", {"cohort": "A", "role": "member"}, 100)
    findings.add("mia_auc", labels, 0.9 if number == 5 else 0.5, 0.4, 0.95)
    findings.add("mia_auc_peak", labels, 0.9 if number >= 5 else 0.5, 0.4)
    findings.warnings.append(str(hash((number, 1)) ** 50))  # a kilobyte that hardly compresses
    if status == "over budget":
        findings.alerts.append(Alert("mia_budget", "A", str(number), f"Leak number {number}."))
    return findings


def grow(kept, numbers, newest=None):
    for number in numbers:
        kept.commit(made(number), {}, Pool(2, Classification("ab")), None)
        if newest:
            kept.forget(newest, kept.kept_snapshots().numbers(), number)


@pytest.fixture
def kept(tmp_path):
    with closing(History(tmp_path)) as opened:
        opened._db.execute("PRAGMA synchronous = OFF")
        yield opened


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def pages(kept):
    return kept._db.execute("PRAGMA page_count").fetchone()[0]


def test_the_file_stops_growing_and_shrinks_when_the_limit_comes_late(kept):
    grow(kept, range(1, 451))
    full = pages(kept)
    assert kept.forget(32, {2, 5}, 450) == 418
    assert pages(kept) < full / 3
    grow(kept, range(451, 500), 32)
    level = pages(kept)
    grow(kept, range(500, 800), 32)
    assert pages(kept) <= level + 1
    assert kept.audits().past.statuses == Counter(made(n).verdict.status for n in range(1, 768))


def test_the_report_counts_what_was_deleted_and_still_names_fallback_peak_and_alerts(kept):
    grow(kept, range(1, 21), 10)
    assert [findings.snapshot for findings in kept.audits()][:3] == ["2", "5", "11"]
    assert exit_status(kept.audit(2)) == 0
    said = text(render(kept.audits(), title="run"))
    for words in (
        "20 audits, the last",
        "of the 10 up to snapshot 10 (3 inconclusive, 5 over budget, 2 within budget)",
        "begin at snapshot 11",
        "prefer snapshot 2, the last within budget.",
        "over budget, most recently 7",
        "0.900 at 5",
        "nothing about any cohort that only the deleted audits had",
        "raised at snapshot 3 Leak number 3.",
    ):
        assert words in said
    assert "ended at" not in said  # snapshot 5's alert ended at 6, not at the next that is kept


def test_only_the_latest_alerts_of_a_kind_are_remembered(kept, monkeypatch):
    monkeypatch.setattr(past, "EPISODES", 2)
    grow(kept, range(1, 21), 10)
    known = kept.audits().past
    assert (known.raised, [alert.since for alert in known.alerts]) == (5, ["6", "7"])


def test_a_reader_sees_one_state_of_the_history_while_audits_are_deleted(kept, tmp_path):
    grow(kept, range(1, 21))
    with closing(History(tmp_path)) as other:
        reading = other.audits()
        grow(kept, range(21, 30), 3)
        assert (reading.past, len(list(reading))) == (None, 20)


def test_the_live_report_reads_each_audit_once_and_starts_again_after_a_gap(kept, monkeypatch):
    live, read, add = LiveReport("run"), [], digest.Digest._add
    assert "No snapshot has been audited" in live.page(kept)
    with monkeypatch.context() as patch:
        patch.setattr(digest.Digest, "_add", lambda *both: read.append(add(*both)))
        for number in range(1, 7):
            grow(kept, [number])
            page = live.page(kept)
        assert live.page(kept) is page
    assert len(read) == 6
    assert page == render(kept.audits(), title="run", live=True)
    grow(kept, range(7, 13), 10)
    assert re.search("12 audits.* were deleted.* begin at snapshot 1,", text(live.page(kept)))
    grow(kept, range(13, 40), 10)
    assert live.page(kept) == render(kept.audits(), title="run", live=True)
