"""The evaluation topic: a header that describes the stream, then records that never train."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from ..batch import Batch
from ..dataset import Schema
from ..errors import InputError
from ..tasks import DEFAULT
from . import wire
from .stream import EVALUATION, Stream

READER = 2
"""Rises when some files give other records than they did, as when a misreading is corrected."""


@dataclass(frozen=True)
class StreamHeader:
    run: str
    schema: Schema
    size: int | None
    note: str
    message_bytes: int
    message_rows: int | None
    """With `message_bytes`, what the replayer cuts messages to. A resumed replay must cut alike."""
    caveat: str = ""
    reader: int = READER

    def fields(self) -> dict[str, Any]:
        """A header that release 0.1 sent gets no new fields when its replay resumes."""
        unsaid = (("caveat", ""), ("reader", 1))
        fields = dict(field for field in asdict(self).items() if field not in unsaid)
        usual = (("task", DEFAULT), ("scale", ()), ("bands", ()), ("text", False))
        return fields | {"schema": dict(f for f in fields["schema"].items() if f not in usual)}

    @staticmethod
    def parse(fields: dict[str, Any]) -> "StreamHeader":
        stated: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in fields["schema"].items()
        }
        rest = fields["message_bytes"], fields["message_rows"], str(fields.get("caveat", ""))
        start = fields["run"], Schema(**stated), fields["size"], fields["note"]
        return StreamHeader(*start, *rest, fields.get("reader", 1))


def read_header(stream: Stream) -> StreamHeader:
    """Waits for the replayer if it has not begun."""
    header = StreamHeader.parse(next(_messages(stream)).fields)
    if header.run != stream.run:
        raise InputError(
            f"the topics {stream.prefix}.* belong to another run ({header.run}). Choose another "
            "log.prefix, or give this process that run's folder."
        )
    return header


def read_evaluation(stream: Stream) -> Iterator[Batch]:
    for decoded in _messages(stream):
        if decoded.kind == "end":
            return
        if decoded.batch:  # erasure may have left it empty
            yield decoded.batch


def _messages(stream: Stream) -> Iterator[wire.WireMessage]:
    expected = 0
    for message in stream.follow(EVALUATION, 0, 0):
        decoded = wire.decode(message.value, stream.place(EVALUATION, 0, message.offset))
        if decoded.sequence >= expected:
            expected = decoded.sequence + 1
            yield decoded
