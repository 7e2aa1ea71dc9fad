"""Reads every partition of a topic that any producer wrote, oldest message first."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false, reportArgumentType=false

import heapq
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from kafka import TopicPartition, errors

from ..errors import InputError, RunError
from ..log.interface import Position
from ..log.kafka.clients import PATIENCE_SECONDS, READ_BYTES
from ..log.kafka.connection import TRY_SECONDS
from ..log.kafka.log import KafkaLog

_log = logging.getLogger(__name__)
_FETCH_BYTES = 16 << 20
"""Shared among the partitions."""
_SECONDS_BETWEEN_COUNTS = 5
WARNING_SECONDS = 30
TRANSACTION_SECONDS = 16 * 60
"""Brokers abort a transaction within 15 minutes, unless they are told otherwise."""

Record = Any
"""kafka-python's `ConsumerRecord`."""


class TopicReader:
    """Sees only committed transactions. Offsets may have gaps, and new partitions are picked up.

    A partition that `start` lacks is read from its oldest message. `stop` is where to stop for
    good; without it `read` looks for newer messages whenever it has run out. `identity` is that of
    the topic in which `start` lies.
    """

    def __init__(
        self,
        log: KafkaLog,
        topic: str,
        start: Position,
        stop: Position | None = None,
        *,
        identity: str | None = None,
    ) -> None:
        self.topic, self.expired = topic, 0
        """`expired` counts offsets that the broker deleted before they were read."""
        self.clock = 0
        """The timestamp of the last message that `read` gave."""
        self._log, self._stop = log, stop
        self._next: Position = dict(start)
        self._ends: Position = {}
        self._waiting: dict[int, deque[Record]] = {}
        self._counted, self._moved, self._warned = 0.0, time.monotonic(), False
        share = _FETCH_BYTES // partitions_of(log, topic)
        self.identity = identity
        self._consumer = log.brokers.new_consumer(
            isolation_level="read_committed",
            max_partition_fetch_bytes=max(1 << 16, min(share, READ_BYTES // 4)),
        )
        with log.brokers.faults(f"read topic {topic!r}"):
            self._look()

    @property
    def position(self) -> Position:
        """The first message of each partition that `read` has not yet given."""
        return {p: w[0].offset if w else self._next[p] for p, w in self._waiting.items()}

    @property
    def ends(self) -> Position:
        """The ends of the partitions, as last seen."""
        return dict(self._ends)

    @property
    def caught_up(self) -> bool:
        return all(offset >= self._ends[p] for p, offset in self.position.items())

    @property
    def finished(self) -> bool:
        """Whether it has reached its stop. An open transaction holds it back from that."""
        stop = self._stop
        return stop is not None and all(at >= stop.get(p, 0) for p, at in self.position.items())

    @property
    def held_back(self) -> bool:
        """Whether it is known to wait for an open transaction."""
        return self._warned or (self._stop is not None and self.caught_up and not self.finished)

    def stop_at_the_end(self) -> None:
        """Of all that is written, committed or not."""
        self._stop = self._log.end(self.topic)

    def read(self, most: int) -> list[Record]:
        """Up to `most` messages, and a few megabytes. Empty if there are none yet.

        Partitions are merged by timestamp, so that a backlog keeps its order in time.
        """
        with self._log.brokers.faults(f"read topic {self.topic!r}"):
            if self.caught_up and not self.finished:
                self._look()
            self._fill()
        heads = [(queue[0].timestamp or 0, p) for p, queue in self._waiting.items() if queue]
        heapq.heapify(heads)
        found, size = [], 0
        while heads and len(found) < most and size < READ_BYTES:
            self.clock, partition = heapq.heappop(heads)
            queue = self._waiting[partition]
            found.append(queue.popleft())
            size += len(found[-1].value or b"")
            if queue:
                heapq.heappush(heads, (queue[0].timestamp or 0, partition))
            elif self._next[partition] < self._ends[partition]:
                break  # its next message may be older than any that is waiting
        return found

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self.topic, partition)

    def _look(self) -> None:
        if time.monotonic() - self._counted > _SECONDS_BETWEEN_COUNTS or not self._waiting:
            self._counted = time.monotonic()
            if (count := partitions_of(self._log, self.topic)) > len(self._waiting):
                self._assign(count)
            self._check_transactions()
        places, before = list(map(self._place, self._waiting)), self.ends
        ends = self._offsets(self._consumer.end_offsets, places)
        for place, end in ends.items():
            partition = place.partition
            if self._next[partition] > end:
                raise self._replaced(partition)
            stop = end if self._stop is None else self._stop.get(partition, 0)
            self._ends[partition] = min(end, stop)
        if self._ends != before:
            self._moved, self._warned = time.monotonic(), False
            self._check_identity()

    def _check_identity(self) -> None:
        before, now = self.identity, self._log.identity(self.topic)
        if is_remade(before, now):
            raise RunError(
                f"topic {self.topic!r} was deleted and made again since this run last read it, so "
                "the run's offsets mean nothing in it. Start a new run."
            )
        self.identity = now or before

    def _check_transactions(self) -> None:
        """Nothing behind an open one can be read, whoever wrote it."""
        if (waited := time.monotonic() - self._moved) < WARNING_SECONDS:
            return
        ends = self._log.end(self.topic) if self._stop is None else self._stop
        places = list(map(self._place, self._waiting))
        stable = self._offsets(self._consumer.end_offsets, places)
        if not (held := sum(max(0, ends.get(p.partition, 0) - at) for p, at in stable.items())):
            self._moved = time.monotonic()
            return
        said = f"An open transaction holds back {held:,} offsets of topic {self.topic!r}."
        if self._stop is not None and waited > TRANSACTION_SECONDS:
            raise RunError(f"{said} Let its producer commit or abort it, and run again.")
        if not self._warned:
            self._warned = True
            _log.warning("%s Waiting for it to end.", said)

    def _assign(self, count: int) -> None:
        if gone := [partition for partition in self._next if partition >= count]:
            raise self._replaced(gone[0])
        places = list(map(self._place, range(count)))
        self._consumer.assign(places)
        for place, first in self._firsts(places).items():
            self._waiting.setdefault(place.partition, deque())
            self._next.setdefault(place.partition, first)
            self._consumer.seek(place, self._next[place.partition])

    def _fill(self) -> None:
        came = time.monotonic()
        while behind := {
            self._place(p)
            for p, queue in self._waiting.items()
            if not queue and self._next[p] < self._ends[p]
        }:
            self._consumer.pause(*self._consumer.assignment() - behind)
            self._consumer.resume(*behind)
            fetched = self._poll()
            for place in behind:
                partition, records = place.partition, fetched.get(place, ())
                # The consumer's position also passes transaction markers and compacted stretches.
                reached = self._consumer.position(place, PATIENCE_SECONDS * 1000) or 0
                if self._stop is not None:
                    reached = min(reached, self._stop.get(partition, 0))
                self._waiting[partition].extend(r for r in records if r.offset < reached)
                if reached > self._next[partition]:
                    self._next[partition] = reached
                    came = time.monotonic()
            if (silence := time.monotonic() - came) > PATIENCE_SECONDS:
                raise errors.KafkaTimeoutError("no message came")
            if silence > TRY_SECONDS:  # A poll hides that the brokers are away, and heeds no stop.
                self._offsets(self._consumer.end_offsets, list(behind))

    def _poll(self) -> dict[TopicPartition, list[Record]]:
        try:
            return self._consumer.poll(100)
        except errors.UnsupportedCodecError as error:
            raise InputError(
                f"topic {self.topic!r} is compressed in a way that this Python cannot read "
                f"({error.args[0]}). Run: pip install 'kafka-python[lz4,snappy,zstd]'."
            ) from error
        except errors.OffsetOutOfRangeError:
            self._pass_expired()
            return {}

    def _pass_expired(self) -> None:
        """What was never read is never trained on or audited, so going on skews nothing."""
        self._look()
        for place, first in self._firsts(list(map(self._place, self._waiting))).items():
            if (lost := first - self._next[place.partition]) > 0:
                _log.warning(
                    "%s offsets of partition %d of topic %r expired before they were read.",
                    *(f"{lost:,}", place.partition, self.topic),
                )
                self.expired += lost
                self._next[place.partition] = first
                self._consumer.seek(place, first)

    def _firsts(self, places: list[TopicPartition]) -> dict[TopicPartition, int]:
        return self._offsets(self._consumer.beginning_offsets, places)

    def _offsets(
        self, ask: Callable[..., Any], places: list[TopicPartition]
    ) -> dict[TopicPartition, int]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                return self._log.brokers.patiently(ask, places, TRY_SECONDS * 1000)
            except KeyError:  # the library's answer for a partition that it has not heard of yet
                time.sleep(0.1)
                self._consumer.topics()  # refreshes its metadata
        raise errors.KafkaTimeoutError("a partition has no leader")

    def _replaced(self, partition: int) -> RunError:
        return RunError(
            f"partition {partition} of topic {self.topic!r} ends before offset "
            f"{self._next[partition]}, which this run has reached, so it is not the same topic. "
            "Check log.brokers, or start a new run."
        )


def is_remade(before: str | None, now: str | None) -> bool:
    """By a topic's identities. A copy in another cluster is not: it may have the same offsets."""
    return bool(before and now and before != now and before.split()[:-1] == now.split()[:-1])


def partitions_of(log: KafkaLog, topic: str) -> int:
    if not (count := log.partitions(topic)):
        raise InputError(
            f"Kafka at {log.brokers.address} has no topic {topic!r}. Check its name and "
            "log.brokers."
        )
    return count


def place_of(record: Record) -> str:
    return f"offset {record.offset} of partition {record.partition} of topic {record.topic}"
