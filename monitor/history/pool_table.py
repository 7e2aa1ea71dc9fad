"""The pool's rows in the history's database, so that one transaction covers both."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from ...streams.batch import Batch
from ...streams.dataset import Schema
from ...streams.tasks import task_of
from ..pool.fingerprints import Fingerprints
from ..pool.pool import Pool, Pooled
from .rows import Corrupt, check_table, read_document, unwrap, wrap, write_document

SCHEMA = """
CREATE TABLE pool (
    serial INTEGER PRIMARY KEY, window INTEGER NOT NULL, cohort TEXT NOT NULL, unit TEXT NOT NULL,
    member INTEGER NOT NULL, priority INTEGER NOT NULL, content TEXT NOT NULL,
    copied INTEGER NOT NULL, prior REAL,
    label INTEGER NOT NULL, columns TEXT NOT NULL, features BLOB NOT NULL, checksum INTEGER NOT NULL
);
CREATE TABLE fingerprints (window INTEGER PRIMARY KEY, pairs BLOB NOT NULL);
"""
_TYPES = (np.int64, np.int64, object, object, bool, np.int64, object, bool, np.float64)


def save_pool(db: sqlite3.Connection, pool: Pool) -> None:
    """Write only what differs from the stored pool."""
    if pool.rows is None:
        return
    windows, stored = pool.fingerprints.windows, read_document(db, "pool")
    progress = [list(pool.cohorts), pool.window, pool.seen, min(windows)]
    (count,) = db.execute("SELECT count(*) FROM pool").fetchone()
    if stored == progress and count == len(pool.rows):
        return
    write_document(db, "pool", progress)
    db.execute("DELETE FROM fingerprints WHERE window < ?", (min(windows),))
    saved = stored[1] if stored else 0
    new = [(number, wrap(pairs.tobytes())) for number, pairs in windows.items() if number > saved]
    db.executemany("INSERT INTO fingerprints VALUES (?, ?)", new)
    _save_rows(db, pool.rows)


def load_pool(db: sqlite3.Connection, size: int, schema: Schema) -> Pool:
    if (stored := read_document(db, "pool")) is None:
        return Pool(size, task_of(schema))
    cohorts, window, seen, oldest = stored
    windows = {
        number: np.frombuffer(unwrap(pairs), "<i8").reshape(-1, 2)
        for number, pairs in db.execute("SELECT window, pairs FROM fingerprints")
    }
    if list(windows) != list(range(oldest, window + 1)):
        raise Corrupt("some of its fingerprints are missing")
    rows = _load_rows(db, schema)
    return Pool(size, task_of(schema), rows, tuple(cohorts), window, seen, Fingerprints(windows))


def pool_names(db: sqlite3.Connection) -> Iterator[tuple[int, str, str, str]]:
    """Each record's serial, its owner as `owners_of` has it, its id or else unit, and its unit."""
    for serial, _, _, unit, _, _, content, _, _, _, columns, _, _ in _sound_rows(db):
        text = json.loads(columns)[0]
        yield serial, text.get("group", text.get("id", content)), text.get("id", unit), unit


def _save_rows(db: sqlite3.Connection, rows: Pooled) -> None:
    stored = {
        serial: rest for serial, *rest in db.execute("SELECT serial, copied, cohort FROM pool")
    }
    changing = zip(rows.serial.tolist(), rows.copied.tolist(), rows.cohort.tolist(), strict=True)
    current = {serial: rest for serial, *rest in changing}
    db.executemany("DELETE FROM pool WHERE serial = ?", [(s,) for s in stored.keys() - current])
    changed = rows[np.array([stored.get(s) != now for s, now in current.items()], bool)]
    records = changed.records
    text, known = records.text(), [getattr(changed, f.name).tolist() for f in fields(changed)[1:]]
    columns = [
        json.dumps([{n: c[row] for n, c in part.items()} for part in (text, records.attributes)])
        for row in range(len(records))
    ]
    features = (row.tobytes() for row in records.x)
    # Any target but a class number is stored as its bytes, so that SQLite does not convert it.
    labels = (
        records.y.tolist()
        if records.y.dtype == np.int64
        else map(np.ndarray.tobytes, records.y[:, None])
    )
    values = zip(*known, labels, columns, features, strict=True)
    db.executemany(
        f"INSERT OR REPLACE INTO pool VALUES ({', '.join('?' * 13)})",
        ((*row, _checksum(row)) for row in values),
    )


def _checksum(row: Sequence[Any]) -> int:
    """The same before and after SQLite, which stores true as 1, NaN as NULL and -0.0 as 0."""
    serial, window, cohort, unit, member, priority, content, copied, prior, label, columns, x = row
    prior = None if prior is None or prior != prior else prior + 0.0
    label = label.hex() if isinstance(label, bytes) else f"{label:d}"
    numbers = f"{serial:d} {window:d} {member:d} {priority:d} {copied:d} {prior} {label}"
    text = "\0".join([numbers, str(cohort), str(unit), content, columns])
    return zlib.crc32(x, zlib.crc32(text.encode()))


def _is_sound(row: Sequence[Any]) -> bool:
    try:
        return _checksum(row[:-1]) == row[-1]
    except (TypeError, ValueError):  # a value of another type
        return False


def _sound_rows(db: sqlite3.Connection) -> Iterator[Any]:
    check_table(db, "pool")
    for row in db.execute("SELECT * FROM pool ORDER BY serial"):
        if not _is_sound(row):
            raise Corrupt("a record of its pool does not match its checksum")
        yield row


def _load_rows(db: sqlite3.Connection, schema: Schema) -> Pooled:
    shape, form = schema.shape, task_of(schema).no_targets(0)
    if not (found := list(_sound_rows(db))):
        nothing = Batch(np.empty((0, *shape)), form)
        return Pooled(nothing, *(np.empty(0, kind) for kind in _TYPES))
    *known, labels, columns, features, _ = zip(*found, strict=True)
    text, attributes = (
        {name: np.array([row[name] for row in part], dtype=object) for name in part[0]}
        for part in zip(*map(json.loads, columns), strict=True)
    )
    kind = np.uint8 if len(features[0]) == np.prod(shape) else np.float32
    x = np.frombuffer(b"".join(features), kind).reshape(len(found), *shape)
    y = np.array(labels) if form.dtype == np.int64 else np.frombuffer(b"".join(labels), form.dtype)
    records = Batch(x, y.reshape(-1, *form.shape[1:]), **text, attributes=attributes)
    return Pooled(records, *(np.array(c, t) for c, t in zip(known, _TYPES, strict=True)))
