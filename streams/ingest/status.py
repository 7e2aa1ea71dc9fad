"""What the ingest tells the monitor, which may share nothing with it but the brokers."""

import logging
import math
import time

from ..errors import InputError, RunError
from ..log.interface import Position
from ..log.kafka.reader import Expired
from ..transport.stream import Note, Stream
from .journal import State
from .settings import LabelSettings
from .waiting import WaitCounts

_log = logging.getLogger(__name__)
STATUS = "ingest-status"
"""The topic. Only its last note counts."""
LATEST = 100
"""Fewest messages that a share is taken of."""
_BUSY_SECONDS, _IDLE_SECONDS = 2, 60


class Status:
    """The topic's one writer. An idle ingest repeats itself, so that retention leaves a note."""

    def __init__(self, stream: Stream, topic: str, labels: LabelSettings) -> None:
        self._stream, self._topic, self._labels, self._told = stream, topic, labels, -math.inf
        self._last: Note | None = None
        try:
            stream.log.create(stream.topic(STATUS), 1, keep_forever=False)
            self._last = last_status(stream) or {}
        except (InputError, RunError) as error:  # topics made in advance may not include it
            _log.warning("The monitor cannot watch the ingest: %s", error)
        self._note = self._last or {}

    def sampling(self, topic: str, position: Position) -> None:
        """Until it has its sample, the ingest is only expected to read this topic."""
        self._post({"positions": {topic: _places(position)}})

    def waiting(self, fault: str) -> None:
        """The next note of another kind ends the wait."""
        self._post(self._note | {"wait": fault})

    def tell(self, state: State, waits: WaitCounts | None, *, caught_up: bool) -> None:
        """Call it at each commit, and while there is nothing to read.

        `caught_up` is whether the ingest has reached the topics' ends since it started.
        """
        account, labels, before = state.account, self._labels, self._note.get("tallies", {})
        read = account.records + account.labels + account.repeated + account.dead
        # Records expire long after their peers were joined, so their share must span both times.
        span = 2 * labels.seconds if labels.topic else 0
        counts = {
            "unlabelled": (account.unlabelled, account.records - account.waiting, span),
            "bad": (account.dead, read, 0),
        }
        if waits:
            counts["unjoined"] = waits["waiting_label"] + waits["expired_label"], account.labels, 0
            counts["second"] = waits["second"], account.labels, 0
            bare = waits["joined"] + account.waiting + account.unlabelled
            counts["whole"] = account.records - bare, account.records, 0
            counts["bad_labels"] = state.bad_labels, account.labels + state.bad_labels, 0
        tallies = {kind: _tally(before.get(kind), *each) for kind, each in counts.items()}
        positions = {labels.topic or self._topic: state.label_position, self._topic: state.position}
        note = {
            "positions": {topic: _places(position) for topic, position in positions.items()},
            "identities": {
                labels.topic or self._topic: state.label_topic,
                self._topic: state.topic,
            },
            "tallies": tallies,
            "caught_up": caught_up,
            "ended": state.ended,
        }
        # A new mark goes at once, since a flood of bad messages may end the ingest next.
        marked = any(t["marks"] != before.get(kind, {}).get("marks") for kind, t in tallies.items())
        self._post(note, urgent=state.ended or marked)

    def _post(self, note: Note, *, urgent: bool = False) -> None:
        self._note = note
        if (last := self._last) is None:
            return
        same = note.items() <= last.items() and note.get("wait") == last.get("wait")
        pause = _IDLE_SECONDS if same else 0 if urgent else _BUSY_SECONDS
        if time.monotonic() - self._told >= pause:
            self._stream.post(STATUS, 0, note)
            self._last, self._told = note, time.monotonic()


def _places(position: Position) -> dict[str, int]:
    return {str(partition): offset for partition, offset in position.items()}


def _tally(last: Note | None, part: float, whole: int, seconds: float) -> Note:
    """A share is taken since the older of two marks, at least `LATEST` and `seconds` apart."""
    now = time.time()
    marks, when = (last["marks"], last["marked"]) if last else ([[0, 0]] * 2, now)
    if whole - marks[1][1] >= LATEST and now - when >= seconds:
        marks, when = [marks[1], [part, whole]], now
    return {"now": [part, whole], "marks": marks, "marked": when}


def last_status(stream: Stream) -> Note | None:
    try:
        return stream.last_note(STATUS, 0)
    except Expired:
        return None


def shares(note: Note) -> dict[str, float]:
    """Of each kind among the latest messages, once there are enough."""
    found = {}
    for kind, tally in note.get("tallies", {}).items():
        part, whole = (a - b for a, b in zip(tally["now"], tally["marks"][0], strict=True))
        if whole >= LATEST:
            found[kind] = max(0, part / whole)  # labels that had waited may have been joined since
    return found
