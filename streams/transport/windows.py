"""The plan that says which records make up each window, and how to read one."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import Field

from ..batch import Batch
from ..log.interface import Position, as_position
from ..settings import Settings
from . import wire
from .stream import RECORDS, WINDOWS, Stream


class WindowSettings(Settings):
    size: int = Field(12_500, ge=1)
    """Most records in a window, of every role. A window also ends with its cohort."""
    seconds: float | None = Field(None, gt=0)
    """With `data.topic`, a window also closes this long after its first record was read."""


@dataclass(frozen=True)
class Span:
    """`rows` records of one partition, after the first `skip` of the message at `start`."""

    partition: int
    start: int
    stop: int
    skip: int
    rows: int


@dataclass(frozen=True)
class Cursor:
    """The first record that no window holds yet."""

    position: Position
    sequence: int = 0
    skip: int = 0
    records: int = 0
    """How many came before it."""
    bad: int | None = None
    """Records that the replay had rejected by then. A user's topic has no such count."""


@dataclass(frozen=True)
class Window:
    number: int
    spans: tuple[Span, ...]
    after: Cursor

    def records_done(self, share: float) -> float:
        """How far into the stream a process is once it has done `share` of this window."""
        return self.after.records - (1 - share) * sum(span.rows for span in self.spans)

    def note(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def parse(note: dict[str, Any]) -> "Window":
        after = Cursor(**note["after"] | {"position": as_position(note["after"]["position"])})
        return Window(note["number"], tuple(Span(**span) for span in note["spans"]), after)


def follow_plan(stream: Stream, first: int) -> Iterator[tuple[Window, Batch]]:
    """The windows that the main learner cut, from number `first` to the end of the stream."""
    for note in stream.notes(WINDOWS, 0, first):
        if note.get("end"):
            return
        window = Window.parse(note)
        yield window, Batch.concat([b for span in window.spans for b in _read(stream, span)])


def planned_window(stream: Stream, number: int) -> Window:
    """One entry of the plan, without its records."""
    return Window.parse(next(stream.notes(WINDOWS, 0, number)))


def _read(stream: Stream, span: Span) -> Iterator[Batch]:
    skip, wanted, previous = span.skip, span.rows, -1
    for message in stream.follow(RECORDS, span.partition, span.start):
        decoded = wire.decode(message.value, stream.place(RECORDS, span.partition, message.offset))
        if decoded.batch is not None and decoded.sequence > previous:
            part = decoded.batch[skip : skip + wanted]
            yield part
            skip, wanted, previous = 0, wanted - len(part), decoded.sequence
        if message.offset + 1 >= span.stop:
            return
