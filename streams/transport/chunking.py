"""A data set cut into the numbered messages that a replay sends, the same ones every time."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..batch import Array, Batch
from ..dataset import RESERVED_COHORTS, Dataset, Schema
from ..errors import InputError
from ..tasks import task_of
from .evaluation import StreamHeader
from .wire import WireMessage

CHECKSUMS = ("checksum", "attribute_checksum")
"""The messages of release 0.1 have only the first, which leaves the attributes out."""
# Arrow's own framing, with room for some dozens of columns.
_OVERHEAD = 4096
_OVERHEAD_A_COLUMN = 256


def evaluation_messages(dataset: Dataset, header: StreamHeader) -> Iterator[WireMessage]:
    def messages() -> Iterator[WireMessage]:
        yield WireMessage("header", 0, fields=header.fields())
        for batch in _checked(dataset.evaluation(), dataset.schema, labelled=True):
            yield from cut_to_size(batch, header.message_bytes, None)
        yield WireMessage("end", 0)

    return _numbered(messages())


def record_messages(
    batches: Iterable[Batch], header: StreamHeader, partitions: int
) -> Iterator[WireMessage]:
    """Message s is meant for partition s modulo `partitions`, so each marker comes that often."""

    def messages() -> Iterator[WireMessage]:
        cohort = None
        for batch in _checked(batches, header.schema, labelled=False):
            for name, part in _by_cohort(batch):
                if cohort is not None and name != cohort:
                    yield from [
                        WireMessage("cohort_end", 0, fields={"cohort": cohort})
                    ] * partitions
                cohort = name
                yield from cut_to_size(part, header.message_bytes, header.message_rows)
        if cohort is not None:
            yield from [WireMessage("cohort_end", 0, fields={"cohort": cohort})] * partitions
        yield from [WireMessage("end", 0)] * partitions

    return _numbered(messages())


def _numbered(messages: Iterable[WireMessage]) -> Iterator[WireMessage]:
    """Add the sequence and checksums of all records so far, by which a resume knows its data."""
    records = attributes = 0
    for sequence, message in enumerate(messages):
        if (batch := message.batch) is not None:
            text = "\0".join("\0".join(column.tolist()) for column in batch.text().values())
            for part in (np.ascontiguousarray(batch.x).data, batch.y.tobytes(), text.encode()):
                records = zlib.crc32(part, records)
            for name in sorted(batch.attributes):
                text = "\0".join([name, *batch.attributes[name].tolist(), ""])
                attributes = zlib.crc32(text.encode(), attributes)
        sums = dict(zip(CHECKSUMS, (records, attributes), strict=True))
        yield replace(message, sequence=sequence, fields=message.fields | sums)


def _checked(batches: Iterable[Batch], schema: Schema, *, labelled: bool) -> Iterator[Batch]:
    before, task = 0, task_of(schema)
    form = task.no_targets(0)
    for batch in filter(len, batches):
        if batch.x.shape[1:] != schema.shape:
            raise InputError(
                f"record {before + 1} has features of shape {batch.x.shape[1:]}, but the data set "
                f"declares {schema.shape}."
            )
        if batch.y.shape[1:] != form.shape[1:] or not np.can_cast(batch.y.dtype, form.dtype):
            raise InputError(
                f"record {before + 1} has the label {batch.y[0]}, of type {batch.y.dtype}, which "
                f"is none for the task {schema.task} with {len(schema.classes)} classes. Correct "
                "the labels, or the data set's Schema."
            )
        batch = replace(batch, y=batch.y.astype(form.dtype, copy=False))
        if (wrong := np.flatnonzero(task.invalid(batch.y) | (labelled & ~batch.labelled))).size:
            declared = f"{len(schema.classes)} classes, numbered from 0"
            raise InputError(
                f"record {before + wrong[0] + 1} has label {batch.y[wrong[0]]}, but the data set "
                f"declares {declared if task.target == 'class' else f'the task {schema.task}'}."
            )
        if batch.x.dtype != np.uint8 and not (finite := _sound(batch.x, schema)).all():
            row = np.argmin(finite.reshape(len(batch), -1).all(axis=1))
            raise InputError(
                f"record {before + row + 1} has a missing or infinite feature. Fill it in or "
                "leave the record out."
            )
        if batch.cohort is not None and (taken := set(batch.cohort) & set(RESERVED_COHORTS)):
            raise InputError(f"the cohort name {taken.pop()!r} is reserved. Rename that cohort.")
        before += len(batch)
        yield batch


def _sound(x: Array, schema: Schema) -> Array:
    """Only a table's values may be missing: its named columns go through an encoder."""
    encoded = schema.features and not schema.raw and x.ndim == 2
    return ~np.isinf(x) if encoded else np.isfinite(x)


def _by_cohort(batch: Batch) -> Iterator[tuple[str | None, Batch]]:
    if batch.cohort is None:
        yield None, batch
        return
    changes = np.flatnonzero(batch.cohort[1:] != batch.cohort[:-1]) + 1
    if len(changes) >= 2 * len(set(batch.cohort)):
        # Interleaved cohorts share windows. Ending one at each change would make a window a row.
        yield "", batch
        return
    for start, stop in pairwise([0, *changes.tolist(), len(batch)]):
        yield batch.cohort[start], batch[start:stop]


def cut_to_size(batch: Batch, limit: int, most_rows: int | None) -> Iterator[WireMessage]:
    columns = [*batch.text().values(), *batch.attributes.values()]
    room = limit - _OVERHEAD - sum(_OVERHEAD_A_COLUMN + len(n.encode()) for n in batch.attributes)
    sizes = np.full(len(batch), batch.x[0].nbytes + batch.y[0].nbytes + 4 * len(columns))
    for column in columns:
        sizes += np.fromiter(map(len, map(str.encode, column.tolist())), np.int64, len(batch))
    if sizes.max() > room:
        raise InputError(
            f"one record takes {sizes.max():,} bytes, but a message has room for {room:,}. Shrink "
            "the records, or raise the topic's max.message.bytes and start a new run."
        )
    ends, start = np.cumsum(sizes), 0
    while start < len(batch):
        stop = int(np.searchsorted(ends, ends[start] - sizes[start] + room, side="right"))
        stop = min(stop, start + most_rows) if most_rows else stop
        yield WireMessage("records", 0, batch[start:stop])
        start = stop
