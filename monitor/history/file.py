"""The history's file: its tables, its version, and what is said when it cannot be used."""

import sqlite3
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from filelock import FileLock

from ...streams.formats import Format, unchanged
from ...streams.storage.sqlite import has_format, naming_faults, open_private
from . import deleted_summary, pool_table, reaudit_table, rows, scores_table
from .kept_snapshots import KeptSnapshots
from .rows import Corrupt, write_document


def _add_reaudits_and_scores(db: sqlite3.Connection) -> sqlite3.Connection:
    """A release that knew of no reaudits would pass a snapshot whose pass was withdrawn."""
    db.execute(reaudit_table.SCHEMA)
    db.execute(scores_table.SCHEMA)
    reaudit_table.ReauditIndex().write(db)
    scores_table.save_scores(db, None)
    return db


FORMAT = Format(_add_reaudits_and_scores, unchanged)
"""Covers the tables, and every value in them that states no format of its own. Version 3 has
every task's labels in its pool."""

_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE audits (snapshot INTEGER PRIMARY KEY, findings BLOB NOT NULL);
CREATE TABLE candidates (snapshot INTEGER PRIMARY KEY, candidate BLOB NOT NULL);
CREATE TABLE baselines (number INTEGER PRIMARY KEY, request BLOB NOT NULL, candidate BLOB NOT NULL);
{rows.SCHEMA}
{deleted_summary.SCHEMA}
{pool_table.SCHEMA}
PRAGMA user_version = {FORMAT.version};
"""
_DOCUMENTS = {
    "contents": {"newest": None, "audits": 0, "landmarks": KeptSnapshots().state()},
    "past": deleted_summary.EMPTY,
    "state": {},
    "pool": None,
    "ended": None,
}
_JOURNAL_BYTES = 4 << 20
"""A slow reader makes the journal grow, and it would otherwise never shrink again."""


def open_history(path: Path) -> sqlite3.Connection:
    """Makes the file if there is none."""
    with faults_of(path), FileLock(f"{path}.lock", mode=0o600):
        return open_private(path, partial(_prepare, path), isolation_level=None)


def faults_of(path: Path) -> AbstractContextManager[None]:
    remedy = "Restore the run folder from a backup, or start a new run."
    return naming_faults(f"the history {path}", remedy)


def _prepare(path: Path, db: sqlite3.Connection) -> None:
    if not has_format(db, FORMAT, str(path)):
        if db.execute("SELECT 1 FROM sqlite_master").fetchall():
            raise Corrupt("it states no format")
        with db:
            db.executescript(_SCHEMA)
            for name, value in _DOCUMENTS.items():
                write_document(db, name, value)
            _add_reaudits_and_scores(db)
    db.execute("PRAGMA synchronous = FULL")
    db.execute(f"PRAGMA journal_size_limit = {_JOURNAL_BYTES}")
