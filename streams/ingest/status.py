"""What the ingest tells the monitor, which may share nothing with it but the brokers."""

import logging
import math
import time

from ..errors import InputError, RunError
from ..log.kafka.reader import Expired
from ..transport.stream import Note, Stream
from .journal import State

_log = logging.getLogger(__name__)
STATUS = "ingest-status"
"""The topic. Only its last note counts."""
LATEST = 100
"""Fewest messages that a share is taken of."""
_BUSY_SECONDS, _IDLE_SECONDS = 2, 60


class Status:
    """The topic's one writer. An idle ingest repeats itself, so that retention leaves a note."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._told = stream, -math.inf
        self._last: Note | None = None
        try:
            stream.log.create(stream.topic(STATUS), 1, keep_forever=False)
            self._last = last_status(stream) or {}
        except (InputError, RunError) as error:  # topics made in advance may not include it
            _log.warning("The monitor cannot watch the ingest: %s", error)

    def tell(self, state: State) -> None:
        """Call it at each commit, and while there is nothing to read."""
        if (last := self._last) is None:
            return
        account, ended = state.account, state.ended
        read = account.records + account.labels + account.repeated + account.dead
        counts = {"read": read, "unlabelled": account.unlabelled, "bad": account.dead}
        # Shares are taken since the older of two marks, which are `LATEST` messages or more apart.
        marks = last.get("marks", [dict.fromkeys(counts, 0)] * 2)
        if read - marks[1]["read"] >= LATEST:
            marks = [marks[1], counts]
        places = {str(partition): offset for partition, offset in state.position.items()}
        note = {"position": places, "counts": counts, "marks": marks, "ended": ended}
        same = note.items() <= last.items()
        # A new mark goes at once, since a flood of bad messages may end the ingest next.
        urgent = not same and (ended or marks != last.get("marks"))
        if urgent or time.monotonic() - self._told > (_IDLE_SECONDS if same else _BUSY_SECONDS):
            self._stream.post(STATUS, 0, note)
            self._last, self._told = note, time.monotonic()


def last_status(stream: Stream) -> Note | None:
    try:
        return stream.last_note(STATUS, 0)
    except Expired:
        return None


def shares(note: Note) -> dict[str, float]:
    """Of each kind among the latest messages, once there are enough."""
    since = {kind: count - note["marks"][0].get(kind, 0) for kind, count in note["counts"].items()}
    read = since.pop("read")
    # Records that have waited for a late label count as unlabelled long after they were read.
    return {kind: min(count / read, 1) for kind, count in since.items() if read >= LATEST}
