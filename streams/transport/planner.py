"""Cuts the records topic into windows. Only the main learner does this; all others follow."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from ..batch import Batch
from ..errors import RunError
from . import wire
from .evaluation import read_header
from .stream import RECORDS, WINDOWS, Stream
from .windows import Cursor, Span, Window, WindowSettings, follow_plan

_Piece = tuple[Span, Batch]


def lead_plan(
    stream: Stream, settings: WindowSettings, first: int
) -> Iterator[tuple[Window, Batch]]:
    """Windows from number `first` on: those already planned, then new ones, posted before use."""
    last = stream.last_note(WINDOWS, 0)
    planned = last["number"] if last else 0
    if planned < first - 1:
        raise RunError(
            f"the log knows {planned} windows, but the learner has trained on {first - 1}. Point "
            "the run at the log that it began with."
        )
    yield from islice(follow_plan(stream, first), planned - first + 1)
    if last and last.get("end"):
        return
    start = Cursor(dict.fromkeys(range(stream.partitions), 0))
    cursor = Window.parse(last).after if last else start
    for pieces, after in _cut(stream, settings.size, read_header(stream).size, cursor):
        planned += 1
        pieces.sort(key=lambda piece: (piece[0].partition, piece[0].start))
        window = Window(planned, _merged([span for span, _ in pieces]), after)
        records = Batch.concat([batch for _, batch in pieces])
        stream.post(WINDOWS, 0, window.note())
        yield window, records
    stream.post(WINDOWS, 0, {"number": planned + 1, "end": True})


def _cut(
    stream: Stream, size: int, total: int | None, cursor: Cursor
) -> Iterator[tuple[list[_Piece], Cursor]]:
    """Messages are taken in the order of their sequence, so timing never changes a window."""
    position, sequence = dict(cursor.position), cursor.sequence
    skip, records = cursor.skip, cursor.records
    readers = {p: stream.follow(RECORDS, p, offset) for p, offset in position.items()}
    pieces: list[_Piece] = []
    room = size
    while True:
        partition = sequence % stream.partitions
        message = next(readers[partition])
        place = stream.place(RECORDS, partition, message.offset)
        decoded = wire.decode(message.value, place)
        if decoded.sequence < sequence:  # sent again after a crash of the replayer
            continue
        if decoded.sequence > sequence:
            raise RunError(f"message {sequence} is missing before {place}. Start a new run.")
        rows = 0 if decoded.batch is None else len(decoded.batch)
        bad = decoded.fields.get("bad")
        while decoded.batch is not None and skip < rows:
            if not pieces and total and decoded.batch.cohort is None:
                room = _room(size, total - records - (bad or 0))
            part = decoded.batch[skip : skip + room]
            span = Span(partition, message.offset, message.offset + 1, skip, len(part))
            pieces.append((span, part))
            skip, room, records = skip + len(part), room - len(part), records + len(part)
            if not room:
                # Past a message that is used up, which may have expired by the next start.
                past = int(skip == rows)
                within = position | {partition: message.offset + past}
                yield pieces, Cursor(within, sequence + past, 0 if past else skip, records, bad)
                pieces, room = [], size
        if decoded.kind != "end":  # the cursor stays on the end, so that a restart meets it too
            position[partition], sequence, skip = message.offset + 1, sequence + 1, 0
        if decoded.batch is None and pieces:
            yield pieces, Cursor(dict(position), sequence, 0, records, bad)
            pieces, room = [], size
        if decoded.kind == "end":
            return


def _room(size: int, left: int) -> int:
    """The last two windows share what is left, since a sliver of a window cannot be judged.

    >>> _room(100, 1000), _room(100, 160), _room(100, 110), _room(100, 55)
    (100, 100, 55, 100)
    """
    return (left + 1) // 2 if size < left < 1.5 * size else size


def _merged(spans: list[Span]) -> tuple[Span, ...]:
    merged: dict[int, Span] = {}
    for span in spans:
        first = merged.get(span.partition)
        merged[span.partition] = (
            replace(first, stop=span.stop, rows=first.rows + span.rows) if first else span
        )
    return tuple(merged.values())
