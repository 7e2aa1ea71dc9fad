"""The ingest's own commit: how far it has read, and what it still has to send for that."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from ..batch import Array, Batch, Rejected
from ..formats import Format
from ..log.interface import Position, as_position
from ..storage.checksums import dump_sealed, load_sealed, naming_damage, stamp, unstamp
from ..storage.sqlite import has_format, naming_faults, open_private
from .waiting import WaitCounts, WaitingRoom


def _allow_more_state(db: sqlite3.Connection) -> sqlite3.Connection:
    """`State` gained fields, for which their defaults can stand."""
    return db


FORMAT = Format(_allow_more_state)
_SEAL = Format()
"""Of the `State`. It stays as it is, since an upgrade of the file can rewrite that row."""
FILE = "ingest.sqlite"
REMEMBERED = 1_000_000
"""Records among which a second delivery is recognised."""

_SCHEMA = (
    "CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), state BLOB NOT NULL)",
    "CREATE TABLE parcels (sequence INTEGER PRIMARY KEY, value BLOB NOT NULL)",
    "CREATE TABLE letters (number INTEGER PRIMARY KEY, letter BLOB NOT NULL)",
    "CREATE TABLE seen (serial INTEGER PRIMARY KEY, digest INTEGER NOT NULL UNIQUE)",
    f"PRAGMA user_version = {FORMAT.version}",
)
_REMEDY = "Restore the whole run folder from one backup, or start a new run."


@dataclass
class IngestCounts:
    """Every message that was read is in exactly one of these."""

    trainable: int = 0
    held_out: int = 0
    unlabelled: int = 0
    repeated: int = 0
    dead: int = 0
    tombstones: int = 0
    labels: int = 0
    """Those that came apart from their records."""
    waiting: int = 0
    """Records whose labels may still come. They count as unlabelled only once they expire."""

    @property
    def records(self) -> int:
        return self.trainable + self.held_out + self.unlabelled + self.waiting

    def sentence(self, topic: str) -> str:
        late = f", {self.waiting:,} waiting for a label, {self.labels:,} labels"
        return (
            f"Topic {topic!r}: {sum(asdict(self).values()):,} messages read: {self.trainable:,} to "
            f"learn from, {self.held_out:,} held out, {self.unlabelled:,} unlabelled, "
            f"{self.repeated:,} repeated, {self.dead:,} dead letters, {self.tombstones:,} "
            f"tombstones{late if self.waiting or self.labels else ''}."
        )


@dataclass
class State:
    position: Position = field(default_factory=dict)
    """In the user's topic."""
    gated: Position = field(default_factory=dict)
    """The ends of the gated topic, with everything before `position` copied."""
    sequence: int = 0
    """Of the next message."""
    unclosed: int = 0
    """Records in the window that is still open."""
    opened: float = 0
    """When it got its first record, as a Unix time; 0 if that is not known."""
    topic: str | None = None
    """The identity of the user's topic."""
    label_position: Position = field(default_factory=dict)
    label_topic: str | None = None
    """The same two for the labels' topic, if that is another."""
    bad_labels: int = 0
    """Those of the dead letters that came from there."""
    expired: int = 0
    ended: bool = False
    account: IngestCounts = field(default_factory=IngestCounts)


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        with self._faults():
            open_private(self._path, self._prepare)

    def state(self) -> State:
        with self._faults():
            ((content,),) = self._db.execute("SELECT state FROM state").fetchall()
            stored = load_sealed(content, _SEAL, str(self._path))
        positions = "position", "gated", "label_position"
        stored |= {key: as_position(stored.get(key, {})) for key in positions}
        stored["account"] = IngestCounts(**stored["account"])
        return State(**stored)

    def first_deliveries(self, batch: Batch) -> Array:
        """Which records are new in their id, label or features. Remembered from the next commit."""
        if batch.id is None:
            return np.ones(len(batch), bool)
        groups = batch.id if batch.group is None else batch.group
        new = []
        with self._faults():
            for *names, row in zip(batch.id, groups, batch.y.tolist(), batch.x, strict=True):
                digest = hashlib.sha256(json.dumps(names).encode() + row.tobytes()).digest()
                values = (int.from_bytes(digest[:8], signed=True),)
                insert = "INSERT OR IGNORE INTO seen (digest) VALUES (?)"
                new.append(self._db.execute(insert, values).rowcount)
        return np.array(new, bool)

    @contextmanager
    def waiting(self) -> Iterator[WaitingRoom]:
        """What changes in it lasts from the next commit."""
        with self._faults():
            yield WaitingRoom(self._db)

    def waits(self) -> WaitCounts | None:
        """None in a run without late labels."""
        with self._faults():
            room = WaitingRoom.existing(self._db)
            return room and room.waits()

    def commit(self, state: State, messages: Sequence[bytes], letters: Sequence[Rejected]) -> None:
        """The messages and dead letters are the last that `state` counts."""
        with self._faults(), self._db:
            self._put(state)
            numbered = enumerate(messages, state.sequence - len(messages))
            stamped = [(sequence, stamp(value, sequence)) for sequence, value in numbered]
            self._db.executemany("INSERT INTO parcels VALUES (?, ?)", stamped)
            rows = [(stamp(json.dumps(asdict(letter)).encode()),) for letter in letters]
            self._db.executemany("INSERT INTO letters (letter) VALUES (?)", rows)
            self._db.execute(
                "DELETE FROM seen WHERE serial <= (SELECT max(serial) FROM seen) - ?", (REMEMBERED,)
            )

    def unsent(self) -> tuple[list[tuple[int, bytes]], list[Rejected]]:
        """What was committed since `mark_sent`. Some of it may have been sent."""
        with self._faults():
            messages = self._db.execute("SELECT * FROM parcels ORDER BY sequence").fetchall()
            letters = self._db.execute("SELECT letter FROM letters ORDER BY number").fetchall()
            return (
                [(sequence, unstamp(value, sequence)) for sequence, value in messages],
                [Rejected(**json.loads(unstamp(letter))) for (letter,) in letters],
            )

    def mark_sent(self) -> None:
        with self._faults(), self._db:
            self._db.execute("DELETE FROM parcels")
            self._db.execute("DELETE FROM letters")

    def close(self) -> None:
        self._db.close()

    def _prepare(self, db: sqlite3.Connection) -> None:
        self._db = db
        if not has_format(db, FORMAT, str(self._path)):
            with db:
                db.execute("BEGIN IMMEDIATE")
                if not has_format(db, FORMAT, str(self._path)):  # `publish` may have been first
                    for statement in _SCHEMA:
                        db.execute(statement)
                    self._put(State())

    def _put(self, state: State) -> None:
        self._db.execute("REPLACE INTO state VALUES (1, ?)", (dump_sealed(asdict(state), _SEAL),))

    @contextmanager
    def _faults(self) -> Iterator[None]:
        with naming_damage(self._path, _REMEDY), naming_faults(str(self._path), _REMEDY):
            yield
