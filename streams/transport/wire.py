"""The bytes of a message on the records and evaluation topics: one Arrow IPC stream."""

import io
import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from ..batch import TEXT_COLUMNS, Array, Batch
from ..errors import InputError, RunError
from ..formats import Format, unchanged

FORMAT = Format(unchanged)
"""An upgrade gets the envelope, with the columns as `table`. Version 2 has every task's labels."""
_KEY = b"privdrift"
_ATTRIBUTE = "attribute:"


@dataclass(frozen=True)
class WireMessage:
    kind: Literal["header", "records", "cohort_end", "mark", "end"]
    """Every kind but `records` closes the open window."""
    sequence: int
    """Its place among all messages of the topic, whatever the partition."""
    batch: Batch | None = None
    fields: dict[str, Any] = field(default_factory=dict)


def encode(message: WireMessage) -> bytes:
    envelope = FORMAT.write({"kind": message.kind, "sequence": message.sequence})
    envelope["fields"] = message.fields
    columns = {}
    if (batch := message.batch) is not None:
        envelope["shape"] = batch.x.shape[1:]
        text = batch.text() | {_ATTRIBUTE + k: v for k, v in batch.attributes.items()}
        columns = {
            "x": _lists(batch.x),
            "y": pa.array(batch.y) if batch.y.ndim == 1 else _lists(batch.y),
            **{name: pa.array(column, pa.string()) for name, column in text.items()},
        }
    table = pa.table(columns, metadata={_KEY: json.dumps(envelope)})
    sink = io.BytesIO()  # unlike Arrow's own buffer, it gives its bytes without a copy
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


def decode(value: bytes, place: str) -> WireMessage:
    """Features are a read-only view of `value`. `place` says where it was, for errors."""
    try:
        table = pa.ipc.open_stream(value).read_all()
        table.validate(full=True)
        envelope = json.loads(table.schema.metadata[_KEY])
        if "format" not in envelope:
            raise ValueError("it states no format")
        read = FORMAT.read(envelope | {"table": table}, f"the message at {place}")
        batch = _batch(read["table"], read["shape"]) if read["kind"] == "records" else None
        return WireMessage(read["kind"], read["sequence"], batch, read["fields"])
    except InputError:
        raise
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise RunError(
            f"the message at {place} is damaged or was not written by privdrift ({error}). Give "
            "the run topics of its own with log.prefix."
        ) from error


def _lists(rows: Array) -> pa.Array:
    values = pa.array(np.ascontiguousarray(rows).reshape(-1))
    return pa.FixedSizeListArray.from_arrays(values, math.prod(rows.shape[1:]))


def _array(column: pa.ChunkedArray) -> Array:
    if not pa.types.is_fixed_size_list(column.type):
        return column.to_numpy()
    # Combining copies even a single chunk.
    rows = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return rows.flatten().to_numpy().reshape(len(rows), column.type.list_size)


def _batch(table: pa.Table, shape: list[int]) -> Batch:
    columns = {name: _array(table[name]) for name in table.column_names}
    return Batch(
        columns["x"].reshape(len(table), *shape),
        columns["y"],
        **{name: columns[name] for name in TEXT_COLUMNS if name in columns},
        attributes={
            name.removeprefix(_ATTRIBUTE): column
            for name, column in columns.items()
            if name.startswith(_ATTRIBUTE)
        },
    )
