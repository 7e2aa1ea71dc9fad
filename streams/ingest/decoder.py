"""Rewrites a message of any format as one JSON object, with its key and headers as fields."""

import base64
import json
import threading
from collections.abc import Callable, Iterable
from datetime import date, time
from typing import Any

from ..batch import Rejected
from ..columns.layout import ROLES
from ..dataset import DataSettings
from ..errors import InputError
from ..installation import installing
from ..tables.json_lines import json_object
from ..tables.names import fold
from .json_messages import is_too_large
from .reader import Record, place_of
from .settings import LabelSettings, RegistrySettings

KEY, HEADERS = "@key", "@header"
_FRAMED = (b"\0", b"\1")


class Decoder:
    """The key and a header are read only if the settings name them.

    `cancelled` and `waiting` are as for `SchemaRegistry`.
    """

    def __init__(
        self,
        data: DataSettings,
        registry: RegistrySettings,
        labels: LabelSettings,
        cancelled: threading.Event | None,
        waiting: Callable[[str], None] = lambda _: None,
    ) -> None:
        roles = (getattr(data, role) for role in ROLES)
        named = (*roles, *data.features, *data.numeric, *data.categorical, *data.attributes)
        self._named = {
            labels.topic: _outside_the_value((labels.id or data.id, labels.label or data.label)),
            data.topic: _outside_the_value(named),
        }
        self._registry = None
        if registry.url:
            try:
                from .schema_registry import SchemaRegistry
            except ImportError as error:
                raise InputError(
                    f"registry.url needs {error.name}. {installing('registry')}."
                ) from None
            self._registry = SchemaRegistry(registry, cancelled, waiting)

    def close(self) -> None:
        if self._registry is not None:
            self._registry.close()

    def decode(self, records: Iterable[Record]) -> tuple[list[Record], list[Rejected]]:
        """What is plain JSON, or a tombstone, is left as it is."""
        decoded, letters = [], []
        for record in records:
            try:
                decoded.append(record if record.value is None else self._as_json(record))
            except InputError:
                raise
            except (ValueError, RecursionError) as error:
                # Without content, since an erasure could not tell whose the bytes are.
                letters.append(Rejected(place_of(record), str(error)))
        return decoded, letters

    def _as_json(self, record: Record) -> Record:
        named, framed = self._named[record.topic], _framed(record, record.value, "value")
        if not (named or framed) or is_too_large(record):
            return record
        if framed and self._registry is None and record.value[1:2] == b"\0":
            raise ValueError("the message is not JSON. If it has a schema, set registry.url.")
        if framed and self._registry is not None:
            if not isinstance(fields := self._registry.read(framed), dict):
                raise ValueError("the message's schema is not that of a record with fields")
        else:
            try:
                fields = json_object(record.value.decode("utf-8-sig"))
            except ValueError:
                return record  # to be refused as any other that is not JSON
        # These come first, since a dead letter keeps only the start.
        outside: dict[str, Any] = {KEY: self._key(record)} if KEY in named else {}
        for name, value in record.headers:
            if value is not None and fold(f"{HEADERS}.{name}") in named:
                outside.setdefault(HEADERS, {})[name] = _text(value, f"the header {name!r}")
        return record._replace(value=json.dumps(outside | fields, default=_spelled).encode())

    def _key(self, record: Record) -> Any:
        if record.key is None:
            return None
        if (framed := _framed(record, record.key, "key")) and self._registry is not None:
            return self._registry.read(framed)
        text = _text(record.key, "the key")
        return json_object(text) if text.startswith("{") else text


def _outside_the_value(names: Iterable[str | None]) -> set[str]:
    named = (name for name in names if name and name.partition(".")[0] in (KEY, HEADERS))
    return {KEY if name.startswith(KEY) else fold(name) for name in named}


def _framed(record: Record, content: bytes, part: str) -> bytes | None:
    """With its schema's id in front, also if the producer put that in a header."""
    if frame := dict(record.headers).get(f"__{part}_schema_id"):
        return frame + content
    return content if content.startswith(_FRAMED) else None


def _text(content: bytes, what: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise ValueError(f"{what} is not UTF-8 text") from None


def _spelled(value: object) -> str:
    """Avro's bytes and logical types."""
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date | time) else str(value)
