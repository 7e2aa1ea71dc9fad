import logging
import threading
from types import SimpleNamespace

import pytest

from privdrift.monitor.live import announcements
from privdrift.monitor.live.announcements import Announcements
from privdrift.streams.log.interface import Cancelled
from privdrift.streams.transport import stream as waiting
from privdrift.streams.transport.evaluation import read_header
from privdrift.streams.transport.stream import RECORDS, SNAPSHOTS
from privdrift.streams.transport.windows import follow_plan
from support.streams import bare_run


def minutes_told(monkeypatch, caplog, gap, days):
    """When a process speaks, if something comes every `gap` minutes."""
    caplog.set_level(logging.INFO, "privdrift")
    waits, told, since, minute = waiting.Waits(), [], 0, 0
    monkeypatch.setattr(waiting, "time", SimpleNamespace(monotonic=lambda: 60 * minute))
    for minute in range(1, days * 1440 + 1):
        since = waits.tell("records", 60 * minute if minute % gap == 0 else since)
        told += [minute] * (len(caplog.records) - len(told))
    return told


def test_a_dead_upstream_is_named_ever_more_rarely_and_then_daily(monkeypatch, caplog):
    expected = [2, 10, 42, 170, 682, 682 + 1440, 682 + 2880]
    assert minutes_told(monkeypatch, caplog, 10**9, 3) == expected


def test_a_topic_with_a_record_an_hour_is_soon_no_news(monkeypatch, caplog):
    assert minutes_told(monkeypatch, caplog, 60, 3) == [2, 10, 42]


@pytest.mark.parametrize(
    ("wait", "said"),
    [
        (lambda stream: read_header(stream), "start of the stream, which `privdrift replay`"),
        (lambda stream: next(stream.follow(RECORDS, 0, 0)), "records, which `privdrift replay`"),
        (lambda stream: next(follow_plan(stream, 1)), "window, which `privdrift learn`"),
        (
            lambda stream: next(Announcements(stream, 1, 0, paired=False, patience=1).due(min)),
            "snapshot, which `privdrift learn`",
        ),
    ],
)
def test_each_wait_names_the_command_that_would_end_it(tmp_path, monkeypatch, wait, said):
    run, cancelled, heard = bare_run(tmp_path), threading.Event(), []
    monkeypatch.setattr(waiting, "FIRST_SECONDS", 0.01)
    info = lambda text, *values: (heard.append(text % values), cancelled.set())  # noqa: E731
    monkeypatch.setattr(waiting, "_log", SimpleNamespace(info=info))
    with run.connect(cancelled) as stream, pytest.raises(Cancelled):
        wait(stream)
    assert said in heard[0]


@pytest.mark.parametrize("struck", ["while it listens", "while it reads a window"])
def test_an_outage_is_not_taken_for_the_references_silence(tmp_path, monkeypatch, struck):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(announcements, "time", clock)
    with bare_run(tmp_path).connect() as stream:
        stream.post(SNAPSHOTS, 0, {"number": 1})
        feed, end = Announcements(stream, 1, 0, paired=True, patience=60), stream.log.end
        feed.refresh()

        def after_an_outage(topic):
            clock.now += 200
            return end(topic)

        with monkeypatch.context() as patch:
            patch.setattr(stream.log, "end", after_an_outage)
            feed.refresh() if struck == "while it listens" else stream.last(RECORDS, 0)
        stream.post(SNAPSHOTS, 1, {"number": 1})
        assert feed.await_references(1)
