from dataclasses import replace

import pytest

from privdrift.streams import InputError, Rejected, RunError
from privdrift.streams.transport import dead_letters
from privdrift.streams.transport.dead_letters import (
    DeadLetters,
    count_dead_letters,
    read_dead_letters,
)
from privdrift.streams.transport.planner import lead_plan
from privdrift.streams.transport.replay import ReplaySettings, replay
from support.streams import bare_run, dataset_of, numbered


def bad(number):
    return Rejected(f"row {number}", f"not JSON (at {number}). Mend it.", "{" * number)


def mixed(*items):
    return replace(dataset_of(), records=lambda: items, size=None)


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_each_bad_record_is_sent_once_over_a_crash_and_the_rest_go_on(tmp_path, request, log):
    items = [bad(1), numbered(0, 10), bad(2), bad(3), numbered(10, 20), bad(4)]

    def crashing():
        yield from items[:3]
        raise KeyboardInterrupt

    brokers = {"brokers": request.getfixturevalue("kafka")} if log == "kafka" else {}
    run = bare_run(tmp_path / "run", **brokers)
    with run.connect() as stream:
        with pytest.raises(KeyboardInterrupt):
            replay(stream, replace(mixed(), records=crashing), ReplaySettings())
        assert count_dead_letters(stream) == 2
        for _ in range(2):
            replay(stream, mixed(*items), ReplaySettings())
        assert stream.log.end(f"{stream.prefix}.dead-letters") == {0: 4}
        letters = [(n["place"], n["reason"], n["content"]) for n in read_dead_letters(stream)]
        assert [Rejected(*letter) for letter in letters] == [bad(n) for n in (1, 2, 3, 4)]
        assert [len(records) for _, records in lead_plan(stream, run.window, 1)] == [20]


def test_a_mostly_bad_file_stops_with_the_cause(tmp_path):
    cause = r"\(3 of 5\): not JSON \(3\)\. The first is at row 1"
    with bare_run(tmp_path / "run").connect() as stream, pytest.raises(InputError, match=cause):
        replay(stream, mixed(numbered(0, 2), bad(1), bad(2), bad(3)), ReplaySettings())


def test_an_endless_stream_that_turns_bad_stops_however_good_its_past(tmp_path):
    with bare_run(tmp_path / "run").connect() as stream:
        stream.post("dead-letters", 0, {"number": 10**6})  # nothing needs to be sent again
        letters = DeadLetters(stream)
        letters.accept(10**9)
        with pytest.raises(InputError, match="most records"):
            for _ in range(20_001):
                letters.send(bad(1))
        assert letters.count > 10_000


@pytest.mark.parametrize("log", ["embedded", "kafka"])
def test_only_the_newest_are_kept_and_all_are_counted(tmp_path, request, monkeypatch, log):
    monkeypatch.setattr(dead_letters, "KEPT", 10)
    monkeypatch.setattr(dead_letters, "_TRIM_EVERY", 5)
    brokers = {"brokers": request.getfixturevalue("kafka")} if log == "kafka" else {}
    with bare_run(tmp_path / "run", **brokers).connect() as stream:
        for count in (22, 27):  # the second reads its source again
            letters = DeadLetters(stream)
            for number in range(1, count + 1):
                letters.send(bad(number))
        assert count_dead_letters(stream) == 27
        assert [n["place"] for n in read_dead_letters(stream)] == [
            f"row {n}" for n in range(18, 28)
        ]
        assert len(stream.log.read(stream.topic("dead-letters"), 0, 15, 0)) == 12
        with pytest.raises(RunError, match="deleted"):
            stream.log.read(stream.topic("dead-letters"), 0, 14, 0)
