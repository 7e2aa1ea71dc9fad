"""The pool's rows in the history's database, so that one transaction covers both."""

import json
import sqlite3
from dataclasses import fields

import numpy as np

from ..streams.batch import Batch
from .pool import Pooled

SCHEMA = """
CREATE TABLE pool (
    serial INTEGER PRIMARY KEY, window INTEGER NOT NULL, cohort TEXT NOT NULL, unit TEXT NOT NULL,
    member INTEGER NOT NULL, priority INTEGER NOT NULL, content TEXT NOT NULL,
    copied INTEGER NOT NULL, prior REAL,
    label INTEGER NOT NULL, columns TEXT NOT NULL, features BLOB NOT NULL
);
"""
_TYPES = (np.int64, np.int64, object, object, bool, np.int64, object, bool, np.float64)


def save_pool(db: sqlite3.Connection, rows: Pooled) -> None:
    """Write only what differs from the stored rows."""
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


def load_pool(db: sqlite3.Connection, shape: tuple[int, ...]) -> Pooled | None:
    found = db.execute("SELECT * FROM pool ORDER BY serial").fetchall()
    if not found:
        return None
    *known, labels, columns, features = zip(*found, strict=True)
    text, attributes = (
        {name: np.array([row[name] for row in part], dtype=object) for name in part[0]}
        for part in zip(*map(json.loads, columns), strict=True)
    )
    kind = np.uint8 if len(features[0]) == np.prod(shape) else np.float32
    x = np.frombuffer(b"".join(features), kind).reshape(len(found), *shape)
    records = Batch(x, np.array(labels), **text, attributes=attributes)
    return Pooled(records, *(np.array(c, t) for c, t in zip(known, _TYPES, strict=True)))
