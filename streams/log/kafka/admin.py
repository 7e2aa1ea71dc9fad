"""Topics on Kafka: making them, and how many partitions and how large a message each has."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false, reportArgumentType=false, reportCallIssue=false

import math
import time
from contextlib import suppress
from typing import Any

from kafka import TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType

from ...errors import InputError, RunError
from .clients import LARGEST_MESSAGE, PATIENCE_SECONDS, Brokers

# The broker's limit also counts a batch's header, and what its own compression may add.
FRAMING_BYTES = 1024
_PAUSE = 0.1


class Topics:
    def __init__(self, brokers: Brokers, replication: int | None) -> None:
        self.brokers, self._replication = brokers, replication
        self._counts: dict[str, int] = {}
        self._limits: dict[str, int] = {}
        self._cluster: str | None = None

    def create(
        self, topic: str, partitions: int, *, keep_forever: bool, message_bytes: int | None = None
    ) -> None:
        configs = {"cleanup.policy": "delete"}
        if message_bytes:
            configs["max.message.bytes"] = str(message_bytes)
        if keep_forever:
            configs |= {"retention.ms": "-1", "retention.bytes": "-1"}
        wanted = {
            "num_partitions": partitions,
            "replication_factor": self._replication or -1,
            "configs": configs,
        }
        with self.brokers.faults(f"create topic {topic!r}"):
            # Looking first spares the right to create topics where they are made in advance.
            if not self.brokers.patiently(self._count_or_zero, topic):
                with suppress(errors.TopicAlreadyExistsError):
                    self.brokers.patiently(self.brokers.admin.create_topics, {topic: wanted})
            # A new topic takes a moment to reach every broker.
            found = self.brokers.patiently(lambda: len(self._describe(topic)["partitions"]))
            self._counts[topic] = found
        if found != partitions:
            raise InputError(
                f"topic {topic!r} on Kafka at {self.brokers.address} has {found} partitions, not "
                f"{partitions}. Set log.partitions to {found}, or choose another log.prefix."
            )

    def message_limit(self, topic: str) -> int:
        if topic not in self._limits:
            with self.brokers.faults(f"read the settings of topic {topic!r}"):
                self.count(topic)
                size = self.brokers.patiently(self._setting, topic, "max.message.bytes")
            self._limits[topic] = min(size, LARGEST_MESSAGE) - FRAMING_BYTES
        return self._limits[topic]

    def retention(self, topic: str) -> float:
        """The seconds for which the broker keeps a message."""
        with self.brokers.faults(f"read the settings of topic {topic!r}"):
            milliseconds = self.brokers.patiently(self._setting, topic, "retention.ms")
        return math.inf if milliseconds < 0 else milliseconds / 1000

    def identity(self, topic: str) -> str | None:
        """Its cluster, its name and its id. Brokers before Kafka 2.8 give topics no id."""
        with self.brokers.faults(f"read topic {topic!r}"):
            found = self.brokers.patiently(self._describe, topic).get("topic_id")
            self._cluster = (
                self._cluster
                or self.brokers.patiently(self.brokers.admin.describe_cluster)["cluster_id"]
            )
        return f"{self._cluster} {topic} {found}" if found and str(found).strip("0-") else None

    def partitions(self, topic: str) -> int:
        """Asked anew; 0 if there is no such topic."""
        with self.brokers.faults(f"read topic {topic!r}"):
            self._counts[topic] = self.brokers.patiently(self._count_or_zero, topic)
        return self._counts[topic]

    def grow(self, topic: str, partitions: int) -> None:
        if self.partitions(topic) < partitions:
            with self.brokers.faults(f"add partitions to topic {topic!r}"):
                self.brokers.patiently(self.brokers.admin.create_partitions, {topic: partitions})
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.partitions(topic) < partitions and time.monotonic() < deadline:
            time.sleep(_PAUSE)

    def count(self, topic: str) -> int:
        """The partitions of a topic that must exist, as last seen."""
        if not self._counts.get(topic):
            self._counts[topic] = self.brokers.patiently(self._count_or_zero, topic)
        if not self._counts[topic]:
            raise RunError(
                f"Kafka at {self.brokers.address} has no topic {topic!r}. Check log.brokers and "
                "log.prefix."
            )
        return self._counts[topic]

    def place(self, topic: str, partition: int) -> TopicPartition:
        place = TopicPartition(topic, partition)
        if not 0 <= partition < self.count(topic):
            raise RunError(f"there is no {self.brokers.name(place)}. Check log.partitions.")
        return place

    def _describe(self, topic: str) -> dict[str, Any]:
        (found,) = self.brokers.admin.describe_topics([topic])
        if found["error_code"]:
            raise errors.for_code(found["error_code"])()
        return found

    def _count_or_zero(self, topic: str) -> int:
        try:
            return len(self._describe(topic)["partitions"])
        except errors.UnknownTopicOrPartitionError:
            return 0

    def _setting(self, topic: str, name: str) -> int:
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, [name])
        answer = self.brokers.admin.describe_configs([resource], config_filter="all")
        # The library drops the broker's error and returns no settings.
        if not (found := answer["topic"][topic]):
            allowed = "DESCRIBE_CONFIGS" in self._describe(topic)["authorized_operations"]
            raise errors.StaleMetadata() if allowed else errors.TopicAuthorizationFailedError()
        return int(found[name]["value"])
