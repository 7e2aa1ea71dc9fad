"""Sends what the journal has committed, once, whatever was sent before a crash."""

from contextlib import suppress

from ..errors import InputError
from ..log.kafka.reader import Expired
from ..transport.dead_letters import DeadLetters
from ..transport.replay import last_message
from ..transport.stream import RECORDS, Stream
from .journal import Journal


class Outbox:
    def __init__(self, stream: Stream, journal: Journal) -> None:
        self._stream, self._journal = stream, journal
        messages, letters = journal.unsent()
        before = journal.state().account.dead - len(letters)
        self.letters = DeadLetters(stream, before=before)
        self._newest = self._newest_stored() if messages else -1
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

    def _newest_stored(self) -> int:
        stream, newest = self._stream, -1
        for partition in range(stream.partitions):
            # On a quiet topic. If it was one of those to send, readers recognise the repeat.
            with suppress(Expired):
                if last := last_message(stream, RECORDS, partition):
                    newest = max(newest, last.sequence)
        return newest
