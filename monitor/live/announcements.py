"""What the learner and its references have announced, and which snapshot is due for an audit."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ...learners.snapshots.model_sets import LEARNER, REFERENCES, ModelSet
from ...streams.log.interface import Cancelled
from ...streams.transport.stream import SNAPSHOTS, Stream

_log = logging.getLogger(__name__)
_PAUSE = 0.1
_AWAITED = "the next snapshot, which `privdrift learn` or `privdrift publish` announces"


@dataclass
class Announced:
    number: int = 0
    ended: bool = False
    diverged: bool = False
    """Whether that is why it ended, before the stream did."""

    @property
    def finished(self) -> bool:
        return self.ended and not self.diverged


class Announcements:
    """Snapshots are numbered without gaps, so the newest announcement covers all before it.

    A `paired` run has references, which are waited for until `patience` seconds of their silence.
    Only time spent listening counts: an outage that holds up the monitor holds them up too.
    """

    def __init__(
        self, stream: Stream, every: int, audited: int, *, paired: bool, patience: float | None
    ) -> None:
        self._stream, self._every, self.audited = stream, every, audited
        self._paired, self._patience = paired, patience
        self._offsets = {LEARNER: 0, REFERENCES: 0}
        self.learner, self.references = Announced(), Announced()
        self.waited = 0.0
        """Seconds spent in `pause`."""
        self._references_heard = self.waited
        self.meanwhile: Callable[[], object] = tuple
        """Called after each `pause`."""

    @property
    def lag(self) -> int:
        """Snapshots that are due and not yet audited."""
        newest = self.learner.number
        last_is_extra = self.learner.ended and newest % self._every and newest > self.audited
        return max(0, newest // self._every - self.audited // self._every) + bool(last_is_extra)

    def of(self, model_set: ModelSet) -> Announced:
        return self.learner if model_set == LEARNER else self.references

    def due(self, choose: Callable[[Sequence[int]], int], *, waits: bool = True) -> Iterator[int]:
        """Every n-th snapshot and the last, as they come. Asking for the next marks one as done.

        `choose` picks among those that are waiting, and the ones before its pick are skipped.
        Unless it `waits`, the newest so far counts as the last.
        """
        since = time.monotonic()
        while True:
            self.refresh()
            if waiting := self._waiting(waits):
                number = choose(waiting)
                yield number
                self.audited, since = number, time.monotonic()
            elif self.learner.ended or not waits:
                return
            else:
                since = self._stream.waits.tell(_AWAITED, since)
                self.pause()

    def is_last(self, number: int, *, waits: bool) -> bool:
        """Whether no snapshot is known to follow this one in `due`."""
        return number == self.learner.number and (self.learner.ended or not waits)

    def await_references(self, number: int) -> bool:
        """Whether references reach this snapshot before patience runs out.

        Silence is not counted anew for each snapshot, so dead references cost one wait.
        """
        began, warned, patience = self.waited, False, self._patience
        while self.references.number < number:
            if not self._expects_references():
                return False
            if patience is not None and not warned and self.waited - began > patience / 10:
                warned = True
                _log.warning(
                    "The references are late: they are at snapshot %d, and %d is due. Is "
                    "`privdrift learn --references` running?",
                    *(self.references.number, number),
                )
            self.pause()
            self.refresh()
        return True

    def refresh(self) -> None:
        ends = self._stream.log.end(self._stream.topic(SNAPSHOTS))
        references_owed = self.references.number < self.learner.number
        if ends[REFERENCES.partition] > self._offsets[REFERENCES] or not references_owed:
            self._references_heard = self.waited
        self._catch_up(LEARNER, self.learner, ends[LEARNER.partition])
        self._catch_up(REFERENCES, self.references, ends[REFERENCES.partition])

    def pause(self, seconds: float = _PAUSE) -> None:
        if self._stream.cancelled.wait(seconds):
            raise Cancelled
        self.waited += seconds
        self.meanwhile()

    def _waiting(self, waits: bool) -> list[int]:
        """The next snapshot that is due, and those after it that could be audited at once."""
        newest, every = self.learner.number, self._every
        due = list(range((self.audited // every + 1) * every, newest + 1, every))
        if newest % every and newest > self.audited and (self.learner.ended or not waits):
            due.append(newest)
        ready = self.references.number if self._expects_references() else newest
        return due[:1] + [number for number in due[1:] if number <= ready]

    def _expects_references(self) -> bool:
        silence = self.waited - self._references_heard
        patient = self._patience is None or silence <= self._patience
        return self._paired and patient and not self.references.ended

    def _catch_up(self, model_set: ModelSet, announced: Announced, end: int) -> None:
        if end > self._offsets[model_set] and (
            note := self._stream.last_note(SNAPSHOTS, model_set.partition)
        ):
            self._offsets[model_set] = end
            announced.diverged = announced.diverged or "fault" in note
            announced.number = max(announced.number, note["number"] - note.get("end", False))
            # Last, since the gauges read these from another thread.
            announced.ended = announced.ended or note.get("end", False)
