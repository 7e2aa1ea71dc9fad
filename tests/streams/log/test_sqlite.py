import sqlite3
from contextlib import closing

import pytest

from privdrift.streams import InputError, RunError
from privdrift.streams.log import sqlite
from privdrift.streams.log.sqlite import SqliteLog


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(statement).fetchall()


def test_every_file_is_private_to_its_owner(tmp_path):
    folder = tmp_path / "run"
    with closing(SqliteLog(folder / "log.sqlite")) as log:
        log.create("records", 1, keep_forever=False)
        assert (folder / "log.sqlite-wal").exists()
        assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}


def test_a_newer_format_is_refused(tmp_path):
    SqliteLog(tmp_path / "log").close()
    execute(tmp_path / "log", "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        SqliteLog(tmp_path / "log")


def test_another_database_is_left_alone(tmp_path):
    execute(tmp_path / "log", "CREATE TABLE accounts (name)")
    before = (tmp_path / "log").read_bytes()
    with pytest.raises(InputError, match="not a privdrift log"):
        SqliteLog(tmp_path / "log")
    assert (tmp_path / "log").read_bytes() == before


def test_a_truncated_file_is_reported(tmp_path):
    path = tmp_path / "log"
    with closing(SqliteLog(path)) as log:
        log.create("records", 1, keep_forever=False)
        log.append("records", 0, bytes(500_000))
    path.write_bytes(path.read_bytes()[:200_000])
    with pytest.raises(RunError, match="Restore the file"):
        SqliteLog(path)


def test_a_write_to_a_full_disk_takes_no_offset(tmp_path):
    with closing(SqliteLog(tmp_path / "log")) as log:
        log.create("records", 1, keep_forever=False)
        log._db.execute("PRAGMA max_page_count = 10")
        with pytest.raises(RunError, match="disk is full"):
            log.append("records", 0, bytes(1_000_000))
        assert log.append("records", 0, b"small") == 0


@pytest.fixture
def filled(tmp_path):
    """Forty messages of 100 kB in partition 0, and none in partition 1."""
    with closing(SqliteLog(tmp_path / "log")) as log:
        log.create("records", 2, keep_forever=False)
        for number in range(40):
            log.append("records", 0, bytes([number]) * 100_000)
        yield log


def test_a_trimmed_offset_is_reported_and_the_others_keep_their_numbers(filled):
    filled.trim("records", {0: 35, 1: 0})
    with pytest.raises(RunError, match=r"offset 34 .* was deleted .* the first is now 35"):
        filled.read("records", 0, 34, timeout=0)
    messages = filled.read("records", 0, 35, timeout=0)
    assert [(m.offset, m.value) for m in messages] == [
        (n, bytes([n]) * 100_000) for n in range(35, 40)
    ]
    assert filled.append("records", 0, b"next") == 40


def test_the_last_message_outlasts_any_trim(filled):
    filled.trim("records", {0: 40})
    assert [m.offset for m in filled.read("records", 0, 39, timeout=0)] == [39]


def test_trimming_gives_the_disk_back_while_the_log_is_in_use(filled, tmp_path):
    def size():
        return sum(path.stat().st_size for path in tmp_path.iterdir())

    with closing(SqliteLog(tmp_path / "log")) as other:
        other.trim("records", {0: 38})
        assert (tmp_path / "log").stat().st_size < 500_000
        before = size()
        for _ in range(100):
            other.trim("records", {0: filled.append("records", 0, bytes(100_000)) - 1})
        assert size() < before + 200_000


def test_a_trim_that_is_killed_leaves_no_hole_and_the_next_finishes(filled, monkeypatch):
    def killed(seconds):
        if seconds:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(sqlite.time, "sleep", killed)
        filled.trim("records", {0: 30})
    assert [m.offset for m in filled.read("records", 0, 16, timeout=0)] == list(range(16, 40))
    filled.trim("records", {0: 30})
    with pytest.raises(RunError, match="the first is now 30"):
        filled.read("records", 0, 16, timeout=0)
