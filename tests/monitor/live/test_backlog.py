"""A monitor that is behind the learner."""

import shutil

import pytest

from privdrift.learners.snapshots.model_sets import LEARNER, REFERENCES
from privdrift.monitor.history import pool_table
from privdrift.monitor.live.announcements import Announcements
from privdrift.monitor.live.backlog import Backlog
from privdrift.streams import RunError
from privdrift.streams.transport.stream import SNAPSHOTS
from support.runs import audits, numbers, run_jobs
from support.streams import bare_run

SETTINGS = ("window.size=300", "monitor.attacks=snapshot_difference", "references.offline=0")
SKIPPING = (*SETTINGS, "retention.backlog=3", "retention.snapshots=2", "retention.windows=1")


@pytest.fixture
def stream(tmp_path):
    with bare_run(tmp_path).connect() as stream:
        yield stream


def announce(stream, model_set, number, **more):
    stream.post(SNAPSHOTS, model_set.partition, {"number": number, **more})


def due(stream, limit, *, every=1, paired=False, patience=None):
    feed = Announcements(stream, every, 0, paired=paired, patience=patience)
    return feed.due(Backlog(limit, None).choose)


def test_by_default_it_skips_nothing_and_warns_once_each_time_it_falls_behind(stream, caplog):
    coming = due(stream, None)
    for first, newest, warnings in ((1, 10, 0), (11, 25, 1), (26, 36, 2)):
        announce(stream, LEARNER, newest)
        assert [next(coming) for _ in range(first, newest + 1)] == list(range(first, newest + 1))
        assert len(caplog.records) == warnings
    assert "The monitor is 15 audits behind" in caplog.text


def test_it_skips_only_past_the_limit_and_only_to_a_snapshot_that_is_due(stream):
    coming = due(stream, 2, every=4)
    announce(stream, LEARNER, 11)
    assert next(coming) == 4
    announce(stream, LEARNER, 19)
    assert next(coming) == 16
    announce(stream, LEARNER, 27, end=True)
    assert list(coming) == [26]


def test_it_skips_no_further_than_the_references_unless_it_has_given_them_up(stream):
    announce(stream, LEARNER, 30)
    assert next(due(stream, 2, paired=True)) == 1
    announce(stream, REFERENCES, 7)
    assert next(due(stream, 2, paired=True)) == 7
    feed = Announcements(stream, 1, 0, paired=True, patience=1e-9)
    feed.refresh()
    assert not feed.await_references(8)
    assert next(feed.due(Backlog(2, None).choose)) == 30


def test_skips_are_counted_once_across_crashes_and_change_no_auc(tmp_path, monkeypatch):
    def stop(done, total, status=""):
        if status in ("window 3, epoch 1", "window 4, epoch 1") or status.startswith("snapshot"):
            raise RunError("stopped")

    def crash(*_):
        raise RunError("inside the commit")

    out = tmp_path / "skipping"
    run_jobs(out, *SKIPPING, jobs=["replay"])
    whole = shutil.copytree(out, tmp_path / "whole")
    run_jobs(whole, *SETTINGS, "retention.backlog=", "retention.snapshots=", "retention.windows=")
    # The learner gets to snapshot 5 and then to 7, and each time the monitor does one audit.
    for job in ("learner", "monitor") * 2:
        with pytest.raises(RunError, match="stopped"):
            run_jobs(out, *SKIPPING, jobs=[job], progress=stop)
    with monkeypatch.context() as patch, pytest.raises(RunError, match="inside the commit"):
        patch.setattr(pool_table, "save_pool", crash)
        run_jobs(out, *SKIPPING)
    run_jobs(out, *SKIPPING)

    found = audits(out)
    counts = {f.snapshot: f.one("skipped_snapshots").value for f in found}
    assert counts == {"5": 4, "6": 4, "12": 9}
    said = [[w for w in f.warnings if "skipped" in w] for f in found]
    assert list(map(len, said)) == [1, 0, 1]
    assert "5 audits, of snapshots 7 to 11" in said[2][0]
    few, every = ([n for n in numbers(run) if n[1] == "mia_auc"] for run in (out, whole))
    assert few == [n for n in every if n[0] in counts]
    assert {f.one("skipped_snapshots").value for f in audits(whole)} == {0}
