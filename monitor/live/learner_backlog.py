"""The records that wait for the learner, and whether it has anything to do."""

import math
import statistics
import time
from collections import deque

from ...learners.snapshots.model_sets import LEARNER
from ...streams.transport import wire
from ...streams.transport.stream import RECORDS, SNAPSHOTS, WINDOWS, Stream
from ...streams.transport.windows import Cursor, Window, planned_window
from .stalls import Sight, Symptom

_READING_SECONDS = 0.5
"""Of one look. A replay may be gigabytes ahead, and the audits come first."""
_FIRST, _SLOWER = 5, 3


class LearnerBacklog:
    """Records in an open window wait too, but only a closed one is work for the learner."""

    def __init__(self, window_size: int, epochs: int, patience: float) -> None:
        self._size, self._epochs, self._patience = window_size, epochs, patience
        self._counted: Cursor | None = None
        self._closed = 0
        """Records before the newest marker, which ends a window."""
        self._number, self._busy = 0, math.inf
        """The newest snapshot, and since when the learner has had work to do after it."""
        self._paces: deque[float] = deque(maxlen=5)

    def look(self, stream: Stream, sight: Sight) -> None:
        note = stream.last_note(SNAPSHOTS, LEARNER.partition) or {"number": 0}
        plan = stream.last_note(WINDOWS, 0)
        if note.get("end"):
            return sight.suspect("learner", [])
        if plan and plan.get("end"):
            plan = planned_window(stream, plan["number"] - 1).note() if plan["number"] > 1 else None
        start = Cursor(dict.fromkeys(range(stream.partitions), 0))
        planned = Window.parse(plan).after if plan else start
        trained = 0.0
        if number := note["number"]:
            window = planned_window(stream, note["window"])
            trained = window.records_done(note["epoch"] / self._epochs)
        sent, whole = self._count(stream, planned)
        if whole:
            sight.add("backlog_records", round(sent - trained), "learner")
        due = trained < max(planned.records, self._closed) or sent - planned.records >= self._size
        sentence = (
            f"The learner has {'' if whole else 'over '}{sent - trained:,.0f} records waiting, and "
            "makes no snapshot. Is `privdrift learn` running?"
        )
        seconds = self._allowed(number, due=due)
        sight.suspect("learner", [Symptom(number, seconds, sentence)] if due else [])

    def _allowed(self, number: int, *, due: bool) -> float:
        """Longer for the first snapshot, and for a learner whose epochs are known to be slow."""
        now = time.monotonic()
        if number > self._number:
            if self._number:  # the first includes the start
                self._paces.append(max(0, now - self._busy) / (number - self._number))
            self._number, self._busy = number, math.inf
        self._busy = min(self._busy, now) if due else math.inf
        usual = _SLOWER * statistics.median_low(self._paces or [0])
        return max(self._patience * (1 if number else _FIRST), usual)

    def _count(self, stream: Stream, planned: Cursor) -> tuple[int, bool]:
        """The records sent so far, and whether those are all. Each message is read once at most."""
        at = self._counted
        if at is None or at.sequence < planned.sequence:
            at = Cursor(planned.position, planned.sequence, 0, planned.records - planned.skip)
        position, sequence, records = dict(at.position), at.sequence, at.records
        ends, deadline = stream.log.end(stream.topic(RECORDS)), time.monotonic() + _READING_SECONDS
        readers = {p: stream.follow(RECORDS, p, offset) for p, offset in position.items()}
        while position[p := sequence % stream.partitions] < ends[p] and time.monotonic() < deadline:
            message = next(readers[p])
            decoded = wire.decode(message.value, stream.place(RECORDS, p, message.offset))
            position[p] = message.offset + 1
            if decoded.sequence >= sequence:  # else it was sent again after a crash
                sequence += 1
                if decoded.batch is None:
                    self._closed = records
                else:
                    records += len(decoded.batch)
        self._counted = Cursor(position, sequence, 0, records)
        return records, position[p] >= ends[p]
