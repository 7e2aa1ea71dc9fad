"""JSON messages as the rows of a table. A nested field is the column `outer.inner`."""

import json
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from ..batch import Rejected
from ..columns.cells import MISSING
from ..tables.json_lines import encodable, json_object, text_column, typed_column
from ..tables.limits import MAX_COLUMNS
from ..tables.names import tidy
from ..tables.piece import Piece
from ..tables.source import Source, quoted
from .reader import Record, place_of

MAX_MESSAGE = 4 << 20
"""Bytes of a message's key, headers and value together, uncompressed."""
_SHOWN_BYTES = 10_000

Fields = dict[str, Any]


def fields_of(record: Record, wanted: Collection[str] | None = None) -> Fields | Rejected:
    """An object where `wanted` names a field stays whole, to be refused as no number."""
    if is_too_large(record):
        return rejected(record, f"the message is larger than the limit of {MAX_MESSAGE:,} bytes")
    try:
        fields: Fields = {}
        for name, value in _leaves(json_object(record.value.decode("utf-8-sig")), "", wanted):
            if name in fields:
                raise ValueError(f"the field {quoted(name)} appears twice. Remove one.")
            fields[name] = value
            if len(fields) > MAX_COLUMNS:
                raise ValueError(f"the record has more fields than the limit of {MAX_COLUMNS:,}")
        return fields
    except UnicodeDecodeError:
        return rejected(record, "the message is not UTF-8 text. Write JSON, or use a schema.")
    except ValueError as error:
        return rejected(record, str(error).replace(" a line.", " a message."))


def is_too_large(record: Record) -> bool:
    headers = sum(len(name) + len(value or b"") for name, value in record.headers)
    return len(record.value) + len(record.key or b"") + headers > MAX_MESSAGE


def is_filled(row: Fields, name: str) -> bool:
    return (cell := row.get(name)) is not None and str(cell).strip() not in MISSING


def rejected(record: Record, reason: str) -> Rejected:
    content = record.value[:_SHOWN_BYTES].decode(errors="backslashreplace")
    return Rejected(place_of(record), reason, content)


def piece_of(
    topic: str, rows: Sequence[Fields], names: Collection[str], texts: Collection[str]
) -> Piece:
    """`texts` are spelled value by value, so that no unit depends on the rows beside it."""
    columns = {}
    for name in names:
        values = [row.get(name) for row in rows]
        columns[name] = (
            text_column([*map(_plain, values)]) if name in texts else typed_column(values)
        )
    return Piece(Source(f"topic {topic!r}", decimal="."), np.arange(len(rows)) + 1, columns)


def _plain(value: Any) -> Any:
    """One spelling for what producers write in several ways, or a holdout could get two roles."""
    if type(value) is float and value.is_integer():
        return int(Decimal(repr(value)))  # `int(1e23)` is not a one with zeros
    return json.dumps(value, sort_keys=True) if type(value) is dict else value


def _leaves(
    fields: Fields, prefix: str, wanted: Collection[str] | None
) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        name = prefix + (key.strip() if key.isascii() else tidy(encodable(key)))
        if wanted is not None and name in wanted:
            yield name, value
        elif isinstance(value, dict):
            if len(name) < 1000:  # or each leaf below would copy a huge name
                yield from _leaves(value, f"{name}.", wanted)
        elif wanted is None:
            yield name, value
