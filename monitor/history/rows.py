"""Values as the history stores them. SQLite notices no changed byte, so each has a checksum."""

import json
import sqlite3
import zlib
from typing import Any

from ..readings import Alert, Findings, Gap, Reading, Verdict

SCHEMA = "CREATE TABLE documents (name TEXT PRIMARY KEY, content BLOB NOT NULL);"


class Corrupt(sqlite3.DatabaseError):
    """The file does not hold what was written."""

    sqlite_errorname = "SQLITE_CORRUPT"


def wrap(content: bytes) -> bytes:
    """Only for zlib's checksum: what is rewritten at every audit is not worth compressing."""
    return zlib.compress(content, 0)


def unwrap(wrapped: Any) -> bytes:
    try:
        return zlib.decompress(wrapped)
    except (zlib.error, TypeError) as error:
        raise Corrupt("a value does not match its checksum") from error


def pack(value: Any) -> bytes:
    return wrap(json.dumps(value).encode())


def unpack(packed: Any) -> Any:
    return json.loads(unwrap(packed))


def read_document(db: sqlite3.Connection, name: str) -> Any:
    """Every one is written when the file is made, so none may be missing."""
    found = db.execute("SELECT content FROM documents WHERE name = ?", (name,)).fetchone()
    stored = found and unpack(found[0])
    if not isinstance(stored, dict) or name not in stored:
        raise Corrupt(f"its record {name!r} is missing")
    return stored[name]


def write_document(db: sqlite3.Connection, name: str, value: Any) -> None:
    db.execute("REPLACE INTO documents VALUES (?, ?)", (name, pack({name: value})))


def check_table(db: sqlite3.Connection, table: str) -> None:
    """For one whose rows are not counted anywhere, so that a lost one would go unnoticed."""
    if db.execute(f"PRAGMA quick_check({table})").fetchall() != [("ok",)]:
        raise Corrupt(f"its table {table!r} is malformed")


def pack_audit(findings: Findings) -> bytes:
    readings = [(r.metric, r.labels, r.value, r.low, r.high) for r in findings.readings]
    document = json.dumps(vars(findings) | {"readings": readings}, default=vars, allow_nan=False)
    return zlib.compress(document.encode(), 1)


def unpack_audit(snapshot: int, packed: Any) -> Findings:
    stored = unpack(packed)
    if not isinstance(stored, dict) or stored.get("snapshot") != str(snapshot):
        raise Corrupt(f"the audit of snapshot {snapshot} is another's")
    stamp = stored["snapshot"], stored["time"]
    return Findings(
        *stamp,
        readings=[Reading(*stamp, *reading) for reading in stored["readings"]],
        gaps=[Gap(**gap) for gap in stored["gaps"]],
        alerts=[Alert(**alert) for alert in stored["alerts"]],
        verdict=stored["verdict"] and Verdict(**stored["verdict"]),
        warnings=stored["warnings"],
        details=stored["details"],
    )
