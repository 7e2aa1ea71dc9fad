"""The gated topic: the user's messages without the holdouts, each marked with its source."""

from collections.abc import Iterator, Sequence

from ..errors import InputError
from ..log.interface import Position
from ..log.kafka.log import KafkaLog, Outgoing
from .json_messages import MAX_MESSAGE
from .reader import Record, TopicReader, partitions_of, place_of

HEADER = "privdrift-source"
"""Its value is the run's id and the offset of the original, as `ID:OFFSET`."""


class Gate:
    """`ends` is where the gated topic ended at the last commit.

    What lies beyond that was copied just before a crash, and is not copied again. A write that was
    still in flight may be; that repeats a message that was let through, and never adds another.
    """

    def __init__(self, log: KafkaLog, source: str, topic: str, run: str, ends: Position) -> None:
        self._log, self._topic, self._run = log, topic, run
        count = partitions_of(log, source)
        if not log.partitions(topic):
            # Copies keep their timestamps, so a backlog would expire as soon as it was copied.
            log.create(topic, count, keep_forever=True, message_bytes=2 * MAX_MESSAGE)
        reader = TopicReader(log, topic, ends)
        self._copied = {(r.partition, _source_offset(r, run)) for r in _all(reader)}
        self.ends = reader.ends
        self.match(count)

    def match(self, partitions: int) -> None:
        """Have as many partitions as the source."""
        if partitions > len(self.ends):
            self._log.grow(self._topic, partitions)
            self.ends = dict.fromkeys(range(partitions), 0) | self.ends

    def copy(self, records: Sequence[Record]) -> None:
        """Returns once the broker has confirmed them all."""
        messages = [
            Outgoing(r.partition, r.value, r.key, self._headers(r), r.timestamp)
            for r in records
            if (r.partition, r.offset) not in self._copied
        ]
        offsets = self._log.append_all(self._topic, messages)
        ends = self.ends | {m.partition: at + 1 for m, at in zip(messages, offsets, strict=True)}
        if sum(ends.values()) - sum(self.ends.values()) > len(messages):  # who wrote the others?
            for record in _all(TopicReader(self._log, self._topic, self.ends, ends)):
                _source_offset(record, self._run)
        self.ends = ends

    def _headers(self, record: Record) -> list[tuple[str, bytes]]:
        # kafka-python cannot write a header without a value.
        own = [(name, value or b"") for name, value in record.headers]
        return [*own, (HEADER, f"{self._run}:{record.offset}".encode())]


def source_position(
    log: KafkaLog, topic: str, run: str, offsets: Position, before: Position, own: Position
) -> Position:
    """How far into the user's topic a trainer has come, for each partition in which it has moved.

    `offsets` and `before` are positions in the gated topic, now and at the last snapshot. Up to
    `own` the gate has seen that it wrote every message; those beyond are looked at here.
    """
    ends = TopicReader(log, topic, {}).ends
    for partition, offset in sorted((dict.fromkeys(ends) | offsets).items()):
        where = f"partition {partition} of topic {topic!r}"
        if partition not in ends:
            raise InputError(f"--offsets: there is no {where}, which has {len(ends)} partitions.")
        if offset is None:
            raise InputError(f"--offsets lacks {where}. Give every partition, with 0 if unread.")
        if offset > ends[partition]:
            raise InputError(
                f"--offsets: {offset} lies past the end ({ends[partition]}) of {where}. Give "
                "offsets of the gated topic, each the last one trained on plus one."
            )
        if offset < before.get(partition, 0):
            raise InputError(
                f"--offsets: {offset} goes backwards in {where}: the last snapshot had reached "
                f"{before[partition]}. Audit an older model in a run of its own."
            )
    moved = [p for p, offset in offsets.items() if offset > before.get(p, 0)]
    start = offsets | {p: min(offsets[p] - 1, own.get(p, 0)) for p in moved}
    found = {
        record.partition: _source_offset(record, run) + 1
        for record in _all(TopicReader(log, topic, start, offsets))
    }
    if lost := sorted(set(moved) - found.keys()):
        raise InputError(
            f"--offsets: message {offsets[lost[0]] - 1} of partition {lost[0]} of topic {topic!r} "
            "has expired or was compacted away. Publish a model that has trained on newer ones."
        )
    return found


def _all(reader: TopicReader) -> Iterator[Record]:
    while not reader.caught_up:
        yield from reader.read(10_000)


def _source_offset(record: Record, run: str) -> int:
    marks = [value or b"" for name, value in record.headers if name == HEADER]
    owner, _, offset = (marks[-1] if marks else b"").partition(b":")
    if owner != run.encode() or not offset.isdigit() or len(offset) > 19:
        raise InputError(
            f"the message at {place_of(record)} was not written by this run's gate, so it may be a "
            "holdout. Name a new topic as trainer.topic, and let nothing else write to it."
        )
    return int(offset)
