import sqlite3
from contextlib import closing

import pytest

from privdrift.streams import InputError, RunError
from privdrift.streams.sqlite_log import SqliteLog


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
