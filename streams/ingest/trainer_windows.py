"""The records that an outside trainer has newly reached, cut alike for members and holdouts.

The trainer's offsets count only what passed the gate, so the last record that it read is never a
holdout. A stretch therefore ends, in each partition, with the last record before those offsets
that is not audited at all. The few audited ones behind it belong to the next stretch.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..batch import Array, Batch
from ..holdout import Holdout
from ..log.interface import Position, as_position
from ..transport import wire
from ..transport.stream import RECORDS, Stream

_log = logging.getLogger(__name__)
SOURCE = "\0source"
"""The attribute that holds each record's place in the user's topic, as `PARTITION:OFFSET`."""


@dataclass(frozen=True)
class Bookmark:
    cut: Position = field(default_factory=dict)
    """In the user's topic. Everything before it has been taken."""
    reached: Position = field(default_factory=dict)
    """In the user's topic. Everything before it is in a message before `offset`."""
    offset: int = 0
    sequence: int = 0
    """With `offset`, the first message of the records topic that has not been looked at."""
    unfinished: tuple[int, ...] = ()
    """The offsets of earlier messages that still have records to take."""

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def parse(state: dict[str, Any]) -> "Bookmark":
        cut, reached = (as_position(state[key]) for key in ("cut", "reached"))
        return Bookmark(cut, reached, state["offset"], state["sequence"], (*state["unfinished"],))


def next_stretch(
    stream: Stream, holdout: Holdout, mark: Bookmark, bound: Position, size: int
) -> tuple[Iterator[Batch], int, Bookmark]:
    """The records from `mark` to `bound` in even windows of at most `size`; how many; the mark.

    They are read twice, first to find the cut and their number, so memory holds one window.
    """
    messages, mark = _look_ahead(stream, mark, bound)
    cut, seen, taken = dict(mark.cut), Counter[int](), Counter[int]()
    newest: dict[int, Position] = {}
    for at, batch, partitions, offsets in _read(stream, messages):
        unaudited = ~holdout.roles(batch).audited
        newest[at] = dict(zip(partitions.tolist(), offsets.tolist(), strict=True))
        for partition in newest[at]:
            span = (offsets >= mark.cut.get(partition, 0)) & (offsets < bound.get(partition, 0))
            rows = np.flatnonzero(span & (partitions == partition))
            if (anchors := np.flatnonzero(unaudited[rows])).size:
                cut[partition] = int(offsets[rows[anchors[-1]]]) + 1
                taken[partition] = seen[partition] + int(anchors[-1]) + 1
            seen[partition] += len(rows)

    def records() -> Iterator[Batch]:
        for _, batch, partitions, offsets in _read(stream, messages):
            low, high = (
                np.array([edge.get(p, 0) for p in partitions.tolist()]) for edge in (mark.cut, cut)
            )
            yield batch[(offsets >= low) & (offsets < high)]

    unfinished = [
        at for at, last in newest.items() if any(o >= cut.get(p, 0) for p, o in last.items())
    ]
    count = math.ceil(taken.total() / size)
    following = replace(mark, cut=cut, unfinished=(*unfinished,))
    return _even(records(), taken.total(), count), count, following


def kept_offsets(stream: Stream) -> range:
    """Those of the records topic that have not been deleted."""
    from ..log.kafka.log import KafkaLog  # here, since runs without Kafka import this file too

    log, topic = stream.log, stream.topic(RECORDS)
    assert isinstance(log, KafkaLog)
    return range(log.start(topic, 0), log.end(topic)[0])


def trim_taken(stream: Stream, mark: Bookmark) -> None:
    """Delete what lies before `mark`, but for some records on which `publish` can try a model."""
    kept, first = kept_offsets(stream), min([mark.offset, *mark.unfinished])
    for at in reversed(range(kept.start, min(first + 1, kept.stop))):
        message = next(stream.follow(RECORDS, 0, at))
        if wire.decode(message.value, stream.place(RECORDS, 0, at)).batch:
            return stream.log.trim(stream.topic(RECORDS), {0: at})


def _look_ahead(stream: Stream, mark: Bookmark, bound: Position) -> tuple[list[int], Bookmark]:
    """The messages that may hold records before `bound`. Waits for the gate if it is behind."""
    messages, coming = list(mark.unfinished), stream.follow(RECORDS, 0, mark.offset)
    end = stream.log.end(stream.topic(RECORDS))[0]
    while any(mark.reached.get(p, 0) < offset for p, offset in bound.items()):
        if mark.offset == end:
            _log.info("Waiting for records that the trainer has read. Is `privdrift gate` running?")
        message = next(coming)
        decoded = wire.decode(message.value, stream.place(RECORDS, 0, message.offset))
        mark = replace(mark, offset=message.offset + 1)
        if decoded.sequence >= mark.sequence:  # else it was sent again after a crash
            reached = as_position(decoded.fields.get("position", mark.reached))
            mark = replace(mark, sequence=decoded.sequence + 1, reached=reached)
            messages += [message.offset] if decoded.batch is not None else []
    return messages, mark


def _read(stream: Stream, messages: list[int]) -> Iterator[tuple[int, Batch, Array, Array]]:
    """Each message's offset and records, with their partitions and offsets in the user's topic."""
    coming, following = stream.follow(RECORDS, 0, 0), -math.inf
    for at in messages:
        if at - following > 8:
            coming = stream.follow(RECORDS, 0, at)
        message, following = next(each for each in coming if each.offset == at), at + 1
        batch = wire.decode(message.value, stream.place(RECORDS, 0, at)).batch
        assert batch is not None
        attributes = dict(batch.attributes)
        places = np.array([place.split(":") for place in attributes.pop(SOURCE)], np.int64)
        yield at, replace(batch, attributes=attributes), places[:, 0], places[:, 1]


def _even(batches: Iterable[Batch], total: int, count: int) -> Iterator[Batch]:
    """A short last window would be too small to audit."""
    sizes = iter([total // count + (number < total % count) for number in range(count)])
    parts: list[Batch] = []
    room = next(sizes, 0)
    for batch in batches:
        while len(batch) and room:
            parts.append(batch[:room])
            batch, room = batch[room:], room - len(parts[-1])
            if not room:
                yield Batch.concat(parts)
                parts, room = [], next(sizes, 0)
