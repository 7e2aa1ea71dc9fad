"""The topics of one run, and the ways to read them."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .errors import InputError, RunError
from .log import Cancelled, Log, Message, Remote
from .sealed import dump_sealed, load_sealed
from .waiting import Waits

FORMAT = 1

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
            note = {"format": FORMAT} | load_sealed(
                message.value, FORMAT, f"the message at {place}"
            )
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise RunError(
                f"the message at {place} is damaged or was not written by privdrift ({error}). "
                "Give the run topics of its own with log.prefix."
            ) from error
        return note
