"""What connects the processes: an append-only log of topics and partitions."""

import threading
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

Position = dict[int, int]
"""For each partition, the offset of the next message."""


def as_position(stored: dict[Any, int]) -> Position:
    """From JSON, whose keys are text."""
    return {int(partition): offset for partition, offset in stored.items()}


@dataclass(frozen=True)
class Message:
    offset: int
    value: bytes


class Log(Protocol):
    """One instance serves one thread. Faults of the medium are raised as `RunError`."""

    def create(self, topic: str, partitions: int, *, keep_forever: bool) -> None:
        """Make a topic unless it exists; several processes may race to do so.

        Raises `InputError` if it exists with another number of partitions. Without `keep_forever`
        the broker's own retention applies.
        """
        ...

    def append(self, topic: str, partition: int, value: bytes) -> int:
        """Store a message and return its offset, only once the write is confirmed."""
        ...

    def read(self, topic: str, partition: int, offset: int, timeout: float) -> list[Message]:
        """Some messages from `offset` on, in order and bounded in total size.

        Waits up to `timeout` seconds for the first, and returns none if it has not come. An offset
        that has expired or lies past the end raises `RunError`; it is never silently reset.
        """
        ...

    def trim(self, topic: str, position: Position) -> None:
        """Delete the messages before `position`, but never the last of a partition."""
        ...

    def end(self, topic: str) -> Position:
        """Where the next message of each partition will go."""
        ...

    def message_limit(self, topic: str) -> int:
        """The size in bytes of the largest value that `append` accepts for this topic."""
        ...

    def close(self) -> None: ...


class Cancelled(Exception):
    """The reader of a stream is no longer wanted."""


@runtime_checkable
class Remote(Protocol):
    """A log that may itself be kept waiting."""

    def heed(self, cancelled: threading.Event) -> None:
        """From now on, end any wait with `Cancelled` once this is set."""
        ...
