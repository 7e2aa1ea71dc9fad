"""Sends what the journal has committed, once, whatever was sent before a crash."""

from contextlib import suppress

from ..errors import InputError
from ..log.kafka.reader import Expired
from ..transport.dead_letters import DeadLetters
from ..transport.replay import last_parcel
from ..transport.stream import RECORDS, Stream
from .journal import Journal


class Outbox:
    def __init__(self, stream: Stream, journal: Journal) -> None:
        self._stream, self._journal = stream, journal
        parcels, letters = journal.unsent()
        before = journal.state().account.dead - len(letters)
        self.letters = DeadLetters(stream, before=before)
        self._newest = self._newest_stored() if parcels else -1
        # How many sound records came with them is not known, so they do not count against it.
        self.send(len(letters))

    def send(self, sound: int) -> None:
        """Raises `InputError`, once all is sent, if bad records have become the rule."""
        stream, (parcels, letters) = self._stream, self._journal.unsent()
        for sequence, value in parcels:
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
                if last := last_parcel(stream, RECORDS, partition):
                    newest = max(newest, last.sequence)
        return newest
