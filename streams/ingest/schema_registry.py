"""Reads what is in the Schema Registry's framing, each message with its writer's schema."""

import io
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.common.serde import SchemaId
from confluent_kafka.schema_registry.error import SchemaRegistryError

from ..errors import InputError
from ..log.interface import Cancelled
from ..retry import retry
from .schema_readers import READERS, SchemaReader
from .settings import RegistryDown, RegistrySettings

_log = logging.getLogger(__name__)
LOGIN = "PRIVDRIFT_REGISTRY_LOGIN"
_TRY_SECONDS = 5
_FORGET_SECONDS = 60
"""After which an id that could not be used is asked for again."""
_NOT_FOUND = range(40401, 40500)
"""The registry's own codes. A plain 404 comes from a wrong URL."""


class SchemaRegistry:
    """Without `cancelled`, a registry that is down raises `RegistryDown` and is not waited for.

    `waiting` is told the fault at each try of a wait.
    """

    def __init__(
        self,
        settings: RegistrySettings,
        cancelled: threading.Event | None,
        waiting: Callable[[str], None],
    ) -> None:
        self._url, self._cancelled, self._waiting = settings.url, cancelled, waiting
        self._readers: dict[bytes, tuple[str, SchemaReader]] = {}
        self._faults: dict[bytes, str] = {}
        self._forgotten = time.monotonic()
        options = {"url": settings.url, "timeout": _TRY_SECONDS, "max.retries": 0}
        if login := os.environ.get(LOGIN):
            if ":" not in login:
                raise InputError(f"write the variable {LOGIN} as user:password.")
            options["basic.auth.user.info"] = login
        if settings.ssl_cafile:
            options["ssl.ca.location"] = str(settings.ssl_cafile)
        try:
            self._client = SchemaRegistryClient(options)
        except OSError as error:
            raise InputError(
                f"cannot read registry.ssl_cafile {settings.ssl_cafile}: {error}. Name a PEM file."
            ) from error

    def close(self) -> None:
        self._client.close()

    def read(self, framed: bytes) -> Any:
        """A `ValueError` that is no `InputError` gives the reason for a dead letter."""
        size = 5 if framed.startswith(b"\0") else 17
        if len(framed) < size or framed[0] > 1:
            raise ValueError("the message does not begin with a whole schema id")
        kind, reader = self._reader(frame := framed[:size])
        try:
            payload = (found := SchemaId(kind)).from_bytes(io.BytesIO(framed)).read()
            return reader(payload, found.message_indexes or ())
        except Exception as error:  # the libraries raise whatever damaged bytes lead them to
            cause = str(error)[:200] if type(error) is ValueError else type(error).__name__
            raise ValueError(
                f"the message does not fit its schema, {_id_in(frame)} ({cause})"
            ) from None

    def _reader(self, frame: bytes) -> tuple[str, SchemaReader]:
        if frame not in self._readers:
            if time.monotonic() - self._forgotten > _FORGET_SECONDS:
                self._faults, self._forgotten = {}, time.monotonic()
            if frame not in self._faults:
                self._learn(frame)
            if frame in self._faults:
                raise ValueError(self._faults[frame])
        return self._readers[frame]

    def _learn(self, frame: bytes) -> None:
        name, client = _id_in(frame), self._client
        get: Any = client.get_schema if isinstance(name, int) else client.get_schema_by_guid
        try:
            schema, form = self._ask(lambda: get(name)), None
            if (kind := schema.schema_type or "AVRO") == "PROTOBUF":
                client.clear_caches()  # which would answer with the text again
                schema = self._ask(lambda: get(name, fmt="serialized"))
                form = "serialized"
            references = self._references(schema, form, {})
        except LookupError:
            self._faults[frame] = f"the registry does not know the message's schema (id {name})"
            return
        try:
            self._readers[frame] = kind, READERS[kind](schema.schema_str, references)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"[:200]
            self._faults[frame] = f"the message's schema, {name}, cannot be used ({cause})"

    def _references(self, schema: Any, form: str | None, found: dict[str, str]) -> dict[str, str]:
        """The texts by their names, each after those that it needs."""
        for each in schema.references or ():
            if each.name not in found:
                version = each.subject, each.version, True, form
                inner = self._ask(lambda v=version: self._client.get_version(*v)).schema
                self._references(inner, form, found)[each.name] = inner.schema_str
        return found

    def _ask(self, request: Callable[[], Any]) -> Any:
        """Raises `LookupError` only on the registry's own word that it has no such schema."""
        warned = False

        def once() -> Any:
            try:
                return request()
            except Exception as error:
                raise self._fault(error) from None

        def worth_repeating(error: Exception, _: float) -> bool:
            nonlocal warned
            if waits := isinstance(error, RegistryDown) and self._cancelled is not None:
                if not warned:
                    _log.warning("Waiting: %s", error)
                warned = True
                self._waiting(str(error))
            return waits

        answer = retry(once, worth_repeating, _TRY_SECONDS, self._pause)
        if warned:
            _log.info("The Schema Registry at %s answers again.", self._url)
        return answer

    def _fault(self, error: Exception) -> Exception:
        where, cause = f"the Schema Registry at {self._url}", f"{type(error).__name__}: {error}"
        if isinstance(error, SchemaRegistryError):
            status = error.http_status_code
            if error.error_code in _NOT_FOUND:
                return LookupError()
            if status in (401, 403):
                return InputError(f"{where} refused the login. Check the variable {LOGIN}.")
            if status < 500 and status not in (408, 429):
                return InputError(f"{where} answered with status {status}. Check registry.url.")
            cause = f"status {status}"
        return RegistryDown(f"{where} does not answer ({cause[:200]}).")

    def _pause(self, seconds: float) -> None:
        if self._cancelled is None or self._cancelled.wait(seconds):
            raise Cancelled


def _id_in(frame: bytes) -> int | str:
    (found := SchemaId("")).from_bytes(io.BytesIO(frame))
    return str(found.guid) if found.id is None else found.id
