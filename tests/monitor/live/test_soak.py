"""The soak's own run, cut short, and the rule by which the soak is judged."""

import multiprocessing
import sqlite3
from contextlib import closing
from importlib import import_module
from types import SimpleNamespace

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.history.history import History
from support.runs import ROOT, audits

pytestmark = pytest.mark.slow


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    monkeypatch.setenv("SOAK_COHORTS", "")  # so that what the run sets is undone
    return import_module("soak")


def test_four_processes_side_by_side_leave_no_more_than_the_limits_allow(soak, tmp_path):
    shape = soak.Shape(cohorts=24, epochs=3, records=1200, audits=32)
    processes, shared = soak.start(shape, soak.config_of(shape, tmp_path, 0))
    try:
        processes["monitor"].join(600)
        assert processes["monitor"].exitcode == 0
    finally:
        for process in processes.values():
            process.kill()
            process.join()
    assert soak.unaudited(tmp_path, 72) is None
    assert soak.unaudited(tmp_path, 73) == "72 of 73 snapshots were audited"
    found = audits(tmp_path)
    with closing(History(tmp_path)) as history:
        kept_snapshots, past = history.kept_snapshots().numbers(), history.audits().past
    cohorts = {reading.labels["cohort"] for reading in found[-1].select("audit_records")}
    assert len(cohorts) == 8 + 1 + 3  # the newest, the baseline's, `(older)`, `recent` and `all`
    assert len(kept_snapshots) <= 5 * len(cohorts) + 2  # each attack's peak, baseline and fallback
    kept = sorted(kept_snapshots | set(range(41, 73)))
    assert [int(findings.snapshot) for findings in found] == kept
    assert LEARNER.store(tmp_path).numbers() == REFERENCES.store(tmp_path).numbers() == kept
    assert (past.audits, shared[1]) == (40, 24 * 1200)
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        query = "SELECT topic, count(*) FROM messages JOIN partitions ON id = partition GROUP BY 1"
        counts = {topic.partition(".")[2]: count for topic, count in db.execute(query)}
    # Two windows' notes, the window before, and the ends if they had been posted.
    assert counts["snapshots"] <= 2 * (2 * 3 + 1) and counts["windows"] <= 2 + 1 + 1
    assert counts["records"] <= 3 * 2 + 1  # each window has a message and a marker


@pytest.mark.parametrize(
    ("row", "last", "audits", "level"),
    [
        ("series", 109, 32, True),
        ("series", 111, 32, False),
        ("series", 89, 32, False),
        ("disk: history, MB", 140, 32, False),
        ("disk: history, MB", 290, None, True),  # 24 kB for each of 8,000 audits
        ("disk: history, MB", 310, None, False),
    ],
)
def test_the_last_tenth_must_be_within_a_tenth_of_the_second(soak, row, last, audits, level):
    table = {row: [1, *[100] * 8, last]}
    assert soak.judge(table, soak.Shape(1000, 10, 2500, audits)) is level


def test_a_row_of_zeros_is_no_evidence(soak):
    assert not soak.judge({soak.SERVER: [0] * 10}, soak.Shape(1000, 10, 2500, 32))


def test_a_monitor_that_serves_nothing_fails_the_soak(soak, tmp_path, monkeypatch):
    def refused(*_):
        raise ConnectionRefusedError

    lives = iter([True, False])
    monitor = SimpleNamespace(is_alive=lambda: next(lives), exitcode=0, join=lambda _: None)
    shared = multiprocessing.Array("d", [5, 10**9, 0, 0])
    monkeypatch.setattr(soak, "start", lambda *_: ({"monitor": monitor}, shared))
    monkeypatch.setattr(soak, "fetch", refused)
    with pytest.raises(SystemExit, match="did not answer"):
        soak.soak(soak.Shape(24, 3, 1200, 32), tmp_path / "run")


def test_a_run_that_is_cut_off_has_shown_each_finished_tenth(soak):
    each = {"audits": 5, "records": 1, "audit_seconds": 2, "yardstick_seconds": 0.5}
    rows = {name: {0: [1], 1: [value, value]} for name, value in each.items()}
    rows["series"] = {0: [1], 1: [10, 20], 2: [99]}
    shown = "tenth 2: series 15.00; audit, ms 400.00; audit, yardsticks 4.00"
    assert soak.progress(rows, 2) == shown
