"""The log on Kafka. It joins no consumer group: readers keep their own positions."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...errors import RunError
from ...storage.lease import Lease
from ..interface import Message, Position
from ..settings import LogSettings
from .admin import Topics
from .clients import Brokers
from .connection import TRY_SECONDS
from .reader import KafkaReader


@dataclass(frozen=True)
class Outgoing:
    partition: int
    value: bytes
    key: bytes | None
    headers: list[tuple[str, bytes]]
    timestamp: int
    """In milliseconds; negative for none."""


class KafkaLog(Topics):
    """A `Log` on existing brokers. A confirmed message is on every in-sync replica.

    `known` is as for `Brokers`.
    """

    def __init__(self, settings: LogSettings, *, known: bool = False) -> None:
        super().__init__(Brokers(settings, known=known), settings.replication)
        self._reader = KafkaReader(self.brokers)

    def heed(self, cancelled: threading.Event) -> None:
        self.brokers.patience.cancelled = cancelled

    def append(self, topic: str, partition: int, value: bytes) -> int:
        with self.brokers.faults(f"write to topic {topic!r}"):
            self.place(topic, partition)
            if len(value) > (limit := self.message_limit(topic)):
                raise RunError(
                    f"a message of {len(value)} bytes is too large for topic {topic!r}, which "
                    f"takes {limit}. Raise the topic's max.message.bytes."
                )
            return self._confirmed(self._send(topic, Outgoing(partition, value, None, [], -1)))

    def append_all(self, topic: str, messages: Sequence[Outgoing]) -> list[int]:
        """Store messages, in order within each partition, and return their confirmed offsets."""
        with self.brokers.faults(f"write to topic {topic!r}"):
            sent = [self._send(topic, message) for message in messages]
            return [self._confirmed(each) for each in sent]

    def read(self, topic: str, partition: int, offset: int, timeout: float) -> list[Message]:
        with self.brokers.faults(f"read topic {topic!r}"):
            return self._reader.read(self.place(topic, partition), offset, timeout)

    def end(self, topic: str) -> Position:
        with self.brokers.faults(f"read topic {topic!r}"):
            numbers = range(self.count(topic))
            return self._reader.ends([self.place(topic, number) for number in numbers])

    def start(self, topic: str, partition: int) -> int:
        """The offset of the oldest message that is still there."""
        with self.brokers.faults(f"read topic {topic!r}"):
            return self._reader.start(self.place(topic, partition))

    def trim(self, topic: str, position: Position) -> None:
        ends = self.end(topic)
        with self.brokers.faults(f"delete old messages of topic {topic!r}"):
            firsts = {self.place(topic, p): min(at, ends[p] - 1) for p, at in position.items()}
            # To the broker, -1 would mean all.
            if firsts := {place: first for place, first in firsts.items() if first > 0}:
                self.brokers.patiently(self.brokers.admin.delete_records, firsts)

    def grow(self, topic: str, partitions: int) -> None:
        """Give a topic at least so many partitions."""
        super().grow(topic, partitions)
        # A producer refuses partitions that were not there when it last asked.
        if producer := self.__dict__.pop("_producer", None):
            producer.close(timeout=1)

    def close(self) -> None:
        self.brokers.close()

    @cached_property
    def _producer(self) -> Any:
        return self.brokers.new_producer()

    def _send(self, topic: str, message: Outgoing) -> Any:
        """`send` times out only before it has queued the message, so a repeat doubles nothing."""
        stamp = message.timestamp if message.timestamp >= 0 else None
        parts = topic, message.value, message.key, message.headers, message.partition, stamp
        return self.brokers.patiently(self._producer.send, *parts)

    def _confirmed(self, sent: Any) -> int:
        """The producer repeats the write itself, under a number by which the broker knows it."""
        self.brokers.patiently(lambda: sent.is_done or sent.get(timeout=TRY_SECONDS))
        return sent.get().offset


class LeasedLog(KafkaLog):
    """For a process that holds a lease, and must fall silent once it has lost it."""

    def __init__(self, settings: LogSettings, lease: Lease) -> None:
        super().__init__(settings, known=True)
        self._lease = lease

    def append(self, topic: str, partition: int, value: bytes) -> int:
        self._lease.confirm()
        return super().append(topic, partition, value)

    def read(self, topic: str, partition: int, offset: int, timeout: float) -> list[Message]:
        self._lease.check()
        return super().read(topic, partition, offset, timeout)
