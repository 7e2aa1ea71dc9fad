"""What is still known of the audits that `retention.audits` has deleted."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass

from ..readings import Alert, Findings
from .rows import Corrupt, pack, read_document, unpack, write_document

EPISODES = 1000
"""Alerts of each kind whose beginnings outlast their audits. A leaky run raises ever new ones."""

SCHEMA = """
CREATE TABLE episodes (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, alert BLOB NOT NULL);
CREATE INDEX episodes_of_a_kind ON episodes (kind);
"""
EMPTY = {"through": 0, "audits": 0, "statuses": {}, "latest": {}, "raised": 0, "held": 0}


@dataclass(frozen=True)
class DeletedSummary:
    """The audits up to snapshot `through`, the few that are still stored among them."""

    through: int
    audits: int
    statuses: dict[str, int]
    """How many had each verdict."""
    latest: dict[str, str]
    """The last snapshot with each verdict."""
    raised: int
    """How many alerts began."""
    alerts: list[Alert]
    """The latest of those, oldest first."""

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(self.statuses.items()))
        return (
            f"Earlier audits were deleted, as retention.audits asks: of the {self.audits:,} up to "
            f"snapshot {self.through} ({counts}), only a few, such as the baseline, are kept."
        )


@dataclass(frozen=True)
class Audits:
    """The stored audits, oldest first and to be read once, with what is known of the others."""

    stored: Iterator[Findings]
    past: DeletedSummary | None

    def __iter__(self) -> Iterator[Findings]:
        return self.stored


def past_of(history: Iterable[Findings]) -> DeletedSummary | None:
    return history.past if isinstance(history, Audits) else None


def load_past(db: sqlite3.Connection) -> DeletedSummary | None:
    stored = read_document(db, "past")
    if not stored["through"]:
        return None
    rows = db.execute("SELECT alert FROM episodes ORDER BY number")
    alerts = [Alert(*unpack(alert)) for (alert,) in rows]
    if len(alerts) != stored.pop("held"):
        raise Corrupt("some of its earlier alerts are missing")
    return DeletedSummary(**stored, alerts=alerts)


def add_to_past(db: sqlite3.Connection, audits: Iterable[Findings]) -> None:
    """`audits` are those that follow the past, in order."""
    past = read_document(db, "past")
    for findings in audits:
        past["through"], past["audits"] = int(findings.snapshot), past["audits"] + 1
        status = findings.verdict.status if findings.verdict else "without a verdict"
        past["statuses"][status] = past["statuses"].get(status, 0) + 1
        past["latest"][status] = findings.snapshot
        for alert in findings.alerts:
            if alert.since == findings.snapshot:
                past["raised"] += 1
                past["held"] += 1 - _note(db, alert)
    write_document(db, "past", past)


def _note(db: sqlite3.Connection, alert: Alert) -> int:
    """Returns how many older ones made room."""
    db.execute("INSERT INTO episodes VALUES (NULL, ?, ?)", (alert.kind, pack(astuple(alert))))
    oldest = "SELECT number FROM episodes WHERE kind = ? ORDER BY number DESC LIMIT -1 OFFSET ?"
    query = f"DELETE FROM episodes WHERE number IN ({oldest})"
    return db.execute(query, (alert.kind, EPISODES)).rowcount
