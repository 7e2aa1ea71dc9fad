"""Reaudits in the history's database, each beside the audit that it repeats."""

import sqlite3
from dataclasses import asdict, dataclass, field

from ..readings import Findings
from .rows import Corrupt, pack_audit, read_document, unpack_audit, write_document
from .standing import PROVEN

SCHEMA = "CREATE TABLE reaudits (number INTEGER PRIMARY KEY, findings BLOB NOT NULL);"


@dataclass
class ReauditIndex:
    """It lists every row, so that a lost one cannot bring a pass back unnoticed."""

    series: int = 0
    """How many series of reaudits have taken their part of the error budget."""
    made: int = 0
    numbers: dict[str, list[int]] = field(default_factory=dict)
    """By snapshot."""
    proven: dict[str, str] = field(default_factory=dict)
    """Each attack that has shown a leak, and the first snapshot on which it did."""

    @staticmethod
    def read(db: sqlite3.Connection) -> "ReauditIndex":
        return ReauditIndex(**read_document(db, "reaudits"))

    def write(self, db: sqlite3.Connection) -> None:
        write_document(db, "reaudits", asdict(self))

    def load(self, db: sqlite3.Connection, snapshot: str) -> list[Findings]:
        query = "SELECT findings FROM reaudits WHERE number = ?"
        found = [db.execute(query, (n,)).fetchone() for n in self.numbers.get(snapshot, ())]
        if not all(found):
            raise Corrupt(f"a reaudit of snapshot {snapshot} is missing")
        return [unpack_audit(int(snapshot), packed) for (packed,) in found]

    def add(self, db: sqlite3.Connection, reaudit: Findings) -> None:
        self.made += 1
        db.execute("INSERT INTO reaudits VALUES (?, ?)", (self.made, pack_audit(reaudit)))
        self.numbers.setdefault(reaudit.snapshot, []).append(self.made)
        for attack in reaudit.details[PROVEN]:
            self.proven.setdefault(attack, reaudit.snapshot)
        self.write(db)

    def delete(self, db: sqlite3.Connection, snapshots: list[str]) -> None:
        if gone := [(n,) for snapshot in snapshots for n in self.numbers.pop(snapshot, ())]:
            db.executemany("DELETE FROM reaudits WHERE number = ?", gone)
            self.write(db)
