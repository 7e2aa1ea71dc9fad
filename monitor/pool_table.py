"""The pool's rows in the history's database, so that one transaction covers both."""

import json
import sqlite3
from dataclasses import fields

import numpy as np

from ..streams.batch import Batch
from ..streams.dataset import Schema
from .fingerprints import Fingerprints
from .pool import Pool, Pooled

SCHEMA = """
CREATE TABLE pool (
    serial INTEGER PRIMARY KEY, window INTEGER NOT NULL, cohort TEXT NOT NULL, unit TEXT NOT NULL,
    member INTEGER NOT NULL, priority INTEGER NOT NULL, content TEXT NOT NULL,
    copied INTEGER NOT NULL, prior REAL,
    label INTEGER NOT NULL, columns TEXT NOT NULL, features BLOB NOT NULL
);
CREATE TABLE fingerprints (window INTEGER PRIMARY KEY, pairs BLOB NOT NULL);
CREATE TABLE pool_progress (id INTEGER PRIMARY KEY CHECK (id = 1), progress TEXT NOT NULL);
"""
_TYPES = (np.int64, np.int64, object, object, bool, np.int64, object, bool, np.float64)


def save_pool(db: sqlite3.Connection, pool: Pool) -> None:
    """Write only what differs from the stored pool."""
    progress = json.dumps([pool.cohorts, pool.window, pool.seen])
    stored = db.execute("SELECT progress FROM pool_progress").fetchone()
    (count,) = db.execute("SELECT count(*) FROM pool").fetchone()
    if pool.rows is None or (stored == (progress,) and count == len(pool.rows)):
        return
    db.execute("REPLACE INTO pool_progress VALUES (1, ?)", (progress,))
    windows, saved = pool.fingerprints.windows, json.loads(stored[0])[1] if stored else 0
    db.execute("DELETE FROM fingerprints WHERE window < ?", (min(windows),))
    new = [(number, pairs.tobytes()) for number, pairs in windows.items() if number > saved]
    db.executemany("INSERT INTO fingerprints VALUES (?, ?)", new)
    _save_rows(db, pool.rows)


def load_pool(db: sqlite3.Connection, size: int, schema: Schema) -> Pool:
    stored = db.execute("SELECT progress FROM pool_progress").fetchone()
    cohorts, window, seen = json.loads(stored[0]) if stored else ((), 0, 0)
    windows = {
        number: np.frombuffer(pairs, "<i8").reshape(-1, 2)
        for number, pairs in db.execute("SELECT window, pairs FROM fingerprints")
    }
    rows = _load_rows(db, schema.shape) if stored else None
    return Pool(
        size, len(schema.classes), rows, tuple(cohorts), window, seen, Fingerprints(windows)
    )


def _save_rows(db: sqlite3.Connection, rows: Pooled) -> None:
    stored = dict(db.execute("SELECT serial, copied FROM pool"))
    current = dict(zip(rows.serial.tolist(), rows.copied.tolist(), strict=True))
    db.executemany("DELETE FROM pool WHERE serial = ?", [(s,) for s in stored.keys() - current])
    changed = rows[np.array([stored.get(s) != copied for s, copied in current.items()], bool)]
    records = changed.records
    text, known = records.text(), [getattr(changed, f.name).tolist() for f in fields(changed)[1:]]
    columns = [
        json.dumps([{n: c[row] for n, c in part.items()} for part in (text, records.attributes)])
        for row in range(len(records))
    ]
    features = (row.tobytes() for row in records.x)
    db.executemany(
        f"INSERT OR REPLACE INTO pool VALUES ({', '.join('?' * 12)})",
        zip(*known, records.y.tolist(), columns, features, strict=True),
    )


def _load_rows(db: sqlite3.Connection, shape: tuple[int, ...]) -> Pooled:
    found = db.execute("SELECT * FROM pool ORDER BY serial").fetchall()
    if not found:
        nothing = Batch(np.empty((0, *shape)), np.empty(0, int))
        return Pooled(nothing, *(np.empty(0, kind) for kind in _TYPES))
    *known, labels, columns, features = zip(*found, strict=True)
    text, attributes = (
        {name: np.array([row[name] for row in part], dtype=object) for name in part[0]}
        for part in zip(*map(json.loads, columns), strict=True)
    )
    kind = np.uint8 if len(features[0]) == np.prod(shape) else np.float32
    x = np.frombuffer(b"".join(features), kind).reshape(len(found), *shape)
    records = Batch(x, np.array(labels), **text, attributes=attributes)
    return Pooled(records, *(np.array(c, t) for c, t in zip(known, _TYPES, strict=True)))
