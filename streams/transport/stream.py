"""The topics of one run, and the ways to read them."""

import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError, RunError
from ..formats import Format
from ..log.interface import Cancelled, Log, Message, Remote
from ..storage.checksums import dump_sealed, load_sealed

_log = logging.getLogger(__name__)
FORMAT = Format()
FIRST_SECONDS = 120
_LONGEST_SECONDS = 24 * 3600

RECORDS = "records"
EVALUATION = "evaluation"
WINDOWS = "windows"
SNAPSHOTS = "snapshots"
DEAD_LETTERS = "dead-letters"
_AWAITED = {
    EVALUATION: "the start of the stream, which `privdrift replay` sends",
    RECORDS: "records, which `privdrift replay` sends",
    WINDOWS: "the next window, which `privdrift learn` plans",
}

Note = dict[str, Any]
"""A small JSON message of the windows or snapshots topic. Notes are numbered from 1."""


@dataclass
class Waits:
    """Says what a process is waiting for, ever more rarely, so that a quiet topic fills no log.

    A wait is told only if it is four times as long as the last one told, or lasts a day.
    """

    _bars: dict[str, float] = field(default_factory=dict)

    def tell(self, awaited: str, since: float) -> float:
        """Call it while waiting. Returns the `since` for the next call."""
        bar, now = self._bars.get(awaited, FIRST_SECONDS), time.monotonic()
        if now - since < bar:
            return since
        _log.info("Waiting for %s. Nothing has come in the last %.0f min.", awaited, bar / 60)
        self._bars[awaited] = min(4 * bar, _LONGEST_SECONDS)
        return now


@dataclass(frozen=True)
class Stream:
    """Serves one thread, as its log does."""

    log: Log
    run: str
    prefix: str
    partitions: int
    cancelled: threading.Event
    waits: Waits = field(default_factory=Waits)

    def __post_init__(self) -> None:
        if isinstance(self.log, Remote):
            self.log.heed(self.cancelled)

    def topic(self, name: str) -> str:
        return f"{self.prefix}.{name}"

    def place(self, name: str, partition: int, offset: int) -> str:
        return f"offset {offset} of partition {partition} of topic {self.topic(name)}"

    def follow(self, name: str, partition: int, offset: int) -> Iterator[Message]:
        """Every message from `offset` on, waiting for those that are still to come."""
        since = time.monotonic()
        while not self.cancelled.is_set():
            since = self.waits.tell(_AWAITED.get(name, f"topic {self.topic(name)}"), since)
            for message in self.log.read(self.topic(name), partition, offset, timeout=0.5):
                offset = message.offset + 1
                yield message
                since = time.monotonic()
        raise Cancelled

    def last(self, name: str, partition: int) -> Message | None:
        end = self.log.end(self.topic(name))[partition]
        return next(self.follow(name, partition, end - 1)) if end else None

    def post(self, name: str, partition: int, note: Note) -> None:
        self.log.append(self.topic(name), partition, dump_sealed(note, FORMAT))

    def notes(self, name: str, partition: int, first: int) -> Iterator[Note]:
        """Notes from number `first` on, once each, waiting for those still to come."""
        # A send that was in flight during a crash is repeated, so a note may lie later than its
        # number says, and twice, but never earlier.
        for message in self.follow(name, partition, first - 1):
            note = self._note(name, partition, message)
            if note["number"] > first:
                place = self.place(name, partition, message.offset)
                raise RunError(f"entry {first} is missing before {place}. Start a new run.")
            if note["number"] == first:
                first += 1
                yield note

    def last_note(self, name: str, partition: int) -> Note | None:
        message = self.last(name, partition)
        return message and self._note(name, partition, message)

    def _note(self, name: str, partition: int, message: Message) -> Note:
        place = self.place(name, partition, message.offset)
        try:
            return FORMAT.write(load_sealed(message.value, FORMAT, f"the message at {place}"))
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise RunError(
                f"the message at {place} is damaged or was not written by privdrift ({error}). "
                "Give the run topics of its own with log.prefix."
            ) from error
