"""What has been handed over, kept until the audits have no more use for it.

A handover is one transaction here, and an audit is one in the history, which names the last
handover that it covers. A crash between the two leaves the handover for the next audit.
"""

import json
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...streams.batch import Array
from ...streams.formats import Format
from ...streams.storage.checksums import naming_damage, stamp, unstamp
from ...streams.storage.sqlite import fault_of, has_format, naming_faults, open_private

_ASKED = "CREATE TABLE asked (unit INTEGER PRIMARY KEY)"
_EDITED = "CREATE TABLE edited (key INTEGER PRIMARY KEY)"
_UNJOINED = "CREATE TABLE unjoined (whole INTEGER PRIMARY KEY, bare INTEGER NOT NULL)"
"""For each label that is known but was not joined, the keys of its record with and without it."""


def _note_who_is_asked(db: sqlite3.Connection) -> sqlite3.Connection:
    """Release 0.1 did not, so the handovers up to now cannot be checked."""
    db.execute(_ASKED)
    (store := RecordStore(db)).put(unchecked=store.get("handovers", 0))
    return db


def _note_what_is_not_audited(db: sqlite3.Connection) -> sqlite3.Connection:
    db.execute(_EDITED)
    db.execute(_UNJOINED)
    return db


FORMAT = Format(_note_who_is_asked, _note_what_is_not_audited)
_FILE = "records.sqlite"
_PART_BYTES = 64 << 20
_REMEDY = "Restore the run folder from a backup."
_SCHEMA = (
    "CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID",
    "CREATE TABLE seen (key INTEGER PRIMARY KEY, digest INTEGER NOT NULL, arrival INTEGER)",
    "CREATE TABLE earlier (unit INTEGER PRIMARY KEY)",
    _ASKED,
    _EDITED,
    _UNJOINED,
    "CREATE TABLE rejected (key INTEGER PRIMARY KEY, place TEXT NOT NULL, reason TEXT NOT NULL)",
    "CREATE TABLE parts (number INTEGER PRIMARY KEY, rows BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT.version}",
)
_LISTED = "(SELECT value FROM json_each(?))"


class RecordStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = self._db = db
        with _naming_damage():
            rows = db.execute("SELECT value FROM state").fetchall()
            self._state = dict(unstamp(row).decode().split("=", 1) for (row,) in rows)
            if self.get("names") != len(self._state):
                raise ValueError("a part of its state is missing")

    def get(self, name: str, default: Any = None) -> Any:
        return json.loads(self._state[name]) if name in self._state else default

    def put(self, **values: Any) -> None:
        for name, value in (values | {"names": len(self._state | values)}).items():
            if self._state.get(name) != (text := json.dumps(value)):
                self._state[name] = text
                _put(self._db, name, text)

    def seen(self, keys: Array) -> tuple[Array, Array]:
        """Each key's digest, and the number of the handover that first had it, or 0."""
        query = f"SELECT key, digest, arrival FROM seen WHERE key IN {_LISTED}"
        with _naming_damage():
            found = {key: rest for key, *rest in self._db.execute(query, (_listed(keys),))}
            pairs = np.array([found.get(key, (0, 0)) for key in keys.tolist()], np.int64)
        digests, arrivals = pairs.reshape(-1, 2).T
        return digests, arrivals

    def count_seen(self) -> int:
        return self._db.execute("SELECT count(*) FROM seen").fetchone()[0]

    def see(self, keys: Array, digests: Array, arrival: int) -> None:
        rows = sorted(zip(keys.tolist(), digests.tolist(), strict=True))
        self._db.executemany(f"INSERT INTO seen VALUES (?, ?, {arrival:d})", rows)

    def earlier(self, units: Array) -> Array:
        """Which of these units, given by their priorities, are older than the run."""
        return self._among("earlier", units) if self.has_earlier() else np.zeros(len(units), bool)

    def asked(self, units: Array) -> Array:
        """Which of these audited units' roles the user has been told, or has shown to keep to."""
        return self._among("asked", units)

    def add_asked(self, keys: Array | None) -> None:
        self.put(asked=True)
        if keys is not None:
            units = _listed(np.unique(keys))
            self._db.execute(f"INSERT OR IGNORE INTO asked {_LISTED[1:-1]}", (units,))

    def edited(self, keys: Array) -> Array:
        """Which of these records came again with other values, which are not audited."""
        return self._among("edited", keys)

    def add_edited(self, keys: Array, *, anew: bool = False) -> None:
        if anew:
            self._db.execute("DELETE FROM edited")
        self._db.execute(f"INSERT OR IGNORE INTO edited {_LISTED[1:-1]}", (_listed(keys),))

    def drop_edited(self, keys: Array) -> None:
        self._db.execute(f"DELETE FROM edited WHERE key IN {_LISTED}", (_listed(keys),))

    def _among(self, table: str, units: Array) -> Array:
        found = self._db.execute(
            f"SELECT * FROM {table} WHERE rowid IN {_LISTED}", (_listed(units),)
        )
        return np.isin(units, np.array([unit for (unit,) in found], np.int64))

    def has_earlier(self) -> bool:
        return self._db.execute("SELECT 1 FROM earlier LIMIT 1").fetchone() is not None

    def all_earlier(self) -> Array:
        return np.array([unit for (unit,) in self._db.execute("SELECT * FROM earlier")], np.int64)

    def add_earlier(self, units: Array) -> None:
        self._db.execute(f"INSERT OR IGNORE INTO earlier {_LISTED[1:-1]}", (_listed(units),))

    def reject(self, rows: Iterable[tuple[int, str, str]]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO rejected VALUES (?, ?, ?)", rows)

    def rejected(self) -> list[str]:
        """The reason for each record that could not be used."""
        return [reason for (reason,) in self._db.execute("SELECT reason FROM rejected")]

    def rows(self) -> pa.Table:
        with _naming_damage():
            parts = enumerate(self._db.execute("SELECT rows FROM parts ORDER BY number"), 1)
            tables = [pa.ipc.open_stream(unstamp(part, n)).read_all() for n, (part,) in parts]
            if len(tables) != self.get("parts", 0):
                raise ValueError("some of its records are missing")
        floats = {f.name for table in tables for f in table.schema if pa.types.is_floating(f.type)}
        tables = [_as_floats(table, floats) for table in tables]
        return pa.concat_tables(tables, promote_options="permissive").combine_chunks()

    def append(self, rows: pa.Table) -> None:
        step = max(1, math.ceil(len(rows) / (1 + rows.nbytes // _PART_BYTES)))
        for start in range(0, max(1, len(rows)), step):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, rows.schema) as writer:
                writer.write_table(rows.slice(start, step))
            self.put(parts=(number := self.get("parts", 0) + 1))
            part = stamp(sink.getvalue().to_pybytes(), number)
            self._db.execute("INSERT INTO parts VALUES (?, ?)", (number, part))

    def replace(self, rows: pa.Table) -> None:
        self._db.execute("DELETE FROM parts")
        self.put(parts=0)
        self.append(rows)


@contextmanager
def open_record_store(run: Path) -> Iterator[RecordStore]:
    """One transaction, which an exception undoes."""
    path = run / _FILE
    with naming_faults(str(path), _REMEDY):
        db = open_private(path, partial(_begin, path), isolation_level=None)
    try:
        with closing(db), db:
            yield RecordStore(db)
    except sqlite3.Error as error:  # Any other may be that of the user's own model.
        raise fault_of(str(path), _REMEDY, error) from error


def _begin(path: Path, db: sqlite3.Connection) -> None:
    db.execute("PRAGMA secure_delete = ON")
    db.execute("BEGIN")
    if not has_format(db, FORMAT, str(path)):
        for statement in _SCHEMA:
            db.execute(statement)
        _put(db, "names", "1")


def _put(db: sqlite3.Connection, name: str, text: str) -> None:
    db.execute("REPLACE INTO state VALUES (?, ?)", (name, stamp(f"{name}={text}".encode())))


def _naming_damage() -> AbstractContextManager[None]:
    return naming_damage(f"the run's {_FILE}", _REMEDY)


def _as_floats(table: pa.Table, names: set[str]) -> pa.Table:
    """Arrow's own promotion refuses integers so long that a float must round them."""
    for at, field in enumerate(table.schema):
        if field.name in names and field.type in (pa.int64(), pa.uint64()):
            table = table.set_column(at, field.name, table[at].cast(pa.float64(), safe=False))
    return table


def _listed(numbers: Array) -> str:
    return json.dumps(numbers.tolist())
