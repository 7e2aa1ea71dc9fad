"""Connections to Kafka: their security, waiting for brokers that are away, and their faults."""

# The stubs that pyright bundles describe kafka-python 2.
# pyright: reportAttributeAccessIssue=false

import logging
import math
import os
import ssl
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from kafka import errors

from ...errors import InputError, Outage, RunError
from ...retry import Result, retry
from ..interface import Cancelled
from ..settings import LogSettings
from .login import PASSWORD, login_options

KEY_PASSWORD = "PRIVDRIFT_KAFKA_KEY_PASSWORD"
CONNECT_SECONDS = 5
_log = logging.getLogger(__name__)
TRY_SECONDS = 5
"""The longest that one request blocks its thread, and so the longest that a stop waits for it."""
_SILENT_SECONDS = 10
_PAUSE = 0.2


# The library logs every retry as an error, and passwords and records at debug level.
_logger = logging.getLogger("kafka")
_logger.propagate = False
_logger.setLevel(_logger.level or logging.WARNING)


class _Causes(logging.Handler):
    """A failed bootstrap raises only a timeout. Its causes are in the library's log."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[Exception] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.found += [
            argument
            for argument in record.args or ()
            if isinstance(argument, Exception)
            and not isinstance(argument, errors.KafkaTimeoutError)
        ]


def client_options(settings: LogSettings) -> dict[str, Any]:
    """What the admin client, the producer and the consumer share. Holds the password."""
    options: dict[str, Any] = {
        "bootstrap_servers": str(settings.brokers).split(","),
        "client_id": "privdrift",
        "security_protocol": settings.security_protocol,
        "bootstrap_timeout_ms": CONNECT_SECONDS * 1000,
        "request_timeout_ms": 15_000,
        "reconnect_backoff_max_ms": 1000,
    }
    if settings.security_protocol.endswith("SSL"):
        options["ssl_context"] = _tls(settings)
    if settings.security_protocol.startswith("SASL"):
        options |= login_options(settings)
    return options


def connect(kind: Callable[..., Result], options: dict[str, Any]) -> Result:
    brokers, causes = ",".join(options["bootstrap_servers"]), _Causes()
    _logger.addHandler(causes)
    try:
        return _through_any(kind, options)
    except errors.KafkaError as error:
        if refusal := next((e for e in causes.found if isinstance(e, InputError)), None):
            raise refusal from None
        if "sasl_mechanism" in options and any(map(_is_refusal, (error, *causes.found))):
            raise InputError(
                f"Kafka at {brokers} refused the login. Check log.sasl_username, "
                f"log.sasl_mechanism, log.security_protocol and the variable {PASSWORD}."
            ) from None
        cause = str(causes.found[0]).replace("KafkaConnectionError: ", "") if causes.found else ""
        raise Outage(
            f"cannot reach a Kafka broker at {brokers} ({cause or 'no answer'}). Start one, check "
            "log.brokers and the security settings, or leave log.brokers out to use the embedded "
            "log."
        ) from error
    finally:
        _logger.removeHandler(causes)


def _through_any(kind: Callable[..., Result], options: dict[str, Any]) -> Result:
    """The library gives one address all of its time, so one silent broker would fail a start."""
    addresses, seconds = options["bootstrap_servers"], options["bootstrap_timeout_ms"] / 1000
    if len(addresses) == 1:
        return kind(**options)
    briefly = options | {"bootstrap_timeout_ms": CONNECT_SECONDS * 1000}
    for address in addresses * math.ceil(seconds / CONNECT_SECONDS / len(addresses)):
        with suppress(errors.KafkaTimeoutError):
            return kind(**briefly | {"bootstrap_servers": [address]})
    raise errors.KafkaTimeoutError("no broker answered")


def _is_refusal(cause: Exception) -> bool:
    refusals = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
    # The broker hangs up after refusing, and the library may then drop the answer unread.
    return isinstance(cause, refusals) or "socket disconnected" in str(cause)


def _tls(settings: LogSettings) -> ssl.SSLContext:
    # Built here, so that a bad file is named at once instead of failing every connection.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = settings.ssl_check_hostname
    try:
        if settings.ssl_cafile:
            context.load_verify_locations(settings.ssl_cafile)
        else:
            context.load_default_certs()
    except OSError as error:
        raise InputError(
            f"cannot read log.ssl_cafile {settings.ssl_cafile}: {error}. Name a PEM file."
        ) from error
    if settings.ssl_certfile:
        try:
            # With no passphrase at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(
                settings.ssl_certfile, settings.ssl_keyfile, os.environ.get(KEY_PASSWORD, "")
            )
        except OSError as error:
            raise InputError(
                f"cannot read log.ssl_certfile {settings.ssl_certfile} and its key: {error}. Name "
                f"PEM files that match, and set the variable {KEY_PASSWORD} if the key has one."
            ) from error
    return context


@dataclass
class Patience:
    brokers: str
    cancelled: threading.Event = field(default_factory=threading.Event)

    def repeat(self, request: Callable[[], Result], seconds: float, cause: str = "") -> Result:
        """Repeat a request through a passing fault, for up to `seconds`."""
        said, handling = False, sys.exception()

        def worth_repeating(error: Exception, waited: float) -> bool:
            nonlocal said
            if not isinstance(error, errors.RetriableError) or waited > seconds:
                return False
            if isinstance(handling, KeyboardInterrupt) and waited > TRY_SECONDS:
                raise handling from None  # this was tidying up after a stop
            if not said and (cause or waited > _SILENT_SECONDS):
                said, silence = True, f"Kafka at {self.brokers} does not answer."
                _log.warning("Trying for up to %.0f min: %s", seconds / 60, cause or silence)
            return True

        result = retry(request, worth_repeating, _PAUSE, self._pause)
        if said:
            _log.info("Kafka at %s answers again.", self.brokers)
        return result

    def _pause(self, seconds: float) -> None:
        if self.cancelled.wait(seconds):
            raise Cancelled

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
        self.repeat(look, seconds + (1 + len(options["bootstrap_servers"])) * TRY_SECONDS, cause)
        return client.result()
