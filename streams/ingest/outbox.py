"""Sends what the journal has committed, once, whatever was sent before a crash."""

from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from ..errors import InputError, RunError
from ..log.kafka.reader import Expired
from ..transport import wire
from ..transport.dead_letters import DeadLetters
from ..transport.stream import RECORDS, Stream
from .journal import FILE, Journal


class Outbox:
    def __init__(self, stream: Stream, journal: Journal) -> None:
        self._stream, self._journal = stream, journal
        messages, letters = journal.unsent()
        before = journal.state().account.dead - len(letters)
        self.letters = DeadLetters(stream, before=before)
        stored = _last_stored(stream) if messages else ()
        # If one to send has expired since, readers recognise the repeat.
        self._newest = max((sequence for sequence, _ in stored), default=-1)
        # How many sound records came with them is not known, so they do not count against it.
        self.send(len(letters))

    def send(self, sound: int) -> None:
        """Raises `InputError`, once all is sent, if bad records have become the rule."""
        stream, (messages, letters) = self._stream, self._journal.unsent()
        for sequence, value in messages:
            if sequence > self._newest:
                stream.log.append(stream.topic(RECORDS), sequence % stream.partitions, value)
        self.letters.accept(sound)
        fault = None
        for letter in letters:
            try:
                self.letters.send(letter)
            except InputError as error:
                fault = error
        self._journal.mark_sent()
        if fault:
            raise fault


def check_journal(stream: Stream, folder: Path) -> None:
    """An older copy would number other records alike, and readers would drop them as repeats."""
    with closing(Journal(folder)) as journal:
        committed = journal.state().sequence
    for sequence, place in _last_stored(stream):
        if sequence >= committed:
            raise RunError(
                f"the run folder is behind its log: {folder / FILE} knows nothing of the message "
                f"at {place}. It is an older copy. Go on with the newest copy, or start a new run."
            )


def _last_stored(stream: Stream) -> Iterator[tuple[int, str]]:
    """The sequence and the place of each partition's last message."""
    for partition in range(stream.partitions):
        with suppress(Expired):  # a quiet topic; a reader that needs the message will say so
            if message := stream.last(RECORDS, partition):
                place = stream.place(RECORDS, partition, message.offset)
                yield wire.decode(message.value, place).sequence, place
