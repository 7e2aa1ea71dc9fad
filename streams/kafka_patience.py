"""Waiting for brokers that are away: long enough for a restart, aloud, and not past a stop."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false

import logging
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kafka import errors

from .errors import RunError
from .kafka_clients import connect
from .log import Cancelled

_log = logging.getLogger(__name__)
TRY_SECONDS = 5
"""The longest that one request blocks its thread, and so the longest that a stop waits for it."""
_SILENT_SECONDS = 10
_PAUSE = 0.2

Result = TypeVar("Result")


@dataclass
class Patience:
    brokers: str
    cancelled: threading.Event = field(default_factory=threading.Event)

    def repeat(self, request: Callable[[], Result], seconds: float, cause: str = "") -> Result:
        """Repeat a request through a passing fault, for up to `seconds`."""
        began, said, handling = time.monotonic(), False, sys.exception()
        while True:
            try:
                result = request()
            except errors.RetriableError:
                if (waited := time.monotonic() - began) > seconds:
                    raise
                if isinstance(handling, KeyboardInterrupt) and waited > TRY_SECONDS:
                    raise handling from None  # this was tidying up after a stop
                if not said and (cause or waited > _SILENT_SECONDS):
                    said, silence = True, f"Kafka at {self.brokers} does not answer."
                    _log.warning("Trying for up to %.0f min: %s", seconds / 60, cause or silence)
                if self.cancelled.wait(_PAUSE):
                    raise Cancelled from None
            else:
                if said:
                    _log.info("Kafka at %s answers again.", self.brokers)
                return result

    def connect(
        self, kind: Callable[..., Result], options: dict[str, Any], seconds: float
    ) -> Result:
        """A short try first, which finds a refused login and gives the cause of any other fault."""
        try:
            return self._connect(kind, options, seconds, "")
        except RunError as error:
            fault = str(error).partition("). ")[0] + ")."  # its remedy is for a new run
        # Not within the handler, which would hide a stop that is being handled from `repeat`.
        longer = options | {"bootstrap_timeout_ms": seconds * 1000}
        return self._connect(kind, longer, seconds, fault)

    def _connect(
        self, kind: Callable[..., Result], options: dict[str, Any], seconds: float, cause: str
    ) -> Result:
        """On a thread, since the library can be neither cancelled nor interrupted meanwhile."""
        client: Future[Result] = Future()

        def work() -> None:
            try:
                client.set_result(connect(kind, options))
            except Exception as error:
                client.set_exception(error)

        def look() -> None:
            if not wait([client], 1).done:
                raise errors.KafkaTimeoutError("no connection")

        threading.Thread(target=work, name="kafka-connect", daemon=True).start()
        self.repeat(look, seconds + 2 * TRY_SECONDS, cause)
        return client.result()
