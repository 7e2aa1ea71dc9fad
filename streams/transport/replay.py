"""Sends a data set to the log, and goes on where an earlier replay stopped."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

from pydantic import Field

from ..batch import Batch, Rejected
from ..dataset import Dataset, Schema
from ..errors import InputError
from ..progress import Progress, silent
from ..settings import Settings
from . import wire
from .chunking import CHECKSUMS, evaluation_messages, record_messages
from .dead_letters import DeadLetters
from .evaluation import StreamHeader, read_header
from .stream import EVALUATION, RECORDS, Stream
from .wire import WireMessage

# Just under Kafka's default limit, so that both logs get the same messages.
_USUAL_BYTES = 1_000_000


class ReplaySettings(Settings):
    rate: float | None = Field(None, gt=0)
    """Records a second. Without it, as fast as the log takes them."""


def replay(
    stream: Stream, dataset: Dataset, settings: ReplaySettings, progress: Progress = silent
) -> None:
    header = _header(stream, dataset, settings)
    for message, unsent in _resume(stream, EVALUATION, 1, evaluation_messages(dataset, header)):
        if unsent:
            stream.log.append(stream.topic(EVALUATION), 0, wire.encode(message))
        if message.kind == "header":
            read_header(stream)  # of two runs that begin at once, the first header wins

    letters = DeadLetters(stream, size=dataset.size)
    messages = record_messages(_sound_records(dataset, letters), header, stream.partitions)
    messages = _with_bad_counts(messages, letters)
    done, due = 0, time.monotonic()
    for message, unsent in _resume(stream, RECORDS, stream.partitions, messages):
        rows = 0 if message.batch is None else len(message.batch)
        done += rows
        if unsent:
            if settings.rate:
                due = max(due + rows / settings.rate, time.monotonic())
                time.sleep(max(0.0, due - time.monotonic()))
            partition = message.sequence % stream.partitions
            stream.log.append(stream.topic(RECORDS), partition, wire.encode(message))
        progress(done, dataset.size)


def _sound_records(dataset: Dataset, letters: DeadLetters) -> Iterator[Batch]:
    for item in dataset.records():
        if isinstance(item, Rejected):
            letters.send(item)
        else:
            letters.accept(len(item))
            yield item
    letters.check()


def _with_bad_counts(
    messages: Iterator[WireMessage], letters: DeadLetters
) -> Iterator[WireMessage]:
    """Each counts the bad records up to the next, so the last window's count leaves none out."""
    for message, _ in pairwise(chain(messages, [None])):
        assert message is not None
        yield replace(message, fields=message.fields | {"bad": letters.count})


def message_bytes(stream: Stream, schema: Schema) -> int:
    """The size that a new run cuts its messages to."""
    limit = min(stream.log.message_limit(stream.topic(name)) for name in (RECORDS, EVALUATION))
    # Large records get the room that the log has; four bytes a feature is their largest form.
    wanted = max(_USUAL_BYTES, 5 * math.prod(schema.shape))
    return min(limit, wanted)


def _header(stream: Stream, dataset: Dataset, settings: ReplaySettings) -> StreamHeader:
    if stream.last(EVALUATION, 0) is not None:
        header = read_header(stream)
        if (header.schema, header.size) != (dataset.schema, dataset.size):
            raise _other_data()
        return header
    size = message_bytes(stream, dataset.schema)
    # A paced replay sends a message a second at least, not rare bursts.
    rows = math.ceil(settings.rate) if settings.rate else None
    return StreamHeader(
        stream.run, dataset.schema, dataset.size, dataset.note, size, rows, dataset.caveat
    )


def _resume(
    stream: Stream, name: str, partitions: int, messages: Iterator[WireMessage]
) -> Iterator[tuple[WireMessage, bool]]:
    """Each message and whether the log lacks it. Sends are confirmed in turn, so it has no gap."""
    stored = filter(None, (last_message(stream, name, each) for each in range(partitions)))
    newest = max(stored, key=lambda message: message.sequence, default=None)
    caught_up = newest is None
    for message in messages:
        yield message, caught_up
        if newest is not None and message.sequence == newest.sequence:
            stated = [name for name in CHECKSUMS if name in newest.fields]
            same = stated and all(message.fields[name] == newest.fields[name] for name in stated)
            if message.kind != newest.kind or not same:
                raise _other_data()
            caught_up = True
    if not caught_up:
        raise _other_data()


def _other_data() -> InputError:
    return InputError(
        "the data differs from what this run has already replayed. Point data.path at the same "
        "data, or start a new run with --out."
    )


def last_message(stream: Stream, name: str, partition: int) -> WireMessage | None:
    last = stream.last(name, partition)
    return last and wire.decode(last.value, stream.place(name, partition, last.offset))


def is_replayed(stream: Stream) -> bool:
    """The end markers are the last that a replay sends, after every record and dead letter."""
    messages = (last_message(stream, RECORDS, partition) for partition in range(stream.partitions))
    return all(message is not None and message.kind == "end" for message in messages)
