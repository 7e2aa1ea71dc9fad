"""One thread's clients of a Kafka cluster: made patiently, and closed together."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false, reportArgumentType=false, reportCallIssue=false

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition, errors

from ...errors import InputError, Outage
from ...retry import Result
from ..settings import LogSettings
from .connection import TRY_SECONDS, Patience, client_options, connect

# Long enough for a broker to restart or for another to take over.
PATIENCE_SECONDS = 300
READ_BYTES = 4 << 20
LARGEST_MESSAGE = 64 << 20


class _Producer(KafkaProducer):
    def flush(self, timeout: float | None = None) -> None:
        """Does nothing, since each send is waited for on its own.

        `close` calls this, and the original would raise there for a send already reported as
        failed, leaving the producer open and printing a traceback at exit.
        """


class Brokers:
    """Those that are `known` have answered before, so their silence is taken for a restart.

    Others must answer at once.
    """

    def __init__(self, settings: LogSettings, *, known: bool) -> None:
        self.address, self.patience = settings.brokers, Patience(str(settings.brokers))
        self._options, self._clients = client_options(settings), ExitStack()
        self._admin: Any = None
        if not known:
            self._admin = self._clients.enter_context(connect(KafkaAdminClient, self._options))

    @property
    def admin(self) -> Any:
        if self._admin is None:
            admin = self.patience.connect(KafkaAdminClient, self._options, PATIENCE_SECONDS)
            self._admin = self._clients.enter_context(admin)
        return self._admin

    def patiently(self, request: Callable[..., Result], *arguments: Any) -> Result:
        return self.patience.repeat(lambda: request(*arguments), PATIENCE_SECONDS)

    def new_consumer(self, **options: Any) -> Any:
        """One that is in no group, never waits on the broker, and closes with the others."""
        usual = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "enable_incremental_fetch_sessions": False,
            "fetch_max_wait_ms": 0,
            "max_partition_fetch_bytes": READ_BYTES,
            "max_poll_records": READ_BYTES,
        }
        consumer = self._connect(KafkaConsumer, **usual | options)
        self._clients.callback(consumer.close)
        return consumer

    def new_producer(self) -> KafkaProducer:
        producer = self._connect(
            _Producer,
            acks="all",
            enable_idempotence=True,
            max_request_size=LARGEST_MESSAGE,
            max_block_ms=TRY_SECONDS * 1000,
            delivery_timeout_ms=PATIENCE_SECONDS * 1000,
        )
        self._clients.callback(producer.close, timeout=1)
        return producer

    def close(self) -> None:
        self._clients.close()

    def name(self, place: TopicPartition) -> str:
        return f"partition {place.partition} of topic {place.topic!r} on Kafka at {self.address}"

    @contextmanager
    def faults(self, action: str) -> Iterator[None]:
        try:
            yield
        except errors.KafkaError as error:
            fault = f"cannot {action} on Kafka at {self.address}"
            cause = type(error).__name__
            if isinstance(error, errors.InvalidReplicationFactorError):
                raise InputError(
                    f"{fault}: there are fewer brokers than replicas. Lower log.replication."
                ) from error
            if isinstance(error, errors.InvalidTopicError | errors.PolicyViolationError):
                reason = re.search(r"error_message=(['\"])(.+?)\1[,)]", str(error))
                raise InputError(
                    f"{fault} ({cause}{f': {reason[2]}' if reason else ''}). Choose a name and "
                    "settings that the cluster allows, or have the topic made in advance."
                ) from error
            if isinstance(error, errors.AuthorizationError):
                remedy = (
                    "Grant Create, Read, Write, Delete and DescribeConfigs on this run's topics, "
                    "and Alter on trainer.topic."
                )
            elif isinstance(error, errors.MessageSizeTooLargeError):
                remedy = "Raise the topic's max.message.bytes, then run again."
            else:
                remedy = "Check that the brokers are up and see their logs, then run again."
            raise Outage(f"{fault} ({cause}). {remedy}") from error

    def _connect(self, kind: Callable[..., Result], **options: Any) -> Result:
        shared = {"allow_auto_create_topics": False, "metrics_enabled": False}
        return self.patience.connect(kind, self._options | shared | options, PATIENCE_SECONDS)
