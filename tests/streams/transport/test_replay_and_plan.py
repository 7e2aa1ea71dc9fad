from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from privdrift.streams import Batch, Dataset, InputError, Schema
from privdrift.streams.transport import replay as replay_module
from privdrift.streams.transport.evaluation import read_evaluation, read_header
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from privdrift.streams.transport.stream import RECORDS, WINDOWS
from privdrift.streams.transport.windows import follow_plan
from support.streams import bare_run, dataset_of, ids_of, numbered

DATA = dataset_of(
    numbered(0, 250, "A"),
    Batch.concat([numbered(250, 300, "A"), numbered(300, 430, "B")]),
    tests=[numbered(900, 950, "A", split=np.full(50, "test"))],
)
UNPACED = ReplaySettings()


@pytest.fixture(autouse=True)
def small_messages(monkeypatch):
    """About 35 records a message, so that windows begin and end inside messages."""
    monkeypatch.setattr(replay_module, "_USUAL_BYTES", 4096 + 1540)


@pytest.fixture(params=["embedded", "kafka"])
def log(request):
    return {"brokers": request.getfixturevalue("kafka")} if request.param == "kafka" else {}


def ids(plan):
    return [ids_of(records.x).tolist() for _, records in plan]


class Crash(Exception):
    pass


def crash_after(calls):
    left = iter(range(calls - 1))

    def progress(*_):
        if next(left, None) is None:
            raise Crash

    return progress


@pytest.mark.parametrize("partitions", [1, 3])
def test_windows_hold_every_record_once_and_followers_read_the_same(tmp_path, log, partitions):
    run = bare_run(tmp_path, window=100, partitions=partitions, **log)
    with run.connect() as stream:
        replay(stream, DATA, UNPACED)
        assert min(stream.log.end(stream.topic(RECORDS)).values()) > 3
        led = ids(lead_plan(stream, run.window, 1))
        edges = [(0, 100), (100, 200), (200, 300), (300, 400), (400, 430)]
        assert [sorted(window) for window in led] == [list(range(*edge)) for edge in edges]
        assert ids(follow_plan(stream, 1)) == led
        assert ids(follow_plan(stream, 4)) == led[3:]
        assert ids(lead_plan(stream, run.window, 2)) == led[1:]
        assert ids_of(Batch.concat(list(read_evaluation(stream))).x).tolist() == [*range(900, 950)]


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("size", [70, 100, 1000])
def test_a_planner_restarted_after_every_window_cuts_the_same_windows(tmp_path, partitions, size):
    data = dataset_of(numbered(0, 430)) if size == 70 else DATA
    calm, shaken = (bare_run(tmp_path / name, window=size, partitions=partitions) for name in "ab")
    with calm.connect() as one, shaken.connect() as other:
        replay(one, data, UNPACED)
        replay(other, data, UNPACED)
        found = []
        while window := ids(islice(lead_plan(other, shaken.window, len(found) + 1), 1)):
            found += window
        assert found == ids(lead_plan(one, calm.window, 1))


def test_a_finite_stream_without_cohorts_does_not_end_in_a_sliver(tmp_path):
    run = bare_run(tmp_path, window=100)
    with run.connect() as stream:
        replay(stream, dataset_of(numbered(0, 303)), UNPACED)
        assert list(map(len, ids(lead_plan(stream, run.window, 1)))) == [100, 100, 52, 51]


def test_a_replay_that_keeps_crashing_sends_each_message_once(tmp_path, log):
    calm, shaken = (
        bare_run(tmp_path / "a", partitions=2),
        bare_run(tmp_path / "b", partitions=2, **log),
    )
    with calm.connect() as one, shaken.connect() as other:
        replay(one, DATA, UNPACED)
        for calls in (1, 4, 5, 11):
            with pytest.raises(Crash):
                replay(other, DATA, UNPACED, crash_after(calls))
        replay(other, DATA, UNPACED)
        replay(other, DATA, UNPACED)
        assert other.log.end(other.topic(RECORDS)) == one.log.end(one.topic(RECORDS))
        assert ids(lead_plan(other, shaken.window, 1)) == ids(lead_plan(one, calm.window, 1))


def test_messages_that_were_delivered_twice_are_read_once(tmp_path, monkeypatch):
    run = bare_run(tmp_path, window=100, partitions=2)
    with run.connect() as stream:
        append = stream.log.append
        monkeypatch.setattr(stream.log, "append", lambda *sent: (append(*sent), append(*sent)))
        replay(stream, DATA, UNPACED)
        led = ids(lead_plan(stream, run.window, 1))
        assert stream.log.end(stream.topic(WINDOWS)) == {0: 12}
        assert sorted(i for window in led for i in window) == list(range(430))
        assert ids(follow_plan(stream, 3)) == led[2:]
        assert sum(map(len, read_evaluation(stream))) == 50


def test_resuming_with_other_data_is_refused(tmp_path):
    changed = numbered(0, 250, "A")
    changed.x[3, 2] += 1
    with bare_run(tmp_path).connect() as stream:
        with pytest.raises(Crash):
            replay(stream, DATA, UNPACED, crash_after(4))
        with pytest.raises(InputError, match="differs"):
            replay(stream, replace(DATA, records=lambda: [changed]), UNPACED)
        assert stream.log.end(stream.topic(RECORDS)) == {0: 4}


@pytest.mark.parametrize("split", ["records", "evaluation"])
@pytest.mark.parametrize(("name", "first"), [("site", "Ely"), ("town", "Ayr")])
def test_resuming_with_other_attributes_is_refused(tmp_path, split, name, first):
    def batches(name="site", first="Ayr"):
        return [numbered(0, 250, attributes={name: np.array([first, *["Rye"] * 249])})]

    data = dataset_of(*batches(), tests=batches())
    with bare_run(tmp_path).connect() as stream:
        with pytest.raises(Crash):
            replay(stream, data, UNPACED, crash_after(4))
        with pytest.raises(InputError, match="differs"):
            replay(stream, replace(data, **{split: lambda: batches(name, first)}), UNPACED)
        replay(stream, data, UNPACED)
        assert replay_module.is_replayed(stream)


def test_messages_fit_the_logs_limit_whatever_the_text(tmp_path, monkeypatch):
    names = np.array(["é" * (n % 300) for n in range(400)])
    data = dataset_of(numbered(0, 400, attributes={f"name{n}": names for n in range(5)}))
    monkeypatch.setattr(replay_module, "_USUAL_BYTES", 10**6)
    with bare_run(tmp_path).connect() as stream:
        monkeypatch.setattr(stream.log, "message_limit", lambda topic: 20_000)
        replay(stream, data, UNPACED)
        sizes = [len(m.value) for m in stream.log.read(stream.topic(RECORDS), 0, 0, 0)]
    assert 15_000 < max(sizes) <= 20_000


def test_pacing_spreads_the_records_over_the_time_that_the_rate_implies(tmp_path, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(replay_module.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(replay_module.time, "sleep", lambda s: clock.__setitem__(0, clock[0] + s))
    seen = []
    with bare_run(tmp_path).connect() as stream:
        replay(stream, DATA, ReplaySettings(rate=10), lambda done, _: seen.append((done, clock[0])))
    assert seen[0] == (10, 1)
    assert seen[-1] == (430, pytest.approx(43))


@pytest.mark.parametrize(
    ("batch", "cause"),
    [
        (Batch(np.zeros((2, 5)), np.zeros(2, int)), "shape"),
        (Batch(np.zeros((2, 6)), np.array([0, 3])), "record 2 has label 3"),
        (Batch(np.array([[0] * 6, [np.inf] * 6]), np.zeros(2, int)), "record 2 .* infinite"),
        (numbered(0, 2, "recent"), "reserved"),
    ],
)
def test_bad_records_are_named(tmp_path, batch, cause):
    with bare_run(tmp_path).connect() as stream, pytest.raises(InputError, match=cause):
        replay(stream, dataset_of(batch), UNPACED)


def test_a_record_larger_than_a_message_is_refused(tmp_path, monkeypatch):
    data = Dataset(Schema(("a",), (9000,)), lambda: [Batch(np.zeros((1, 9000)), np.zeros(1, int))])
    with bare_run(tmp_path).connect() as stream:
        monkeypatch.setattr(stream.log, "message_limit", lambda topic: 20_000)
        with pytest.raises(InputError, match=r"max\.message\.bytes"):
            replay(stream, data, UNPACED)


def test_another_runs_topics_are_refused(tmp_path):
    with bare_run(tmp_path).connect() as stream:
        replay(stream, DATA, UNPACED)
        with pytest.raises(InputError, match="another run"):
            read_header(replace(stream, run="other"))
