"""Records that wait for their labels, and labels that wait for their records, joined by id.

The tables lie in their user's SQLite file, so a change lasts only with that user's next commit.
"""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..batch import Array
from ..storage.checksums import stamp, unstamp
from .settings import WaitSettings

RECORD, LABEL = SIDES = "record", "label"
WAITS = "waits"
"""The field of a message on the records topic that holds the `WaitCounts` of that moment."""
REMEMBERED = 1_000_000
"""Labelled ids among which a second label is recognised."""
_COUNTS = (
    *(f"{state}_{side}" for state in ("waiting", "expired") for side in SIDES),
    "joined",
    "second",
)
_SCHEMA = (
    *(
        statement
        for side in SIDES
        for statement in (
            f"TABLE IF NOT EXISTS waiting_{side} (serial INTEGER PRIMARY KEY, id TEXT NOT NULL, "
            "owner TEXT NOT NULL, since REAL NOT NULL, value BLOB NOT NULL)",
            f"INDEX IF NOT EXISTS {side}_ids ON waiting_{side} (id)",
            f"INDEX IF NOT EXISTS {side}_times ON waiting_{side} (since)",
        )
    ),
    "TABLE IF NOT EXISTS labelled (serial INTEGER PRIMARY KEY, digest INTEGER NOT NULL UNIQUE)",
    "TEMP TABLE IF NOT EXISTS arrived (id TEXT UNIQUE)",
    "TABLE IF NOT EXISTS label_counts (name TEXT PRIMARY KEY, count INTEGER NOT NULL)",
)

WaitCounts = dict[str, float]
"""`waiting_`, `expired_` and `seconds_` with each side; and the labels `joined` and `second`."""


class WaitingRoom:
    """Values are anything that JSON can hold. An owner is the unit that an erasure would name."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        for statement in _SCHEMA:
            db.execute(f"CREATE {statement}")

    @staticmethod
    def existing(db: sqlite3.Connection) -> "WaitingRoom | None":
        found = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'label_counts'").fetchall()
        return WaitingRoom(db) if found else None

    def has(self, side: str, id: str) -> bool:
        query = f"SELECT 1 FROM waiting_{side} WHERE id = ? LIMIT 1"
        return bool(self._db.execute(query, (id,)).fetchall())

    def is_settled(self, id: str) -> bool:
        """Whether it has got its label, or was erased."""
        query = "SELECT 1 FROM labelled WHERE digest = ?"
        return bool(self._db.execute(query, (_digest(id),)).fetchall())

    def add_record(self, id: str, owner: str, value: Any) -> None:
        self._add(RECORD, id, owner, value)

    def add_label(self, id: str, owner: str, value: Any) -> bool:
        """Whether it is kept. The first stands, unless another record with that id has come."""
        if (self.is_settled(id) and not self.has(RECORD, id)) or self.has(LABEL, id):
            self._count("second", 1)
            return False
        self._add(LABEL, id, owner, value)
        return True

    def note_labelled(self, id: str) -> None:
        """For a record that brought its own label."""
        self._count("joined", min(1, self._settle(id)))
        self._count("second", self._delete(LABEL, "id = ?", id))

    def pairs(self) -> list[tuple[Any, Any]]:
        """Takes out each record whose label has come, with that label."""
        found = []
        both = " AND ".join(f"EXISTS (SELECT 1 FROM waiting_{s} WHERE id = a.id)" for s in SIDES)
        query = f"SELECT id FROM arrived a WHERE {both} ORDER BY rowid"
        for (id,) in self._db.execute(query).fetchall():
            (label,) = self.values(LABEL, id)
            found += [(record, label) for record in self.values(RECORD, id)]
            self._settle(id)
            self._count("joined", self._delete(LABEL, "id = ?", id))
        self._db.execute("DELETE FROM arrived")
        return found

    def values(self, side: str, id: str | None = None) -> Iterator[Any]:
        where, given = ("", ()) if id is None else ("WHERE id = ?", (id,))
        rows = self._db.execute(f"SELECT value FROM waiting_{side} {where} ORDER BY serial", given)
        return (json.loads(unstamp(value)) for (value,) in rows.fetchall())

    def expire(self, bounds: WaitSettings, *, by_age: bool) -> bool:
        """Whether any did. If none does, nothing is written."""
        waits, gone = self.waits(), 0
        for side in SIDES:
            count = 0
            if by_age and waits[f"seconds_{side}"] > bounds.seconds:
                count = self._delete(side, "since < ?", time.time() - bounds.seconds)
            if (excess := waits[f"waiting_{side}"] - count - bounds.most) > 0:
                oldest = f"serial IN (SELECT serial FROM waiting_{side} ORDER BY serial LIMIT ?)"
                count += self._delete(side, oldest, excess)
            self._count(f"expired_{side}", count)
            gone += count
        return gone > 0

    def erase(self, among: Callable[[Iterable[str]], Array]) -> int:
        """`among` picks from the owners. What is erased counts as expired, and wants no label."""
        erased = 0
        for side in SIDES:
            rows = self._db.execute(f"SELECT serial, id, owner FROM waiting_{side}").fetchall()
            for at in among(owner for *_, owner in rows).nonzero()[0]:
                erased += self._delete(side, "serial = ?", rows[at][0])
                self._count(f"expired_{side}", 1)
                if side == RECORD:
                    self._remember(rows[at][1])
        return erased

    def waits(self) -> WaitCounts:
        waits: WaitCounts = dict.fromkeys(_COUNTS, 0)
        waits.update(self._db.execute("SELECT * FROM label_counts"))
        for side in SIDES:
            ((since,),) = self._db.execute(f"SELECT min(since) FROM waiting_{side}").fetchall()
            waits[f"seconds_{side}"] = 0 if since is None else max(0, time.time() - since)
        return waits

    def _add(self, side: str, id: str, owner: str, value: Any) -> None:
        row = id, owner, time.time(), stamp(json.dumps(value).encode())
        self._db.execute(f"INSERT INTO waiting_{side} VALUES (NULL, ?, ?, ?, ?)", row)
        self._count(f"waiting_{side}", 1)
        self._db.execute("INSERT OR IGNORE INTO arrived VALUES (?)", (id,))

    def _settle(self, id: str) -> int:
        """Remember that an id is labelled. Returns how many records that ends the wait of."""
        self._remember(id)
        return self._delete(RECORD, "id = ?", id)

    def _remember(self, id: str) -> None:
        serial = self._db.execute("REPLACE INTO labelled VALUES (NULL, ?)", (_digest(id),))
        self._db.execute(
            "DELETE FROM labelled WHERE serial <= ? - ?", (serial.lastrowid, REMEMBERED)
        )

    def _delete(self, side: str, where: str, given: object) -> int:
        count = self._db.execute(f"DELETE FROM waiting_{side} WHERE {where}", (given,)).rowcount
        self._count(f"waiting_{side}", -count)
        return count

    def _count(self, name: str, more: int) -> None:
        if more:
            self._db.execute(
                "INSERT INTO label_counts VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET count = count + excluded.count",
                (name, more),
            )


def waits_sentence(waits: WaitCounts) -> str:
    return (
        "Labels: {joined:,} joined, {second:,} second ones, {waiting_label:,} waiting, "
        "{expired_label:,} expired. Records without a label: {waiting_record:,} waiting, "
        "{expired_record:,} expired."
    ).format(**waits)


def _digest(id: str) -> int:
    return int.from_bytes(hashlib.sha256(id.encode()).digest()[:8], signed=True)
