"""Kafka for a process that holds a lease, and must fall silent once it has lost it."""

from ...storage.lease import Lease
from ..interface import Message
from ..settings import LogSettings
from .log import KafkaLog


class LeasedLog(KafkaLog):
    def __init__(self, settings: LogSettings, lease: Lease) -> None:
        super().__init__(settings, known=True)
        self._lease = lease

    def append(self, topic: str, partition: int, value: bytes) -> int:
        self._lease.confirm()
        return super().append(topic, partition, value)

    def read(self, topic: str, partition: int, offset: int, timeout: float) -> list[Message]:
        self._lease.check()
        return super().read(topic, partition, offset, timeout)
