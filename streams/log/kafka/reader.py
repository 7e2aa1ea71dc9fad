"""Reads a run's own topics on Kafka, whose offsets have no gaps."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false, reportArgumentType=false, reportCallIssue=false

import time
from functools import cached_property
from typing import Any

from kafka import TopicPartition, errors

from ...errors import RunError
from ..interface import Message, Position
from .clients import Brokers
from .connection import TRY_SECONDS

FIRST_PAUSE, LONGEST_PAUSE = 0.01, 0.1


class Expired(RunError):
    """The broker's retention has deleted a message."""


class KafkaReader:
    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._ends: dict[TopicPartition, int] = {}

    def read(self, place: TopicPartition, offset: int, timeout: float) -> list[Message]:
        return self._fetch(place, offset) if self._wait(place, offset, timeout) else []

    def ends(self, places: list[TopicPartition]) -> Position:
        self._ask_ends(places)
        return {place.partition: self._ends[place] for place in places}

    def start(self, place: TopicPartition) -> int:
        ask = self._consumer.beginning_offsets
        return self._brokers.patiently(ask, [place], TRY_SECONDS * 1000)[place]

    @cached_property
    def _consumer(self) -> Any:
        return self._brokers.new_consumer()

    def _wait(self, place: TopicPartition, offset: int, timeout: float) -> bool:
        """Whether the message at `offset` has been written.

        Asks for the end instead of leaving a fetch waiting on the broker. A waiting fetch holds up
        the other partitions, and its silence cannot be told from a slow or dead broker's.
        """
        deadline, pause = time.monotonic() + timeout, FIRST_PAUSE
        while not 0 <= offset < self._ends.get(place, 0):
            self._ask_ends([place])
            if not 0 <= offset <= (end := self._ends[place]):
                raise RunError(
                    f"offset {offset} lies past the end ({end}) of {self._brokers.name(place)}. "
                    "The topic is not the one that this run was reading: check log.brokers and "
                    "log.prefix, or start a new run."
                )
            if offset == end:
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                time.sleep(min(pause, left))
                pause = min(2 * pause, LONGEST_PAUSE)
        return True

    def _fetch(self, place: TopicPartition, offset: int) -> list[Message]:
        consumer = self._consumer
        # Partitions stay assigned, since a new assignment costs a round of metadata.
        if place not in consumer.assignment():
            consumer.assign([*consumer.assignment(), place])
        for other in consumer.assignment() - {place}:
            consumer.pause(other)
        consumer.resume(place)
        consumer.seek(place, offset)

        def poll() -> list[Any]:
            if records := consumer.poll(TRY_SECONDS * 1000).get(place):
                return records
            raise errors.KafkaTimeoutError(f"offset {offset} did not come")

        try:
            records = self._brokers.patiently(poll)
        except errors.OffsetOutOfRangeError as error:
            del self._ends[place]
            self._wait(place, offset, 0)
            raise Expired(
                f"offset {offset} of {self._brokers.name(place)} has expired: the broker deleted "
                "it before it was read, or was told to by retention.windows. Raise the topic's "
                "retention, and start a new run."
            ) from error
        if records[-1].offset != offset + len(records) - 1:
            raise RunError(
                f"messages are missing after offset {offset} of {self._brokers.name(place)}. Use "
                "a topic that is neither compacted nor written in transactions."
            )
        return [Message(record.offset, bytes(record.value or b"")) for record in records]

    def _ask_ends(self, places: list[TopicPartition]) -> None:
        self._ends |= self._brokers.patiently(
            self._consumer.end_offsets, places, TRY_SECONDS * 1000
        )
