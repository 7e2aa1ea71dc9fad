"""The embedded log: one SQLite file that the processes of one machine share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from ..errors import InputError, RunError
from ..formats import Format
from ..storage.checksums import naming_damage, stamp, unstamp
from ..storage.sqlite import LOCK_SECONDS, has_format, naming_faults, open_private
from .interface import Message, Position

FORMAT = Format()
MESSAGE_LIMIT = 16 << 20
READ_BYTES = 4 << 20
READ_MESSAGES = 1000
TRIM_MESSAGES = 16
# SQLite cannot wake another process, so a reader looks again, less and less often.
FIRST_PAUSE, LONGEST_PAUSE = 0.001, 0.02
_REMEDY = "Restore the file, or start a new run."

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE partitions (
    id INTEGER PRIMARY KEY,
    topic TEXT NOT NULL,
    number INTEGER NOT NULL,
    next INTEGER NOT NULL DEFAULT 0,
    stamp BLOB NOT NULL,
    UNIQUE (topic, number)
);
CREATE TABLE messages (
    partition INTEGER NOT NULL REFERENCES partitions,
    offset INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (partition, offset)
);
PRAGMA user_version = {FORMAT.version};
COMMIT;
"""


class SqliteLog:
    """A `Log` whose messages stay until `trim`. A confirmed message has been synced to disk."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._faults():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait for its own locks while it turns WAL on.
            with FileLock(f"{path}.lock", timeout=LOCK_SECONDS, mode=0o600):
                open_private(path, self._prepare, isolation_level=None, check_same_thread=False)

    def create(self, topic: str, partitions: int, *, keep_forever: bool) -> None:
        with self._transaction():
            found = len(self._ends(topic))
            if not found:
                self._db.executemany(
                    "INSERT INTO partitions (topic, number, stamp) VALUES (?, ?, ?)",
                    [(topic, n, stamp(topic.encode(), n)) for n in range(partitions)],
                )
            elif found != partitions:
                raise InputError(
                    f"topic {topic!r} in {self._path} has {found} partitions, not {partitions}. "
                    f"Set log.partitions to {found}, or use a new run folder."
                )

    def append(self, topic: str, partition: int, value: bytes) -> int:
        if len(value) > MESSAGE_LIMIT:
            raise RunError(
                f"a message of {len(value)} bytes is too large for topic {topic!r}, which takes "
                f"{MESSAGE_LIMIT}. Make the records smaller."
            )
        with self._transaction():
            key, offset = self._partition(topic, partition)
            row = key, offset, stamp(value, key, offset)
            self._db.execute("INSERT INTO messages VALUES (?, ?, ?)", row)
            self._db.execute("UPDATE partitions SET next = next + 1 WHERE id = ?", (key,))
        return offset

    def read(self, topic: str, partition: int, offset: int, timeout: float) -> list[Message]:
        deadline, pause = time.monotonic() + timeout, FIRST_PAUSE
        with self._faults():
            while True:
                key, end = self._partition(topic, partition)
                if not 0 <= offset <= end:
                    raise RunError(
                        f"offset {offset} lies past the end ({end}) of partition {partition} of "
                        f"topic {topic!r} in {self._path}. The log is not the one that this run "
                        "was reading: restore it, or start a new run."
                    )
                if offset < end:
                    messages = self._messages(key, offset)
                    if messages[0].offset > offset:
                        raise RunError(
                            f"offset {offset} of partition {partition} of topic {topic!r} in "
                            f"{self._path} was deleted by retention.windows; the first is now "
                            f"{messages[0].offset}. Restore the whole run folder from one backup, "
                            "or start a new run."
                        )
                    return messages
                left = deadline - time.monotonic()
                if left <= 0:
                    return []
                time.sleep(min(pause, left))
                pause = min(2 * pause, LONGEST_PAUSE)

    def trim(self, topic: str, position: Position) -> None:
        """Delete the messages before `position`, and give their room back to the file system.

        The last of each partition stays, since a writer that restarts goes on from it.
        """
        with self._faults():
            for partition, offset in position.items():
                key, end = self._partition(topic, partition)
                (first,) = self._db.execute(
                    "SELECT coalesce(min(offset), 0) FROM messages WHERE partition = ?", (key,)
                ).fetchone()
                stop = min(offset, end - 1)
                # In short steps with pauses, or a long backlog would lock the writers out.
                for start in range(first, stop, TRIM_MESSAGES):
                    time.sleep(LONGEST_PAUSE if start > first else 0)
                    self._delete(key, min(start + TRIM_MESSAGES, stop))

    def end(self, topic: str) -> Position:
        with self._faults():
            self._partition(topic, 0)
            return self._ends(topic)

    def message_limit(self, topic: str) -> int:
        with self._faults():
            self._partition(topic, 0)
        return MESSAGE_LIMIT

    def close(self) -> None:
        self._db.close()

    def _prepare(self, db: sqlite3.Connection) -> None:
        self._db = db
        if not has_format(db, FORMAT, f"the log {self._path}"):
            if db.execute("SELECT 1 FROM sqlite_master").fetchall():
                raise InputError(f"{self._path} is not a privdrift log. Use another run folder.")
            # Most messages are near 1 MB, and large pages move them in fewer system calls.
            db.execute("PRAGMA page_size = 32768")
            db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            db.execute("PRAGMA journal_mode = WAL")
            db.executescript(_SCHEMA)
        db.execute("PRAGMA synchronous = FULL")
        with db:
            db.execute("BEGIN")
            self._check_partitions()

    def _check_partitions(self) -> None:
        """A lost name or a lower end would pass for a topic that is new, or not yet as long."""
        last = "SELECT coalesce(max(offset) + 1, 0) FROM messages WHERE partition = ?"
        rows = self._db.execute("SELECT id, topic, number, stamp FROM partitions").fetchall()
        strays = "SELECT 1 FROM messages WHERE partition > ?"
        sound = self._db.execute(strays, (len(rows),)).fetchone() is None
        for key, topic, number, stamped in rows:
            (end,) = self._db.execute(last, (key,)).fetchone()
            sound &= unstamp(stamped, number).decode() == topic
            sound &= self._partition(topic, number) == (key, end)
        if not sound:
            raise ValueError("its list of partitions does not match its messages")

    def _ends(self, topic: str) -> Position:
        query = "SELECT number, next FROM partitions WHERE topic = ?"
        return dict(self._db.execute(query, (topic,)))

    def _partition(self, topic: str, partition: int) -> tuple[int, int]:
        """A partition's key and its next offset."""
        row = self._db.execute(
            "SELECT id, next FROM partitions WHERE topic = ? AND number = ?", (topic, partition)
        ).fetchone()
        if row is None:
            raise RunError(
                f"the log {self._path} has no topic {topic!r} with a partition {partition}. "
                "Check the run folder and log.partitions."
            )
        return row

    def _messages(self, key: int, offset: int) -> list[Message]:
        query = "SELECT offset, value FROM messages WHERE partition = ? AND offset >= ? ORDER BY 1"
        messages, size = [], 0
        # An unfinished query would pin its snapshot of the file.
        with closing(self._db.execute(query, (key, offset))) as rows:
            for at, value in rows:
                # Stamped with its offset, so the message after a lost one fails the check.
                expected = messages[-1].offset + 1 if messages else at
                messages.append(Message(expected, unstamp(value, key, expected)))
                size += len(messages[-1].value)
                if size >= READ_BYTES or len(messages) == READ_MESSAGES:
                    break
        return messages

    def _delete(self, key: int, stop: int) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM messages WHERE partition = ? AND offset < ?", (key, stop))
        # `execute` would free one page only. The file shrinks at the checkpoint.
        self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._faults(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def _faults(self) -> Iterator[None]:
        what = f"the log {self._path}"
        with naming_damage(what, _REMEDY), naming_faults(what, _REMEDY):
            yield
